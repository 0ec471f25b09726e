"""Gives the logs and the job of a hyperparameter search to its trials, each of which is a run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from tsmon.model.evidence import Trial
from tsmon.model.paths import parent_of
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import EVENTS, Recording
from tsmon.runs.group import Group
from tsmon.runs.grouping.fingerprint import Fingerprint
from tsmon.runs.grouping.homes import child_of, named_trial_of, output_folder_of
from tsmon.runs.grouping.logs import Matcher
from tsmon.runs.grouping.trials import began_at, note_trials, trial_name, trial_names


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
