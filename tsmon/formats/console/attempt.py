"""One start of training in a console log, as it is being read."""

from __future__ import annotations

from array import array
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tsmon.formats.console.crash_buffer import CrashBuffer
from tsmon.formats.console.dicts import split_progress
from tsmon.formats.console.duplicates import Echoes
from tsmon.formats.console.progress import Progress
from tsmon.formats.entries import to_step
from tsmon.formats.log_parser import EntryLog
from tsmon.formats.steps.evidence import NO_BAR, Save, Stated, StepEvidence
from tsmon.formats.steps.infer import infer_steps
from tsmon.model.evidence import Crash, Ending
from tsmon.model.history import EMPTY, History
from tsmon.model.recording import CONSOLE, Recording

_REMEMBERED_SAVES = 100
# The summary's time also has the last evaluation and save in it, which a sampled bar can miss.
_RUNTIME_SHARE, _RUNTIME_SECONDS = 0.5, 5


class _Basis(NamedTuple):
    """All that can change the entries' steps. A new clue belongs here too."""

    log: History
    is_last_exact: bool
    redraws: int
    total: int | None
    last_step: int | None
    stated: Stated
    last_save: tuple[Save, ...]


class AttemptReader:
    def __init__(self, stated: Stated) -> None:
        self.log = EntryLog(CONSOLE.precision)
        self.progress = Progress()
        self.crash_buffer = CrashBuffer()
        self.echoes = Echoes()
        self.stated = stated
        self.saves: tuple[Save, ...] = ()
        self.epoch = 0.0
        self.trained_count = 0
        self.announced = False
        """The Trainer has named itself, in its log lines or in a traceback."""
        self.has_summary = False
        self._was_cancelled = False
        """It was told to end before it summed up."""
        self._own_total: int | None = None
        self._has_own_steps = False
        # One item for each entry. See `StepEvidence`.
        self._trained, self._exact, self._bars = array("b"), array("b"), array("q")
        self._bars_total: int | None = None
        self._placed = EMPTY
        self._placed_by: _Basis | None = None

    @property
    def has_trained(self) -> bool:
        return bool(self.log.count or self.progress.redraws)

    @property
    def is_a_trainers(self) -> bool:
        """A bar alone could be any program's."""
        return self.has_trained or self.announced

    @property
    def is_buffered(self) -> bool:
        """Whether its bar makes way for entries that come only later."""
        return bool(self.progress.redraws) and not (self._exact and self._exact[-1])

    @property
    def has_moved_since_entry(self) -> bool:
        bar = self.progress.bar
        return bar is not None and bool(self._bars) and bar.step != self._bars[-1]

    @property
    def is_over(self) -> bool:
        return self.has_summary or bool(self.crash_buffer)

    def see_save(self, step: int) -> None:
        if not self.saves or step != self.saves[-1].step:  # DeepSpeed tells of it again.
            self.saves = (*self.saves[-_REMEMBERED_SAVES:], Save(step, self.log.count))

    def change_bar(self, progress: Progress) -> None:
        self.progress = progress
        if not self._has_own_steps:
            self._exact = array("b", bytes(len(self._exact)))

    def place_last_entry(self, step: int) -> None:
        """The bar has made way for that entry alone."""
        if self._bars and not self._exact[-1]:
            self._bars[-1], self._exact[-1] = step, True
            self._bars_total = self.progress.bar and self.progress.bar.total

    def add(self, entry: dict[str, Any], *, trains: bool) -> None:
        entry, step, total = split_progress(entry)
        self._own_total = total or self._own_total
        self._has_own_steps |= step is not None
        if "train_samples_per_second" in entry:
            self._sum_up(entry)
        self.trained_count += trains
        self.log.add(entry)
        self._trained.append(trains)
        self._exact.append(step is not None)
        self._bars.append(self._step_of_bar(trains=trains) if step is None else step)
        self.progress.tick()

    def amend(self, echo: dict[str, Any]) -> None:
        """Add what only the echo of the last entry has."""
        if self._trained[-1]:
            metrics, _, _ = split_progress(echo | self.echoes.last)
            self.log.replace_last(metrics)

    def _step_of_bar(self, *, trains: bool) -> int:
        progress = self.progress
        if progress.bar is None:
            return NO_BAR
        progress.is_confirmed |= trains and progress.is_under_way
        if progress.bar.total != self._bars_total:  # The earlier entries stood beside another bar.
            self._bars_total = progress.bar.total
            for row, is_exact in enumerate(self._exact[: len(self._bars)]):
                self._bars[row] = self._bars[row] if is_exact else NO_BAR
        return progress.bar.step

    def _sum_up(self, summary: dict[str, Any]) -> None:
        self.has_summary = True
        self.crash_buffer.see_summary()
        self._was_cancelled = self.crash_buffer.was_cancelled
        bar, runtime = self.progress.bar, summary.get("train_runtime")
        if bar and isinstance(runtime, float):
            error = _RUNTIME_SHARE * runtime + _RUNTIME_SECONDS
            self.progress.is_confirmed |= abs(bar.seconds - runtime) <= error

    def recording(self, errors: AttemptReader | None = None) -> Recording:
        """`errors` is the same start on stderr, if that is in another file."""
        progress, stated = self._training_progress(), self.stated
        if errors:
            stated |= errors.stated
            if errors.progress.bar and not progress.redraws:
                progress = errors.progress
        bar = progress.bar
        total = self._own_total or (bar.total if bar else to_step(stated.total)) or None
        history = self._history(progress, stated, total)
        is_a_trainers = self.is_a_trainers or (errors is not None and errors.is_a_trainers)
        position = bar.step if bar and is_a_trainers else 0
        is_behind = bool(progress.redraws) and progress.redraws[-1] > history.last_step
        return Recording(
            CONSOLE,
            history,
            clock=progress.clock(),
            reported_step=position,
            first_bar_step=progress.first_position if progress.has_head else 0,
            max_steps=total,
            holds_back=is_behind and not (self._exact and self._exact[-1]),
            ending=self._ending(errors, is_short=max(position, history.last_step) < (total or 0)),
        )

    def _ending(self, errors: AttemptReader | None, *, is_short: bool) -> Ending | None:
        ending = self.crash_buffer.ending()
        was_cancelled = self._was_cancelled
        if errors:
            ending = errors.crash_buffer.ending() or ending
            was_cancelled |= self.has_summary and errors.crash_buffer.has_wound_up
        if isinstance(ending, Crash) and was_cancelled and is_short:
            return replace(ending, before_summary=True)
        return ending

    def _training_progress(self) -> Progress:
        """A bar that was full before the first entry may be that of a loop which prepared data."""
        progress = self.progress
        is_stated = progress.bar is not None and progress.bar.total == self.stated.total
        is_stale = self.log.count and not progress.is_under_way
        return Progress() if is_stale and not (progress.is_confirmed or is_stated) else progress

    def _history(self, progress: Progress, stated: Stated, total: int | None) -> History:
        """The same object until an entry or a clue is added, so that a bar costs no new curves."""
        bar, log = progress.bar, self.log.history()
        # Later bars tell nothing more of these entries, unless they come from another stream.
        useful_redraws = min(len(progress.redraws), 2 * self.log.count + 1)
        last_step = bar.step if bar and self.has_summary else None
        is_exact = any(self._exact[-1:])
        basis = _Basis(log, is_exact, useful_redraws, total, last_step, stated, self.saves[-1:])
        if basis == self._placed_by or not log.size:
            return self._placed
        exact, bars = np.array(self._exact, np.bool_), np.array(self._bars, np.int64)
        is_beside_it = progress is self.progress and bar and bar.total == self._bars_total
        evidence = StepEvidence(
            np.array(self._trained, np.bool_),
            bars if is_beside_it else np.where(exact, bars, NO_BAR),
            exact,
            position=bar.step if bar else 0,
            total=total,
            stated=stated,
            redraws=np.array(progress.redraws, np.int64),
            has_redraw_at_0=progress.has_redraw_at_0,
            has_head=progress.has_head,
            first_position=progress.first_position,
            saves=self.saves,
        )
        placed = infer_steps(log, evidence)
        is_as_before = self._placed.columns is placed.columns and (
            np.array_equal(self._placed.steps, placed.steps)
            and np.array_equal(self._placed.guessed, placed.guessed)
        )
        if not is_as_before:
            self._placed = placed
        self._placed_by = basis
        return self._placed
