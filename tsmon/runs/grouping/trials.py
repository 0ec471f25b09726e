"""Gives the logs and the job of a hyperparameter search to its trials, each of which is a run.

Without `hp_name`, all their event files lie in one folder and their checkpoints in `run-N`. A trial
that is pruned before its first save has no folder at all.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from tsmon.model.evidence import Trial
from tsmon.model.paths import parent_of
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import EVENTS, Recording
from tsmon.runs.group import Group
from tsmon.runs.grouping.fingerprint import Fingerprint
from tsmon.runs.grouping.homes import child_of, named_trial_of, output_folder_of
from tsmon.runs.grouping.logs import Matcher

_NUMBERED = re.compile(r"run-(\d{1,9})")


class Searches:
    """Makes a run of each trial of the hyperparameter searches among some runs."""

    def __init__(self, runs: dict[Path, Group], folders: dict[Path, Place]) -> None:
        """Trials that have no folder are added to both `runs` and `folders`."""
        self._runs = runs
        self._folders = folders

    def take_events(
        self, logs: Sequence[Reading], home_of: Callable[[Reading], Place | None]
    ) -> list[Reading]:
        """Give each trial its event files. Return all other logs."""
        events = sorted((log for log in logs if log.recordings[0].kind == EVENTS), key=began_at)
        places = self._places_of(events, home_of)
        for log in events:
            if place := places.get(log.place.path):
                # The one under way goes last, since that is the one which its job is given.
                run = self._runs[place.path] = self._runs.pop(place.path, Group(place))
                run.logs.append(log)
                self._folders[place.path] = place
        paths = {place.path for place in places.values()}
        note_trials(run for path, run in self._runs.items() if path in paths or run.saved.is_trial)
        return [log for log in logs if log.place.path not in places]

    def _places_of(
        self, events: list[Reading], home_of: Callable[[Reading], Place | None]
    ) -> dict[Path, Place]:
        """Return the trial's folder for each event file that is a trial's."""
        found: dict[Path, Place] = {}
        by_folder: dict[Place, list[Reading]] = {}
        for log in events:
            if trial := named_trial_of(log, self._folders):
                found[log.place.path] = trial
            elif folder := home_of(log) or output_folder_of(log, self._folders):
                by_folder.setdefault(folder, []).append(log)
        children: dict[Path, list[Group]] = {}
        for path, run in self._runs.items() if by_folder else ():
            children.setdefault(parent_of(path), []).append(run)
        for folder, files in by_folder.items():
            names = trial_names(files, self._runs.get(folder.path), children.get(folder.path, ()))
            found |= {path: child_of(folder, name, self._folders) for path, name in names.items()}
        return found

    def completed(self, log: Sequence[Recording], owners: list[Path | None]) -> list[Path | None]:
        """Return the run of each attempt in a log, with the gaps filled if it is a search's.

        In the console of a search, an attempt that no run has is a trial that has not saved.
        """
        saved = {at: path for at, path in enumerate(owners) if path and self._runs[path].trial}
        search = self._folders.get(min(saved.values()).parent) if saved else None
        if search is None:
            return owners
        names = {at: path.name for at, path in saved.items()}
        found: list[Path | None] = []
        for at, (recording, owner) in enumerate(zip(log, owners, strict=True)):
            place = child_of(search, trial_name(at, names), self._folders)
            if owner is None or at in saved:
                run = self._runs.setdefault(owner or place.path, Group(place))
                run.trial = run.trial or Trial()
                run.trial = replace(
                    run.trial, is_over=run.trial.is_over or recording.origin.superseded
                )
            found.append(owner or place.path)
        return found

    def trial_of(self, console: Sequence[Recording], folder: Path) -> Group | None:
        """Return the trial that a console is at, if `folder` is that of a search."""
        trials = [run for path, run in self._runs.items() if run.trial and path.parent == folder]
        if not trials or not console:
            return None
        owners = Matcher([Fingerprint.of(run) for run in trials], 1).share_out(console)
        current = self.completed(console, owners)[-1]
        return self._runs[current] if current else None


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
