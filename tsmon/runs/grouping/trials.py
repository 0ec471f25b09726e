"""The trials of `Trainer.hyperparameter_search`.

Without `hp_name`, all their event files lie in one folder and their checkpoints in `run-N`. A trial
that is pruned before its first save has no folder at all.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from tsmon.model.evidence import Trial
from tsmon.model.reading import Reading
from tsmon.model.recording import EVENTS
from tsmon.runs.group import Group
from tsmon.runs.grouping.fingerprint import Fingerprint
from tsmon.runs.grouping.logs import Matcher

_NUMBERED = re.compile(r"run-(\d{1,9})")


def trial_names(
    events: Sequence[Reading], own: Group | None, children: Sequence[Group]
) -> dict[Path, str]:
    """For those of a folder's event files that are a trial's, the name of that trial's folder.

    `own` is the folder's own run, such as a last training with the best values.
    """
    trials = [run for run in children if _may_be_a_trial(run)]
    if not trials and (own or len(events) < 2):
        return {}
    matcher = Matcher([Fingerprint.of(run) for run in (*trials, own) if run], len(events))
    names: dict[Path, str] = {}
    for files in _by_process(events):
        names |= _with_evaluations(files, _names_of_starts(files, matcher, own))
    return names


def _names_of_starts(files: list[Reading], matcher: Matcher, own: Group | None) -> dict[Path, str]:
    """For the files of one process. Empty if that is no search."""
    starts = [file for file in files if file.recordings[0].arguments]
    owners = dict(enumerate(matcher.by_losses(file.recordings[0]) for file in starts))
    if own:
        owners = {at: path for at, path in owners.items() if path != own.place.path}
    saved = {at: path.name for at, path in owners.items() if path}
    if not saved and (own or not _are_unsaved_trials(starts)):
        return {}
    return {starts[at].place.path: trial_name(at, saved) for at in owners}


def _may_be_a_trial(run: Group) -> bool:
    return run.saved.is_trial or bool(_NUMBERED.fullmatch(run.place.path.name))


def _by_process(events: Iterable[Reading]) -> Iterator[list[Reading]]:
    """In the order in which each process has opened them."""
    found: dict[object, list[Reading]] = {}
    for file in sorted(events, key=began_at):
        process = file.recordings[-1].process
        found.setdefault((process.host, process.pid) if process else file.place, []).append(file)
    return iter(found.values())


def _are_unsaved_trials(starts: Sequence[Reading]) -> bool:
    """Whether one Trainer has begun again and again, with other values or after giving up."""
    for earlier, later in pairwise(starts):
        one, other = earlier.recordings[-1], later.recordings[0]
        is_one_trainer = earlier.place.path.parent == later.place.path.parent
        is_resume = (other.first_trained_step or 0) > (one.first_trained_step or 0) > 0
        if not is_one_trainer or is_resume or one.began_at == other.began_at:
            continue
        was_pruned = one.history.ends_in_an_evaluation and not one.history.summaries.any()
        if was_pruned or one.arguments != other.arguments:
            return True
    return False


def trial_name(index: int, saved: dict[int, str]) -> str:
    """Trials are numbered in their order, but a study that goes on does not begin with 0.

    `saved` are the names of those that have a folder, by their place in that order.
    """
    if index in saved:
        return saved[index]
    numbered = {at: found for at, name in saved.items() if (found := _NUMBERED.fullmatch(name))}
    nearest = min(numbered, key=lambda at: abs(at - index), default=None)
    number = index if nearest is None else int(numbered[nearest][1]) + index - nearest
    name = f"run-{number}"
    return name if number >= 0 and name not in saved.values() else f"trial-{index}"


def _with_evaluations(files: Sequence[Reading], names: dict[Path, str]) -> dict[Path, str]:
    """An `evaluate()` after a trial opens a file of its own, with no arguments in it."""
    for earlier, later in pairwise(files):
        if not later.recordings[0].arguments and earlier.place.path in names:
            names[later.place.path] = names[earlier.place.path]
    return names


def note_trials(trials: Iterable[Group]) -> None:
    """Tell each whether the search has gone on without it."""
    searches: dict[Path, list[Group]] = {}
    for trial in trials:
        searches.setdefault(trial.place.path.parent, []).append(trial)
    for siblings in searches.values():
        events = [log for run in siblings for log in _starts_of(run)]
        latest = {began_at(files[-1]) for files in _by_process(events)}
        last_save = max(run.saved_at for run in siblings)
        for run in siblings:
            latest_own = max(map(began_at, _starts_of(run)), default=None)
            is_over = latest_own is not None and latest_own not in latest
            run.trial = Trial(is_over, is_overtaken=run.saved_at < last_save)


def began_at(events: Reading) -> float:
    return events.recordings[0].began_at or 0.0


def _starts_of(run: Group) -> list[Reading]:
    events = (log for log in run.logs if log.recordings and log.recordings[0].kind == EVENTS)
    return [log for log in events if log.recordings[0].arguments]
