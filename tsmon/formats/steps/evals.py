"""Finds the steps of the evaluations and the summary, which lie between evenly spaced entries."""

from typing import NamedTuple

import numpy as np

from tsmon.formats.entries import MAX_STEP
from tsmon.formats.steps.evidence import NEARLY_DONE, NO_BAR, BarBounds, StepEvidence, summary_steps
from tsmon.formats.steps.rounding import Rounded
from tsmon.model.history import Floats, History, Ints, Mask


class EntrySteps(NamedTuple):
    steps: Ints
    guessed: Mask


class _End(NamedTuple):
    step: int
    guessed: bool


def place_between(
    history: History, regular: Mask, epochs: Rounded, evidence: StepEvidence, by_epoch: EntrySteps
) -> EntrySteps:
    """Return the steps of all entries, with those that are not `regular` moved to a known step.

    `by_epoch` has the steps that their epochs alone would give them.
    """
    return _IrregularPlacer(history, regular, epochs, evidence, by_epoch).placed()


def usual_spacing(steps: Ints) -> int:
    """Return the median gap between some steps. For a lone step, that is its gap from 0."""
    gaps = np.sort(np.diff(steps)) if len(steps) > 1 else steps
    return max(1, int(gaps[len(gaps) // 2]))


class _IrregularPlacer:
    """Keeps the lowest and highest possible step of each entry, and settles on one."""

    def __init__(
        self,
        history: History,
        regular: Mask,
        epochs: Rounded,
        evidence: StepEvidence,
        by_epoch: EntrySteps,
    ) -> None:
        """Work out the lowest and the highest step that each entry can have."""
        self._history, self._regular, self._evidence = history, regular, evidence
        self._steps, self._guessed = by_epoch
        known = self._steps[regular]
        latest = np.cumsum(regular) - 1
        self._before = np.append(0, known)[latest + 1]
        """For each entry, the step of the last regular one up to it."""
        self._rests_on_a_guess = bool(self._guessed[regular].any())
        self._low = self._before + (evidence.trained & ~regular)
        self._high = np.full(history.size, MAX_STEP)
        if len(known):
            self._high = np.append(known, MAX_STEP)[latest + 1] - 1
            self._narrow_by_epoch(known, epochs)
            if evidence.bounds:
                self._narrow_by_bounds(evidence.bounds, epochs)

    def placed(self) -> EntrySteps:
        """Return the steps, settled by each kind of evidence in turn, the surest last."""
        self._settle(self._low == self._high, self._low)
        if len(self._evidence.redraws):
            self._place_by_redraws()
        else:
            self._place_by_bars()
        self._place_the_end()
        evidence = self._evidence
        self._settle(evidence.exact & (evidence.bars >= self._before), evidence.bars)
        return EntrySteps(np.maximum.accumulate(np.maximum(self._steps, self._low)), self._guessed)

    def _settle(self, which: Mask, steps: Ints | int, *, guessed: bool = False) -> None:
        """Give some of the entries that are not regular their steps."""
        which = which & ~self._regular
        self._steps = np.where(which, steps, self._steps)
        self._guessed = np.where(which, guessed or self._rests_on_a_guess, self._guessed)

    def _narrow_by_epoch(self, known: Ints, epochs: Rounded) -> None:
        """Narrow each entry's possible steps to those that its rounded epoch allows."""
        (values, errors), last = epochs, np.flatnonzero(self._regular)[-1]
        if not values[last] > errors[last]:
            return
        low = np.floor((values - errors) * known[-1] / (values[last] + errors[last]))
        high = np.floor((values + errors) * (known[-1] + 1) / (values[last] - errors[last]))
        self._narrow(low, high)

    def _narrow_by_bounds(self, bounds: BarBounds, epochs: Rounded) -> None:
        """Narrow each entry's step to the bars around it, and to the entry with its epoch.

        A pane has no redraws to show that an evaluation is at the step of the entry before it. An
        equal epoch shows that, if it is printed finely enough to move with each step.
        """
        self._narrow(bounds.earliest, bounds.latest)
        has_same_epoch = np.diff(epochs.values, prepend=np.nan) == 0
        tells_steps_apart = 2 * epochs.errors * self._before < epochs.values
        is_at_regular = has_same_epoch & tells_steps_apart & np.roll(self._regular, 1)
        self._narrow(self._low, np.where(is_at_regular, self._before, self._high))

    def _narrow(self, low: Ints | Floats, high: Ints | Floats) -> None:
        """Narrow each entry's possible steps, unless that would leave it none."""
        fits = (low <= self._high) & (high >= self._low) & (high < MAX_STEP) & ~self._regular
        self._low = np.where(fits, np.maximum(low, self._low), self._low).astype(np.int64)
        self._high = np.where(fits, np.minimum(high, self._high), self._high).astype(np.int64)

    def _place_by_redraws(self) -> None:
        """Give each evaluation the step of a redraw that no regular entry accounts for.

        tqdm draws its bar again once for every printed line.
        """
        redraws, known = self._evidence.redraws, self._steps[self._regular]
        spacing = usual_spacing(known) if len(known) else MAX_STEP
        first = np.searchsorted(redraws, np.maximum(self._low, self._before + 1))
        # Those of regular entries that are still held back follow after a spacing.
        latest = np.minimum(self._high, self._before + spacing - ~self._evidence.trained)
        after = np.searchsorted(redraws, latest, "right")
        nearest = redraws[np.clip(np.searchsorted(redraws, self._steps), first, after - 1)]
        is_at_step_0 = (self._history.epochs == 0) & (self._before == 0)
        has_redraw = (after > first) & ~is_at_step_0
        # One that may be at the regular step cannot tell its redraw from the next entry's.
        is_followed = np.append(~self._regular[1:], [False])
        is_doubtful = (after > first + 1) | (is_followed & (self._low == self._before))
        self._settle(
            has_redraw & ~(is_followed & (self._steps == self._before)), nearest, guessed=True
        )
        self._settle(has_redraw & ~is_doubtful, nearest)
        was_watched = self._evidence.has_head | (self._before >= self._evidence.first_position)
        self._settle(~has_redraw & (self._low == self._before) & was_watched, self._before)

    def _place_by_bars(self) -> None:
        """Give each evaluation the step of the bar beside it, which stands still while it runs."""
        bars = self._evidence.bars
        fits = (bars != NO_BAR) & (bars >= self._low) & (bars <= self._high)
        has_moved_on = self._steps > self._before
        self._settle(fits & has_moved_on & (bars > self._before), bars, guessed=True)

    def _place_the_end(self) -> None:
        """Put the summary, and what follows it, at the step at which training ended."""
        at_the_end = np.cumsum(self._history.summaries) > 0
        if not at_the_end.any():
            return
        evidence, row = self._evidence, int(np.argmax(at_the_end))
        if len(evidence.redraws) and evidence.position >= self._before[row]:
            self._settle(at_the_end, evidence.position)
            return
        for step, guessed in self._possible_ends():
            if step and self._low[row] <= step <= self._high[row]:
                # The last evaluation has the summary's epoch.
                has_its_epoch = self._history.epochs == self._history.epochs[row]
                is_last = has_its_epoch & (self._steps > self._before) & (self._high >= step)
                self._settle(is_last, step, guessed=True)
                self._settle(at_the_end, step, guessed=guessed)
                return

    def _possible_ends(self) -> list[_End]:
        """Return the steps at which training may have ended, the likeliest first."""
        evidence, by_speed = self._evidence, summary_steps(self._history)
        total = evidence.total or int(evidence.stated.max_steps)
        ends = [
            _End(evidence.position, guessed=evidence.position != total),
            _End(evidence.saves[-1].step if evidence.saves else 0, guessed=True),
            _End(round(sum(by_speed) / 2) if by_speed else 0, guessed=True),
        ]
        # A bar that is only sampled stops short of its end.
        if evidence.position != total and not 0 < evidence.position < NEARLY_DONE * total:
            ends.insert(0, _End(total, guessed=True))
        return ends
