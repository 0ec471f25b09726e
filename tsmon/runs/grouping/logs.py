"""Finds the runs of a log that lies outside them, by the output path or the losses it shows."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from tsmon.model.evidence import Pruning
from tsmon.model.history import History
from tsmon.model.recording import Recording
from tsmon.runs.compare import agree, aligned, rates_differ
from tsmon.runs.grouping.fingerprint import Fingerprint, nearest_in_time
from tsmon.runs.grouping.index import RunIndex

# After a rollback the end of the old attempt no longer fits its run, but its start still does.
_OPENING_ENTRIES = 5


class Matcher:
    """Finds the run of each log that it is given.

    Give it the oldest logs first. Of runs with the same seed, each log then takes the one nearest
    in time.
    """

    def __init__(self, runs: Sequence[Fingerprint], logs: int) -> None:
        """`logs` is the number of logs that will be looked up."""
        self._index = RunIndex(runs, logs)

    def share_out(self, log: Sequence[Recording]) -> list[Path | None]:
        """Return the run of each attempt in a log, or None. A loop writes many runs to one log."""
        outputs = {os.path.normpath(path) for path in log[-1].output_dirs}
        # Several paths in a log of several attempts do not say which attempt had which.
        named = self._index.named(outputs) if len(log) == 1 or len(outputs) == 1 else []
        paths: list[Path | None] = []
        finished: set[Path] = set()
        owner: Fingerprint | None = None
        for recording in log:
            owner = self._owner(recording, named, finished, owner, is_sole=len(outputs) == 1)
            paths.append(owner.path if owner else None)
            if owner and recording is log[-1]:
                owner.logs.append(recording)
            if owner and (recording.history.summaries.any() or recording.ending == Pruning()):
                finished.add(owner.path)
        return paths

    def by_losses(self, log: Recording) -> Path | None:
        """Return the run that has a log's losses, whatever output path the log names."""
        owner = self._owner(log, [], (), None, is_sole=False)
        return owner.path if owner else None

    def _owner(
        self,
        log: Recording,
        named: list[Fingerprint],
        finished: Collection[Path],
        previous: Fingerprint | None,
        *,
        is_sole: bool,
    ) -> Fingerprint | None:
        """Return the run of one attempt: by its losses, its place in the log, or its resume.

        `named` are the runs whose paths the log prints, `finished` those that it has finished so
        far, and `previous` is the run of the attempt before.
        """

        def free(runs: Iterable[Fingerprint]) -> list[Fingerprint]:
            # With one seed, the next run of a sweep begins with the losses of the last.
            return [run for run in runs if run.path not in finished or _goes_on(log, run)]

        for candidates in [named] if named else self._index.candidates(log):
            if owner := _by_losses(log, free(candidates), is_named=bool(named)):
                return owner
        if previous:
            may_be_a_retry = log.first_trained_step is None and previous.path not in finished
            if may_be_a_retry or _goes_on(log, previous):
                return previous
        if is_sole and len(named) == 1:
            return next(iter(free(named)), None)
        resumed = [run for run in free(self._index.resumed_by(log)) if run in named or not named]
        return resumed[0] if len(resumed) == 1 else None


def fits(recordings: Iterable[Recording], reference: History) -> bool | None:
    """Return whether any recording agrees with a history, or None if none shares a step."""
    verdicts = {
        agree(reference, aligned(recording, reference).history) for recording in recordings
    } - {None}
    return any(verdicts) if verdicts else None


def _by_losses(log: Recording, runs: list[Fingerprint], *, is_named: bool) -> Fingerprint | None:
    """Return the run nearest in time that has all of a log's losses, or else its first ones."""
    if len(runs) > 1:
        runs = nearest_in_time(runs, log)
    for is_whole in (True, False):
        for run in runs:
            placed = aligned(log, run.history)
            history = placed.history if is_whole else _opening(placed.history)
            if (is_named or run.admits(placed)) and _is_alike(run.history, history):
                return run
    return None


def has_losses_of(log: Recording, history: History) -> bool:
    """Return whether a log begins with losses and rates that a history has."""
    return _is_alike(history, _opening(aligned(log, history).history))


def _is_alike(reference: History, history: History) -> bool:
    return bool(agree(reference, history)) and not rates_differ(reference, history)


def _opening(history: History) -> History:
    """Return the first few entries of a history."""
    if history.size <= _OPENING_ENTRIES:
        return history
    return history.before(int(history.steps[_OPENING_ENTRIES]))


def _goes_on(log: Recording, run: Fingerprint) -> bool:
    """Return whether a log begins after a run's first loss, as a resume does."""
    start = log.first_trained_step
    return "loss" in run.history and start is not None and start > run.history["loss"].steps[0]
