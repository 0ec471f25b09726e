"""The choice of a run's current state among its checkpoints', with as few parses as that needs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tsmon.formats.checkpoint.trainer_state import (
    StateEnds,
    TrainerState,
    read_state,
    sample_state,
)
from tsmon.model.checkpoint import Lineage
from tsmon.model.history import EMPTY, History
from tsmon.model.recording import ALIKE_SECONDS
from tsmon.model.run import Problem
from tsmon.runs.compare import agree, runtimes_are_equal
from tsmon.sources.source import Context
from tsmon.storage.errors import FormatError
from tsmon.storage.store import Stamp

# Writing a state takes well under a second, so one that is still cut after this long will stay so.
_WRITE_SECONDS = 3.0
# A copy of a folder writes its checkpoints in any order, but within about this time of each other.
_COPY_SECONDS = 300


class Version(NamedTuple):
    """What a listing tells of a state file."""

    stamp: Stamp
    number: int | None
    """The N of its `checkpoint-N`. None for the run folder's own state."""


@dataclass(eq=False)
class StateFile:
    """One version of one `trainer_state.json`, and what reading it has shown."""

    path: Path
    stamp: Stamp
    number: int | None
    generation: int
    """Counts the polls that found a new version of any file. The first poll's is 1."""
    seen_at: float
    failure: str | None = None
    can_retry: bool = False
    """The failure is the file system's, so the same bytes may yet be read."""
    refuted: bool = False
    """A full parse showed that it parts from the current history."""
    ends: StateEnds | None = None


class ParsedState(NamedTuple):
    file: StateFile
    state: TrainerState


class States:
    """Keeps track of a run's state files, and of which one holds its current history."""

    def __init__(self, context: Context) -> None:
        self.current: ParsedState | None = None
        self.files: dict[Path, StateFile] = {}
        self.generation = 0
        self._context = context
        self._earlier_run_ended_at = -math.inf
        """When a finished training, whose folder has been used again, wrote its last state."""
        self._longest_cut: ParsedState | None = None
        self._lineages: dict[StateFile, Lineage] = {}
        """Those found since the files last changed. A run can have thousands of checkpoints."""

    def update(self, versions: Mapping[Path, Version]) -> None:
        """Take the files that are now on disk."""
        same = {
            path: file
            for path, file in self.files.items()
            if path in versions and versions[path].stamp == file.stamp
        }
        retries = [file for file in same.values() if file.can_retry]
        if len(same) == len(versions) == len(self.files) and not retries:
            return
        for file in retries:
            file.failure, file.can_retry = None, False
        if len(same) < len(versions):
            self.generation += 1
        now = self._context.clock()
        self.files = {
            path: same.get(path) or StateFile(path, stamp, number, self.generation, now)
            for path, (stamp, number) in versions.items()
        }
        self._choose()
        self._lineages.clear()

    @property
    def step(self) -> int:
        return self.current.state.step if self.current else 0

    @property
    def deleted(self) -> bool:
        return self.current is not None and self.current.file.path not in self.files

    def shown(self) -> ParsedState | None:
        """Return the current state, else the whole entries of one that has stayed cut."""
        if self.current:
            return self.current
        cut = self._cut_on_disk()
        return cut if cut and not self.is_being_written(cut.file) else None

    def is_being_written(self, file: StateFile) -> bool:
        """Return whether a state is broken, but so new that the Trainer may still be writing."""
        if not file.failure or self._context.is_single_look:
            return False
        return self._context.clock() - min(file.seen_at, file.stamp.mtime) < _WRITE_SECONDS

    def problems(self) -> Iterator[Problem]:
        """Yield a problem for each state file that failed to read and is not being written."""
        shown = self.shown()
        for file in self.files.values():
            if not file.failure or self.is_being_written(file):
                continue
            message = file.failure
            if shown and shown.file is file:
                message += f"; partial: only the {shown.state.history.size} whole entries are shown"
            yield Problem(file.path, message, unread=file.can_retry)

    def lineage(self, file: StateFile) -> Lineage:
        """Return whether a state is of the current history, an abandoned branch or another run."""
        if file in self._lineages:
            return self._lineages[file]
        lineage = self._compared(file)
        if file.ends is not None:  # Else it could not be read, and is tried again.
            self._lineages[file] = lineage
        return lineage

    def _compared(self, file: StateFile) -> Lineage:
        """Return a state's lineage by comparing its ends with the current history."""
        if self.current is None or file is self.current.file:
            return Lineage.OWN
        history, ends = self.current.state.history, self._ends(file)
        starts_apart = agree(history, ends.first) is False
        if starts_apart and agree(history, _opening(ends.first)) is False:
            return Lineage.FOREIGN
        if starts_apart or file.refuted or agree(history, ends.last) is False:
            return Lineage.ABANDONED
        is_beyond = self._step_of(file) > self.step and not file.failure
        if is_beyond and file.stamp.mtime <= self._earlier_run_ended_at:
            return Lineage.FOREIGN
        return Lineage.ABANDONED if is_beyond else Lineage.OWN

    def _choose(self) -> None:
        """Make the most recent state that can be read the current one."""
        for latest in self._by_recency(self._candidates()):
            earlier = self.current.state if self.current else None
            if state := self._read(latest, earlier):
                self.current = self._longest(ParsedState(latest, state))
                return

    def _candidates(self) -> list[StateFile]:
        """Return the files that may hold the current state, even a deleted current one."""
        sound = [file for file in self.files.values() if not file.failure]
        if self.current is None or self.current.file in sound:
            return sound
        # One that is being overwritten or was deleted by rotation still counts, unless only
        # another run's states are left.
        if self.deleted and sound and all(self._compared(f) is not Lineage.OWN for f in sound):
            return sound
        return [*sound, self.current.file]

    def _by_recency(self, files: list[StateFile]) -> Iterator[StateFile]:
        """Yield the files, the last written first.

        A tie goes to the one seen last, then the longer.
        """
        while files:
            newest = max(file.stamp.mtime for file in files)
            recent = [file for file in files if file.stamp.mtime >= newest - ALIKE_SECONDS]
            generation = max(file.generation for file in recent)
            recent = [file for file in recent if file.generation == generation]
            if generation > 1:  # Written while watched, so their times are no copy's.
                newest = max(file.stamp.mtime for file in recent)
                recent = [file for file in recent if file.stamp.mtime == newest]
            # A length can cost a read, so it is asked only to settle a tie.
            chosen = recent[0] if len(recent) == 1 else max(recent, key=self._length)
            yield chosen
            files = [file for file in files if file is not chosen]

    def _longest(self, latest: ParsedState) -> ParsedState:
        """Return the longest state that continues the most recent one."""
        history = latest.state.history
        for file in self._longer_than(latest):
            if file.stamp.mtime <= self._earlier_run_ended_at < latest.file.stamp.mtime:
                continue
            if any(agree(history, part) is False for part in self._ends(file)):
                continue
            state = self._read(file, latest.state)
            if state is None:
                continue
            if _finished_before(ParsedState(file, state), latest):
                self._earlier_run_ended_at = file.stamp.mtime
            elif not _continues(state.history, history):
                file.refuted = True
            elif state.history.size >= history.size:
                return ParsedState(file, state)
        return latest

    def _longer_than(self, latest: ParsedState) -> list[StateFile]:
        """Return the usable files that go beyond a state, the longest first."""
        others = [file for file in self.files.values() if file is not latest.file]
        usable = [file for file in others if not file.failure and not file.refuted]
        longer = [file for file in usable if self._length(file) > (latest.state.step, False)]
        return sorted(longer, key=self._length, reverse=True)

    def _length(self, file: StateFile) -> tuple[int, bool]:
        """Return a key that sorts states by length. The run folder's own also has the summary."""
        return self._step_of(file), file.number is None

    def _step_of(self, file: StateFile) -> int:
        return self._ends(file).last.last_step if file.number is None else file.number

    def _ends(self, file: StateFile) -> StateEnds:
        """Return the first and last entries of a state file, read once. Empty if that fails."""
        if file.ends is None:
            try:
                with self._context.store.open(file.path) as opened:
                    file.ends = sample_state(opened)
            except (OSError, FormatError):
                return StateEnds(EMPTY, EMPTY)
        return file.ends

    def _read(self, file: StateFile, earlier: TrainerState | None) -> TrainerState | None:
        """Parse a state. If it is not whole, note the cause in `file` and return None."""
        if self.current and file is self.current.file:
            return self.current.state
        store = self._context.store
        try:
            with store.open(file.path) as opened:
                state = read_state(opened, earlier)
        except (OSError, FormatError) as error:
            file.failure, file.can_retry = store.cause(file.path, error), isinstance(error, OSError)
            return None
        if state.cut is None:
            return state
        file.failure = state.cut
        rival = self._cut_on_disk()
        if self.current is None and state.history.size > (rival.state.history.size if rival else 0):
            self._longest_cut = ParsedState(file, state)
        return None

    def _cut_on_disk(self) -> ParsedState | None:
        cut = self._longest_cut
        return cut if cut and cut.file in self.files.values() else None


def _continues(longer: History, history: History) -> bool:
    """Return whether two histories may be one training. One seed gives equal losses, not times."""
    return agree(history, longer) is not False and runtimes_are_equal(history, longer) is not False


def _finished_before(longer: ParsedState, latest: ParsedState) -> bool:
    """Return whether a state is the end of a training that a later one in its folder repeats.

    A training that has finished saves no earlier step long afterwards.
    """
    has_finished = latest.state.step < longer.state.step == longer.state.recording.max_steps
    is_long_after = latest.file.stamp.mtime > longer.file.stamp.mtime + _COPY_SECONDS
    is_a_copy = runtimes_are_equal(latest.state.history, longer.state.history)
    return has_finished and is_long_after and not is_a_copy


def _opening(history: History) -> History:
    """Return a history's first two entries, which come before any checkpoint to resume from."""
    return history.before(int(history.steps[:2][-1]) + 1)
