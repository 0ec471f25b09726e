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
    events: Sequence[Reading], folder_run: Group | None, children: Sequence[Group]
) -> dict[Path, str]:
    """Return the name of the trial for each of a folder's event files that is a trial's.

    `folder_run` is the folder's own run, such as a last training with the best values.
    """
    trials = [run for run in children if _may_be_a_trial(run)]
    if not trials and (folder_run or len(events) < 2):
        return {}
    matcher = Matcher([Fingerprint.of(run) for run in (*trials, folder_run) if run], len(events))
    names: dict[Path, str] = {}
    for files in _by_process(events):
        names |= _with_evaluations(files, _names_in_one_process(files, matcher, folder_run))
    return names


def _names_in_one_process(
    files: list[Reading], matcher: Matcher, folder_run: Group | None
) -> dict[Path, str]:
    """Return the trial for each event file of one process, or nothing if it is no search."""
    trainings = [file for file in files if file.recordings[0].arguments]
    owners = dict(enumerate(matcher.by_losses(file.recordings[0]) for file in trainings))
    if folder_run:
        owners = {at: path for at, path in owners.items() if path != folder_run.place.path}
    saved = {at: path.name for at, path in owners.items() if path}
    if not saved and (folder_run or not _are_unsaved_trials(trainings)):
        return {}
    return {trainings[at].place.path: trial_name(at, saved) for at in owners}


def _may_be_a_trial(run: Group) -> bool:
    return run.saved.is_trial or bool(_NUMBERED.fullmatch(run.place.path.name))


def _by_process(events: Iterable[Reading]) -> Iterator[list[Reading]]:
    """Yield the event files of each process, in the order in which it opened them."""
    found: dict[object, list[Reading]] = {}
    for file in sorted(events, key=began_at):
        process = file.recordings[-1].process
        found.setdefault((process.host, process.pid) if process else file.place, []).append(file)
    return iter(found.values())


def _are_unsaved_trials(trainings: Sequence[Reading]) -> bool:
    """Return whether one Trainer has begun again and again, with other values or after pruning."""
    for earlier, later in pairwise(trainings):
        before, after = earlier.recordings[-1], later.recordings[0]
        is_one_trainer = earlier.place.path.parent == later.place.path.parent
        is_resume = (after.first_trained_step or 0) > (before.first_trained_step or 0) > 0
        if not is_one_trainer or is_resume or before.began_at == after.began_at:
            continue
        was_pruned = before.history.ends_in_an_evaluation and not before.history.summaries.any()
        if was_pruned or before.arguments != after.arguments:
            return True
    return False


def trial_name(index: int, saved: dict[int, str]) -> str:
    """Return the name of the trial at an index, by counting on from the nearest saved one.

    `saved` has the names of the trials with a folder. A study that is continued does not begin with
    0.
    """
    if index in saved:
        return saved[index]
    numbered = {at: found for at, name in saved.items() if (found := _NUMBERED.fullmatch(name))}
    nearest = min(numbered, key=lambda at: abs(at - index), default=None)
    number = index if nearest is None else int(numbered[nearest][1]) + index - nearest
    name = f"run-{number}"
    return name if number >= 0 and name not in saved.values() else f"trial-{index}"


def _with_evaluations(files: Sequence[Reading], names: dict[Path, str]) -> dict[Path, str]:
    """Return the names, with the file that an `evaluate()` opens given to the trial before it."""
    for earlier, later in pairwise(files):
        if not later.recordings[0].arguments and earlier.place.path in names:
            names[later.place.path] = names[earlier.place.path]
    return names


def note_trials(trials: Iterable[Group]) -> None:
    """Mark each run as a trial, and note whether its search has gone on without it."""
    searches: dict[Path, list[Group]] = {}
    for trial in trials:
        searches.setdefault(trial.place.path.parent, []).append(trial)
    for siblings in searches.values():
        events = [log for run in siblings for log in _training_events(run)]
        latest = {began_at(files[-1]) for files in _by_process(events)}
        last_save = max(run.saved_at for run in siblings)
        for run in siblings:
            latest_own = max(map(began_at, _training_events(run)), default=None)
            is_over = latest_own is not None and latest_own not in latest
            run.trial = Trial(is_over, is_overtaken=run.saved_at < last_save)


def began_at(events: Reading) -> float:
    """Return the time at which an event file was opened, or 0."""
    return events.recordings[0].began_at or 0.0


def _training_events(run: Group) -> list[Reading]:
    """Return the event files in which a run trained. Those of evaluations hold no arguments."""
    events = (log for log in run.logs if log.recordings and log.recordings[0].kind == EVENTS)
    return [log for log in events if log.recordings[0].arguments]
