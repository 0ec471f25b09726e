"""Fits the entries of a console to a grid of steps, by all the evidence that there is.

A grid is a spacing, such as `logging_steps`, and a first step. Each `_by_*` method returns the
grids that fit one piece of evidence. A proof holds for every log that the Trainer prints. A hint
holds for most, so it only chooses among the grids that the proofs leave, and that choice is a
guess.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tsmon.formats.steps.evidence import NO_BAR, Interval, StepEvidence, summary_steps
from tsmon.formats.steps.grids import Grids
from tsmon.formats.steps.rounding import Rounded, Slope, decay, gaps_by_epoch, rounded_rates, warmup
from tsmon.model.history import Floats, History, Ints

# So many entries, spread over the log, narrow the grids as much as all would.
_SAMPLED_ENTRIES = 8
# With fewer entries, their spacing could be chance.
_LEAST_FOR_A_GRID = 3
# A bar that is drawn at every few steps can keep to a grid of its own for a while.
_LEAST_EXACT_BARS = 8
# The share of its steps that the fp16 scaler skips, each of which holds the schedule back.
_SKIPPED_SHARE = 0.002
# How far from a whole number the epoch can be at an epoch's end, under gradient accumulation.
_EPOCH_END_ERROR = 0.02
# A bar is drawn ten times a second at most, so it can be behind an entry by this share.
_BAR_LAG_SHARE = 0.02


class FittedSteps(NamedTuple):
    steps: Ints
    guessed: bool


def fit(
    history: History, rows: Ints, epochs: Rounded, evidence: StepEvidence
) -> FittedSteps | None:
    """Return the steps of the entries in `rows`, or None if they lie on no grid.

    Where nothing tells the spacing it is taken to be 1, which numbers the entries.
    """
    return _Fit(history, rows, epochs, evidence).result()


class _Fit:
    def __init__(
        self, history: History, rows: Ints, epochs: Rounded, evidence: StepEvidence
    ) -> None:
        self._history, self._rows, self._evidence = history, rows, evidence
        self._all_epochs, self._epochs = epochs, epochs.part(rows)
        self._bars, self._exact = evidence.bars[rows], evidence.exact[rows]
        self._last = len(rows) - 1
        rates = np.full(history.size, np.nan)
        if column := history.columns.get("learning_rate"):
            rates[column.rows] = column.values
        self._rates = rounded_rates(rates[rows])
        self._slopes = warmup(self._rates), decay(self._rates)
        self._gaps_by_epoch = gaps_by_epoch(self._epochs)

    def result(self) -> FittedSteps | None:
        """Narrow the grids by proofs and then by hints, and return the steps on the likeliest."""
        grids = Grids.up_to(self._evidence.total or math.inf, self._offsets())
        for proof in self._proofs():
            grids = proof(grids).pruned()
        grids = self._with_even_epochs(grids)
        if not grids:
            return None
        # A resume with another batch size shifts the epochs, so they do not overrule a bar.
        grids = _narrowed(grids, [self._by_epochs])
        widest = grids.spacings[-1]
        grids = _narrowed(grids, [self._by_exact_bars, self._by_last_bar, self._by_quiet])
        grids = _narrowed(grids, [self._by_logging_steps])
        is_known = grids.is_one
        grids = _narrowed(grids, self._hints())
        has_scale = is_known or self._evidence.position or grids.spacings[-1] < widest
        grids = grids.within(0, grids.spacings, grids.spacings).pruned() or grids
        if not has_scale:
            grids = grids.where(grids.spacings == grids.spacings[0])
        steps = grids.likeliest()
        return None if self._is_refuted(steps) else FittedSteps(steps, guessed=not is_known)

    def _proofs(self) -> list[Callable[[Grids], Grids]]:
        return [
            *(self._by_exact_steps, self._by_redraws, self._by_count),
            *(self._by_bars_around, self._by_bounds),
        ]

    def _hints(self) -> list[Callable[[Grids], Grids]]:
        """Return the hints, the most telling first."""
        return [
            self._by_strict_bounds,
            *(self._by_steps_per_epoch, self._by_decay, self._by_last_entry, self._by_flushes),
            *(self._by_saves, self._by_number_of_epochs, self._by_speed, self._by_warmup),
            *(self._by_first_step, self._by_lagging_bars),
        ]

    def _offsets(self) -> Ints:
        """Return for each entry how many spacings it lies after the first, counting lost lines."""
        gaps = np.ones(self._last, np.int64)
        if self._gaps_by_epoch is not None:
            gaps = np.maximum(1, np.rint(self._gaps_by_epoch)).astype(np.int64)
        else:
            for slope in filter(None, self._slopes):
                gaps[slope.first : slope.last] = slope.gaps
        return np.append(0, np.cumsum(gaps))

    def _is_refuted(self, steps: Ints) -> bool:
        """Return whether some steps contradict the bars beside the entries.

        The grids were narrowed by a sample of the entries only, and lines may be lost unnoticed.
        """
        bars = self._bars
        if (steps != bars)[self._exact].any():
            return True
        is_counted = self._gaps_by_epoch is not None or any(self._slopes)
        if is_counted or len(self._evidence.redraws) or not (np.diff(bars) > 0).all():
            return False
        # Entries that each have a bar of their own were not held back for long.
        is_mixed = (steps < bars).any() and (steps > bars).any()
        return bool(is_mixed or (bars[:-1] >= steps[1:]).any())

    # Proofs

    def _by_exact_steps(self, grids: Grids) -> Grids:
        """Keep the grids that give each entry with a known step that step."""
        for row in _sample(np.flatnonzero(self._exact)):
            grids = grids.within(row, self._bars[row], self._bars[row]).pruned()
        return grids

    def _by_redraws(self, grids: Grids) -> Grids:
        """Keep the grids at each of whose steps the bar was drawn again."""
        evidence, redraws = self._evidence, self._evidence.redraws
        if not len(redraws):
            return grids
        passed = max(redraws[-1], evidence.position - 1)
        for step in (evidence.first_position, *_sample(redraws)):
            following = (step // grids.spacings + 1) * grids.spacings
            nearest = redraws[np.minimum(np.searchsorted(redraws, following), len(redraws) - 1)]
            grids = grids.where((following > passed) | (nearest == following))
        return grids

    def _by_count(self, grids: Grids) -> Grids:
        """Keep the grids that put the n-th step with entries at the n-th redraw of the bar."""
        redraws = self._evidence.redraws
        if not (len(redraws) and self._evidence.has_head):
            return grids
        for row in (0, self._last):
            entries = int(self._rows[row]) + 1
            epochs = self._all_epochs.values[:entries]
            steps = max(
                row + 1, len(np.unique(epochs[epochs >= 0])) - self._evidence.has_redraw_at_0
            )
            counted = grids.within(row, redraws[min(steps, len(redraws)) - 1], math.inf)
            latest = redraws[entries - 1] if entries <= len(redraws) else math.inf
            # Other code can make the bar give way too.
            grids = counted.within(row, 0, latest) or counted
        return grids

    def _by_bars_around(self, grids: Grids) -> Grids:
        """Keep the grids that put each burst of flushed entries between the bars around it."""
        if len(self._evidence.redraws):  # A collector can shift the streams against each other.
            return grids
        ends = self._ends_of_bursts()
        for index in _sample(np.arange(len(ends) - 1)):
            row, following = ends[index], self._bars[ends[index + 1]]
            latest = np.maximum(following, self._bars[row] + grids.spacings)
            grids = grids.within(row, 0, latest)
            grids = grids.within(ends[index + 1], self._bars[row] - 2 * grids.spacings, math.inf)
        return grids

    def _by_bounds(self, grids: Grids) -> Grids:
        """Keep the grids on which each entry lies between the bars before and after it."""
        bounds = self._evidence.bounds
        if bounds is None or not bounds.latest.any():
            return grids
        # The bar before a lone evaluation may be its own.
        earliest = np.where(self._evidence.trained, bounds.earliest, 0)
        return self._between(grids, earliest, bounds.latest * (1 + _BAR_LAG_SHARE) + 1)

    def _with_even_epochs(self, grids: Grids) -> Grids:
        """Keep the grids on which no epoch is off a straight line by more than one step.

        Gradient accumulation can move an epoch by that much.
        """
        (epochs, errors), offsets = self._epochs.part(slice(1, None)), grids.offsets[1:]
        if len(epochs) < _LEAST_FOR_A_GRID:
            return grids
        unit = (epochs[-1] - epochs[0]) / (offsets[-1] - offsets[0])
        off_the_line = np.abs(epochs - epochs[0] - unit * (offsets - offsets[0])).max()
        excess = off_the_line - 2 * errors.max()
        return grids.where(grids.spacings * excess <= unit) if excess > 0 else grids

    def _by_epochs(self, grids: Grids) -> Grids:
        """Keep the grids on which the steps are in proportion to the epochs."""
        row = 1 if self._last > 1 else 0  # The first may be step 1.
        first, last = self._epoch(row), self._epoch(self._last)
        if row == self._last or not last.high > first.low:
            return grids
        distance = (grids.offsets[-1] - grids.offsets[row]) * grids.spacings
        least = first.low / (last.high - first.low)
        most = first.high / (last.low - first.high) if last.low > first.high else math.inf
        return grids.within(row, (distance - 1) * least - 1, (distance + 1) * most)

    def _by_exact_bars(self, grids: Grids) -> Grids:
        """Keep the grid of the bars, if each entry has a bar of its own and those are evenly
        spaced.
        """
        steps, offsets = self._bars[1:], grids.offsets[1:]
        # After a flush, an entry shares its bar with those that were held back with it.
        is_first_beside_it = np.diff(self._evidence.bars, prepend=0)[self._rows] > 0
        if self._last < _LEAST_EXACT_BARS or not is_first_beside_it.all():
            return grids
        spacing = (steps[-1] - steps[0]) / (offsets[-1] - offsets[0])
        if (steps != steps[0] + spacing * (offsets - offsets[0])).any():
            return grids
        return grids.where(grids.spacings == spacing).within(1, steps[0], steps[0])

    def _by_last_bar(self, grids: Grids) -> Grids:
        """Keep the grids on which the summary's epoch is that of the bar's last step."""
        evidence = self._evidence
        if not evidence.position:
            return grids
        may_lag = not len(evidence.redraws)
        return self._ending_at(
            grids, Interval(evidence.position, (may_lag and evidence.total) or evidence.position)
        )

    def _by_quiet(self, grids: Grids) -> Grids:
        """Keep the grids on which the next entry is not overdue."""
        bounds = self._evidence.bounds
        if bounds is None:
            return grids
        return grids.within(self._last, bounds.quiet_until - grids.spacings, math.inf)

    def _by_logging_steps(self, grids: Grids) -> Grids:
        """Keep the grids whose spacing is the stated `logging_steps`, unless logs come by epoch."""
        epochs = self._epochs.values
        is_by_epoch = epochs[0] > 0.5 and (np.abs(epochs - epochs.round()) < _EPOCH_END_ERROR).all()
        spacing = self._evidence.stated.logging_steps
        if is_by_epoch or not self._evidence.trained.any():
            return grids
        if 0 < spacing < 1:  # A share of the run.
            spacing = math.ceil(spacing * (self._evidence.total or 0))
        return grids.where(grids.spacings == spacing)

    # Hints

    def _by_strict_bounds(self, grids: Grids) -> Grids:
        """Keep the grids on which the bars around each entry do not lag."""
        bounds = self._evidence.bounds
        return self._between(grids, bounds.earliest, bounds.latest) if bounds else grids

    def _by_steps_per_epoch(self, grids: Grids) -> Grids:
        """Keep the grids that fit the stated number of steps in an epoch."""
        steps = self._evidence.stated.steps_per_epoch
        return self._with_epochs_of(grids, Interval(steps, steps)) if steps else grids

    def _by_number_of_epochs(self, grids: Grids) -> Grids:
        """Keep the grids on which the stated number of epochs ends at the bar's total."""
        stated, total = self._evidence.stated, self._evidence.total
        epochs = stated.epochs or stated.whole_epochs
        if not (total and epochs) or stated.max_steps:
            return grids
        # Older Trainers leave an epoch's last few batches out of the total.
        steps = total / epochs
        exact = self._with_epochs_of(grids, Interval(steps, steps))
        return exact or self._with_epochs_of(grids, Interval(steps - 1, steps + 1))

    def _by_first_step(self, grids: Grids) -> Grids:
        """Keep the grids on which the first entry is step 1, as with `logging_first_step`."""
        epoch = self._epoch(0)
        if grids.highest[-1] or not epoch.low > 0:
            return grids
        return self._with_epochs_of(grids, Interval(1 / epoch.high, 1 / epoch.low))

    def _by_speed(self, grids: Grids) -> Grids:
        """Keep the grids that end at the step which the summary's runtime and speed imply."""
        steps = summary_steps(self._history)
        return self._ending_at(grids, steps) if steps else grids

    def _by_decay(self, grids: Grids) -> Grids:
        """Keep the grids on which a straight decay of the rate reaches 0 at the last step."""
        slope, stated = self._slopes[1], self._evidence.total or self._evidence.stated.max_steps
        total = Interval(stated, stated) if stated else summary_steps(self._history)
        if slope is None or total is None:
            return grids
        left = self._in_spacings(slope.last, slope)
        low, high = total.low - left.high * grids.spacings, total.high - left.low * grids.spacings
        exact = grids.within(slope.last, low, high + 1)
        return exact or grids.within(slope.last, low, high + 1 + _SKIPPED_SHARE * total.high)

    def _by_warmup(self, grids: Grids) -> Grids:
        """Keep the grids on which a straight warm-up begins at step 0.

        Since Transformers 4.51 an entry has the rate of the step before, so that is tried too.
        """
        slope = self._slopes[0]
        if slope is None:
            return grids
        return self._rising(grids, slope, lag=0) or self._rising(grids, slope, lag=1)

    def _rising(self, grids: Grids, slope: Slope, *, lag: int) -> Grids:
        """Keep the grids on which the warm-up begins at the step `lag`."""
        for row in (0, slope.first):
            risen = self._in_spacings(row, slope)
            spacings = grids.spacings
            grids = grids.within(row, risen.low * spacings + lag, risen.high * spacings + lag)
        return grids

    def _by_last_entry(self, grids: Grids) -> Grids:
        """Keep the grids whose last entry is near the bar's end, once training has summed up."""
        position = self._evidence.position
        if not (position and self._history.summaries.any()):
            return grids
        return grids.within(self._last, position - grids.spacings + 1, position + grids.spacings)

    def _by_flushes(self, grids: Grids) -> Grids:
        """Keep the grids on which the last entry of each flush is within a spacing of its bar.

        A flush writes all entries so far, or all but the one that has filled the buffer.
        """
        for row in _sample(self._ends_of_bursts()):
            bar, spacings = self._bars[row], grids.spacings
            ahead = 0 if len(self._evidence.redraws) else spacings
            grids = grids.within(row, bar - spacings, bar + ahead)
        return grids

    def _by_lagging_bars(self, grids: Grids) -> Grids:
        """Keep the grids on which each entry is at its bar, or less than half a spacing ahead."""
        for row in _sample(self._ends_of_bursts()):
            grids = grids.within(row, self._bars[row], self._bars[row] + grids.spacings // 2)
        return grids

    def _by_saves(self, grids: Grids) -> Grids:
        """Keep the grids on which each save follows the entry before it within a spacing."""
        saves = self._evidence.saves
        for index in _sample(np.arange(len(saves))):
            step, entries = saves[index]
            if (row := int(np.searchsorted(self._rows, entries)) - 1) >= 0:
                grids = grids.within(row, step - grids.spacings + 1, step)
        return grids

    def _between(self, grids: Grids, earliest: Ints, latest: Ints | Floats) -> Grids:
        """Keep the grids on which the entries lie between two steps, given for each entry."""
        earliest, latest = earliest[self._rows], latest[self._rows]
        if not self._last:  # Else any spacing would fit, with the entry as `logging_first_step`.
            grids = grids.where(grids.spacings <= latest[0])
        # Each copy of a pane bounds its first new entry best from below, and its last from above.
        firsts = np.flatnonzero(np.diff(earliest, prepend=0) > 0)
        lasts = np.flatnonzero(np.diff(latest, append=math.inf) > 0)
        for row in {*_sample(firsts), *_sample(lasts)}:
            grids = grids.within(row, earliest[row], latest[row]).pruned()
        return grids

    def _ending_at(self, grids: Grids, steps: Interval) -> Grids:
        """Keep the grids on which the summary's epoch is that of one of these steps."""
        for row in np.flatnonzero(self._history.summaries)[:1]:
            epoch, error = self._all_epochs.values[row], self._all_epochs.errors[row]
            if epoch > error:
                per_epoch = Interval(
                    steps.low / (epoch + error), (steps.high + 1) / (epoch - error)
                )
                return self._with_epochs_of(grids, per_epoch)
        return grids

    def _with_epochs_of(self, grids: Grids, steps: Interval) -> Grids:
        """Keep the grids on which an epoch has so many steps."""
        for row in (0, self._last):
            epoch = self._epoch(row)
            if epoch.high >= 0:
                grids = grids.within(row, epoch.low * steps.low - 1, epoch.high * steps.high)
        return grids

    def _ends_of_bursts(self) -> Ints:
        """Return the entries that are the last beside their bar."""
        is_last = np.append(np.diff(self._bars) > 0, [True])
        return np.flatnonzero(is_last & (self._bars != NO_BAR))

    def _epoch(self, row: int) -> Interval:
        """Return what an entry's epoch can have been before it was rounded."""
        epoch, error = self._epochs.values[row], self._epochs.errors[row]
        return Interval(max(epoch - error, 0), epoch + error)

    def _in_spacings(self, row: int, slope: Slope) -> Interval:
        """Return an entry's learning rate in units of what the schedule moves in one spacing."""
        rate, error = self._rates.values[row], self._rates.errors[row]
        unit = Interval(slope.unit - slope.unit_error, slope.unit + slope.unit_error)
        return Interval((rate - error) / unit.high, (rate + error) / unit.low)


def _narrowed(grids: Grids, measures: Iterable[Callable[[Grids], Grids]]) -> Grids:
    """Return the grids that fit each measure in turn. One that no grid fits is passed over."""
    for measure in measures:
        if not grids.is_one and (left := measure(grids)):
            grids = left.pruned()
    return grids


def _sample(items: Ints) -> list[int]:
    """Return the first item, the last and a few between."""
    if len(items) > _SAMPLED_ENTRIES:
        items = items[np.linspace(0, len(items) - 1, _SAMPLED_ENTRIES).astype(np.int64)]
    return [int(item) for item in items]
