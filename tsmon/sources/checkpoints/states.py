"""The choice of a run's current state among the files of its checkpoints, with as few parses as that needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tsmon.formats.trainer_state import TrainerState, read_state, sample_state
from tsmon.model.history import EMPTY, History
from tsmon.model.run import Lineage, Problem
from tsmon.runs.agreement import agree
from tsmon.runs.found import ALIKE_SECONDS, Context, Stamp
from tsmon.storage.files import FormatError, cause

STATE_NAME = "trainer_state.json"


@dataclass(eq=False)
class StateFile:
    """One version of one file."""

    path: Path
    stamp: Stamp
    number: int | None
    """The N of its `checkpoint-N`."""
    generation: int
    seen_at: float
    failure: str | None = None
    passing: bool = False
    """The failure is the file system's, so the same bytes may yet be read."""
    refuted: bool = False
    """A full parse showed that it parts from the current history."""
    _sample: tuple[History, History] | None = None

    @property
    def sample(self) -> tuple[History, History]:
        if self._sample is None:
            try:
                self._sample = sample_state(self.path)
            except (OSError, FormatError):
                return EMPTY, EMPTY
        return self._sample

    @property
    def step(self) -> int:
        return self.sample[1].last_step if self.number is None else self.number


class States:
    def __init__(self, context: Context) -> None:
        self.state: TrainerState | None = None
        self.current: StateFile | None = None
        self.files: dict[Path, StateFile] = {}
        self.generation = 0
        self._context = context
        self._partial: tuple[StateFile, TrainerState] | None = None

    def update(self, stamps: Mapping[Path, tuple[Stamp, int | None]]) -> None:
        """Take the files now on disk, each with its stamp and checkpoint number."""
        same = {
            path: file
            for path, file in self.files.items()
            if stamps.get(path, (None,))[0] == file.stamp
        }
        retries = [file for file in same.values() if file.passing]
        if len(same) == len(stamps) == len(self.files) and not retries:
            return
        for file in retries:
            file.failure, file.passing = None, False
        self.generation += len(same) < len(stamps)
        now = self._context.clock()
        self.files = {
            path: same.get(path) or StateFile(path, stamp, number, self.generation, now)
            for path, (stamp, number) in stamps.items()
        }
        self._choose()

    @property
    def deleted(self) -> bool:
        return self.current is not None and self.current.path not in self.files

    def shown(self) -> tuple[StateFile, TrainerState] | None:
        """The current state, else the whole entries of one that has stayed cut."""
        if self.current and self.state:
            return self.current, self.state
        partial = self._partial
        return (
            partial
            if partial and partial[0] in self.files.values() and self.settled(partial[0])
            else None
        )

    def settled(self, file: StateFile) -> bool:
        patience = self._context.patience
        return (
            self._context.clock() - min(file.seen_at, file.stamp.mtime) >= patience or not patience
        )

    def problems(self) -> list[Problem]:
        shown = self.shown()
        partial = (
            {shown[0]: f"; partial: only the {shown[1].history.size} whole entries are shown"}
            if shown
            else {}
        )
        failed = (file for file in self.files.values() if file.failure and self.settled(file))
        return [Problem(file.path, f"{file.failure}{partial.get(file, '')}") for file in failed]

    def lineage(self, file: StateFile) -> Lineage:
        if self.state is None or file is self.current:
            return Lineage.OWN
        start, end = (agree(self.state.history, part) for part in file.sample)
        if start is False and agree(self.state.history, _opening(file.sample[0])) is False:
            return Lineage.FOREIGN
        beyond = file.step > self.state.step and not file.failure
        return (
            Lineage.ABANDONED
            if start is False or end is False or file.refuted or beyond
            else Lineage.OWN
        )

    def _choose(self) -> None:
        candidates = [file for file in self.files.values() if not file.failure]
        # What is being overwritten or was deleted by rotation still counts, unless only another run's states are left.
        if self.current and self.current not in candidates:
            related = not candidates or any(
                self.lineage(file) is Lineage.OWN for file in candidates
            )
            candidates += [self.current] if related or not self.deleted else []
        for lead in _by_recency(candidates):
            if (state := self._read(lead, self.state)) is not None:
                self.current, self.state = self._longest(lead, state)
                return

    def _longest(self, lead: StateFile, state: TrainerState) -> tuple[StateFile, TrainerState]:
        """The longest state that continues the most recent one."""
        others = [
            file
            for file in self.files.values()
            if file is not lead and not (file.failure or file.refuted)
        ]
        # At an equal step the root's state has the summary too.
        longer = [file for file in others if file.step + (file.number is None) > state.step]
        for file in sorted(longer, key=_length, reverse=True):
            if any(agree(state.history, part) is False for part in file.sample):
                continue
            if (other := self._read(file, state)) is None:
                continue
            if agree(state.history, other.history) is False:
                file.refuted = True
            elif other.history.size >= state.history.size:
                return file, other
        return lead, state

    def _read(self, file: StateFile, earlier: TrainerState | None) -> TrainerState | None:
        if file is self.current:
            return self.state
        try:
            state = read_state(file.path, earlier)
        except (OSError, FormatError) as error:
            file.failure, file.passing = cause(file.path, error), isinstance(error, OSError)
            return None
        if state.cut is None:
            return state
        file.failure = state.cut
        best = (
            self._partial[1].history.size
            if self._partial and self._partial[0] in self.files.values()
            else 0
        )
        if self.state is None and state.history.size > best:
            self._partial = file, state
        return None


def _length(file: StateFile) -> tuple[int, bool]:
    return file.step, file.number is None


def _opening(history: History) -> History:
    """The entries that come before any checkpoint that a run could have been resumed from."""
    return history.before(int(history.steps[min(1, history.size - 1)]) + 1)


def _by_recency(files: list[StateFile]) -> Iterator[StateFile]:
    """The most recently written first. Among times that are alike, the one seen last, then the higher step."""
    files = list(files)
    while files:
        newest = max(file.stamp.mtime for file in files)
        recent = [file for file in files if file.stamp.mtime >= newest - ALIKE_SECONDS]
        last = max(file.generation for file in recent)
        recent = [file for file in recent if file.generation == last]
        if len(recent) > 1 and last > 1:  # Written while watched, so their times are no copy's.
            recent = [
                file
                for file in recent
                if file.stamp.mtime == max(other.stamp.mtime for other in recent)
            ]
        files.remove(chosen := max(recent, key=_length) if len(recent) > 1 else recent[0])
        yield chosen
