"""Which calls of `train()` in one console are attempts of one training, and which are not."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tsmon.model.evidence import Pruning
from tsmon.model.history import Floats
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import Recording
from tsmon.runs.compare import alike

_NUMBERED = re.compile(r"(.+)#([1-9]\d{0,8})", re.ASCII)
# A fresh start logs first after one gap. The half is for epochs that are rounded to two places.
_LEAST_GAPS_MIDWAY, _EPOCH_GRAIN = 1.5, 0.01


class LoggedTraining(NamedTuple):
    """One training of a log that belongs to no folder."""

    log: Reading
    """The log, cut down to this training's attempts."""
    number: int
    """Its place among the log's trainings, from 1."""


def split_trainings(recordings: Sequence[Recording]) -> list[list[Recording]]:
    """Return the trainings of a log or a pane, each as its attempts, the oldest first."""
    trainings: list[list[Recording]] = []
    last_begun: Recording | None = None
    for recording in recordings:
        if not trainings or (last_begun and _begins_another(last_begun, recording)):
            trainings.append([])
            last_begun = None
        trainings[-1].append(recording)
        has_failed_at_once = recording.ending and recording.max_steps
        if recording.has_trained or (has_failed_at_once and not last_begun):
            last_begun = recording
    return trainings


def is_complete(recording: Recording) -> bool:
    """Return whether an attempt came to its end, so that there is nothing to try again."""
    has_full_bar = recording.reported_step == recording.max_steps
    return has_full_bar or bool(recording.history.summaries.any()) or recording.ending == Pruning()


def _begins_another(before: Recording, after: Recording) -> bool:
    """Return False for a resume, a retry with the same total, and an attempt with no step.

    Without a bar there is no total, and a retry is known by its first loss.
    """
    if not (after.has_trained or after.max_steps) or _resumes(before, after):
        return False
    if is_complete(before):
        return True
    if before.max_steps and after.max_steps:
        return before.max_steps != after.max_steps
    if "loss" not in before.history or "loss" not in after.history:
        return False
    first_losses = (attempt.history["loss"].values[:1] for attempt in (before, after))
    return not (alike(*first_losses).all() or _begins_midway(after))


def _resumes(before: Recording, after: Recording) -> bool:
    """Return whether a recording starts further into training than the one before it."""
    if before.first_trained_step is None or after.first_trained_step is None:
        return False
    if before.history.has_guessed_steps or after.history.has_guessed_steps:
        is_later = _first_epochs(after)[0] > _first_epochs(before)[0]
        return bool(is_later) and _begins_midway(after)
    return after.first_trained_step > before.first_trained_step and not after.trains_from_step_0


def _begins_midway(attempt: Recording) -> bool:
    """Return whether an attempt's first epoch is too far from 0 for a fresh start."""
    first, *following = _first_epochs(attempt)
    return bool(following and first > _LEAST_GAPS_MIDWAY * max(following[0] - first, _EPOCH_GRAIN))


def _first_epochs(attempt: Recording) -> Floats:
    return attempt.history.epochs[attempt.history.training_entries][:2]


def trainings_in(part: Reading, whole: Reading) -> list[LoggedTraining]:
    """Return the trainings in a part of a log, each with its number in the whole log."""
    wanted = set(map(id, part.recordings))
    found = []
    for number, attempts in enumerate(split_trainings(whole.recordings), 1):
        kept = tuple(attempt for attempt in attempts if id(attempt) in wanted)
        # A later bar with nothing else to show can be any program's.
        if kept and (number == 1 or any(map(_shows_training, kept))):
            found.append(LoggedTraining(replace(part, recordings=kept), number))
    return found


def _shows_training(attempt: Recording) -> bool:
    return bool(attempt.history.size or attempt.reported_step or attempt.ending)


def numbered(path: Path, number: int) -> Path:
    """Return the path that stands for one training of a log, such as `nohup.out#2`."""
    return path.with_name(f"{path.name}#{number}")


def without_number(path: Path) -> tuple[Path, int] | None:
    """Return the log and the number that a path such as `nohup.out#2` stands for."""
    found = _NUMBERED.fullmatch(path.name)
    return (path.parent / found[1], int(found[2])) if found else None


def numbered_place(log: Place, number: int) -> Place:
    """Return the place of one training of a log."""
    path = numbered(log.path, number)
    if log.is_given:
        return Place(path, path)
    return Place(path, log.root, (*log.parts[:-1], f"{log.parts[-1]}#{number}"))
