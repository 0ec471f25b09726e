"""Collects one attempt of a console log, and makes its recording."""

from __future__ import annotations

from array import array
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tsmon.formats.console.crash_buffer import CrashBuffer
from tsmon.formats.console.dicts import split_progress
from tsmon.formats.console.duplicates import Duplicates
from tsmon.formats.console.tqdm import TrainingBar
from tsmon.formats.console.warnings import Warnings
from tsmon.formats.entries import to_step
from tsmon.formats.log_parser import EntryLog
from tsmon.formats.steps.evidence import NO_BAR, Save, StatedArguments, StepEvidence
from tsmon.formats.steps.infer import infer_steps
from tsmon.model.evidence import Crash, Ending
from tsmon.model.history import EMPTY, History
from tsmon.model.recording import CONSOLE, Recording

_REMEMBERED_SAVES = 100
# The summary's time also has the last evaluation and save in it, which a sampled bar can miss.
_RUNTIME_SHARE, _RUNTIME_SECONDS = 0.5, 5


class _StepInputs(NamedTuple):
    """All that can change the entries' steps. Any new kind of evidence belongs here too."""

    log: History
    is_last_exact: bool
    redraws: int
    total: int | None
    last_step: int | None
    stated: StatedArguments
    last_save: tuple[Save, ...]


class AttemptReader:
    """Holds the entries, the bar and the possible ending of one call of `train()`."""

    def __init__(self, stated: StatedArguments) -> None:
        self.log = EntryLog(CONSOLE.precision)
        self.progress = TrainingBar()
        self.crash_buffer = CrashBuffer()
        self.duplicates = Duplicates()
        self.stated = stated
        self.saves: tuple[Save, ...] = ()
        self.warnings: Warnings = {}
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
        self._placed_by: _StepInputs | None = None

    @property
    def has_trained(self) -> bool:
        return bool(self.log.count or self.progress.redraws)

    @property
    def is_a_trainers(self) -> bool:
        """Whether the attempt is known to be a Trainer's. A bar alone could be any program's."""
        return self.has_trained or self.announced

    @property
    def is_buffered(self) -> bool:
        """Whether its entries reach the file later than the bar makes way for them."""
        return bool(self.progress.redraws) and not (self._exact and self._exact[-1])

    @property
    def has_moved_since_entry(self) -> bool:
        bar = self.progress.bar
        return bar is not None and bool(self._bars) and bar.step != self._bars[-1]

    @property
    def is_over(self) -> bool:
        """Whether it has printed its summary or what may be a crash."""
        return self.has_summary or bool(self.crash_buffer)

    def see_save(self, step: int) -> None:
        """Note that the Trainer has saved a checkpoint at a step."""
        if not self.saves or step != self.saves[-1].step:  # DeepSpeed tells of it again.
            self.saves = (*self.saves[-_REMEMBERED_SAVES:], Save(step, self.log.count))

    def change_bar(self, progress: TrainingBar) -> None:
        """Take another bar as the training bar, and distrust the steps that the old one gave."""
        self.progress = progress
        if not self._has_own_steps:
            self._exact = array("b", bytes(len(self._exact)))

    def place_last_entry(self, step: int) -> None:
        """Give the last entry an exact step, since the bar has made way for that entry alone."""
        if self._bars and not self._exact[-1]:
            self._bars[-1], self._exact[-1] = step, True
            self._bars_total = self.progress.bar and self.progress.bar.total

    def add(self, entry: dict[str, Any], *, trains: bool) -> None:
        """Add an entry, with its own step or that of the bar beside it."""
        entry, step, total = split_progress(entry)
        self._own_total = total or self._own_total
        self._has_own_steps |= step is not None
        if "train_samples_per_second" in entry:
            self._take_summary(entry)
        self.trained_count += trains
        self.log.add(entry)
        self._trained.append(trains)
        self._exact.append(step is not None)
        self._bars.append(self._step_of_bar(trains=trains) if step is None else step)
        self.progress.tick()

    def amend(self, duplicate: dict[str, Any]) -> None:
        """Add to the last entry the metrics that only its duplicate has."""
        if self._trained[-1]:
            metrics, _, _ = split_progress(duplicate | self.duplicates.last)
            self.log.replace_last(metrics)

    def _step_of_bar(self, *, trains: bool) -> int:
        """Return the step of the bar beside a new entry, or NO_BAR."""
        progress = self.progress
        if progress.bar is None:
            return NO_BAR
        progress.is_confirmed |= trains and progress.is_under_way
        if progress.bar.total != self._bars_total:  # The earlier entries stood beside another bar.
            self._bars_total = progress.bar.total
            for row, is_exact in enumerate(self._exact[: len(self._bars)]):
                self._bars[row] = self._bars[row] if is_exact else NO_BAR
        return progress.bar.step

    def _take_summary(self, summary: dict[str, Any]) -> None:
        """Note the summary that ends training. Its runtime can confirm the training bar."""
        self.has_summary = True
        self.crash_buffer.see_summary()
        self._was_cancelled = self.crash_buffer.was_cancelled
        bar, runtime = self.progress.bar, summary.get("train_runtime")
        if bar and isinstance(runtime, float):
            error = _RUNTIME_SHARE * runtime + _RUNTIME_SECONDS
            self.progress.is_confirmed |= abs(bar.seconds - runtime) <= error

    def recording(self, errors: AttemptReader | None = None) -> Recording:
        """Return the attempt's recording. `errors` is the same attempt in a stderr file."""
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
        return Recording(
            CONSOLE,
            history,
            clock=progress.clock(),
            reported_step=position,
            first_bar_step=progress.first_position if progress.has_head else 0,
            max_steps=total,
            warnings=tuple((self.warnings | (errors.warnings if errors else {})).values()),
            holds_back=self._holds_back(progress, history),
            ending=self._ending(errors, is_short=max(position, history.last_step) < (total or 0)),
        )

    def _holds_back(self, progress: TrainingBar, history: History) -> bool:
        """Return whether the bar has made way for entries that are not in the file yet."""
        is_behind = bool(progress.redraws) and progress.redraws[-1] > history.last_step
        return is_behind and not (self._exact and self._exact[-1])

    def _ending(self, errors: AttemptReader | None, *, is_short: bool) -> Ending | None:
        """Return how the attempt ended, if either stream says so.

        `is_short` means that it has not reached its last step.
        """
        ending = self.crash_buffer.ending()
        was_cancelled = self._was_cancelled
        if errors:
            ending = errors.crash_buffer.ending() or ending
            was_cancelled |= self.has_summary and errors.crash_buffer.went_on_after_cancel
        if isinstance(ending, Crash) and was_cancelled and is_short:
            return replace(ending, before_summary=True)
        return ending

    def _training_progress(self) -> TrainingBar:
        """Return the training bar, or an empty one if the bar seen is not that of training.

        A bar that was full before the first entry may be that of a loop which prepared data.
        """
        progress = self.progress
        is_stated = progress.bar is not None and progress.bar.total == self.stated.total
        is_stale = self.log.count and not progress.is_under_way
        return TrainingBar() if is_stale and not (progress.is_confirmed or is_stated) else progress

    def _history(
        self, progress: TrainingBar, stated: StatedArguments, total: int | None
    ) -> History:
        """Return the entries with their steps.

        It is the same object until an entry or evidence is added, so that a moving bar costs no new
        curves.
        """
        bar, log = progress.bar, self.log.history()
        # Later bars tell nothing more of these entries, unless they come from another stream.
        useful_redraws = min(len(progress.redraws), 2 * self.log.count + 1)
        last_step = bar.step if bar and self.has_summary else None
        is_exact = any(self._exact[-1:])
        inputs = _StepInputs(
            log, is_exact, useful_redraws, total, last_step, stated, self.saves[-1:]
        )
        if inputs == self._placed_by or not log.size:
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
        self._placed_by = inputs
        return self._placed
