"""Narrows the grids of steps by what holds for most logs. The steps so chosen are guesses."""

import numpy as np

from tsmon.formats.steps.evidence import Interval, summary_steps
from tsmon.formats.steps.grids import Grids
from tsmon.formats.steps.rounding import Slope
from tsmon.formats.steps.spaced import SpacedEntries, sample

# The share of its steps that the fp16 scaler skips, each of which holds the schedule back.
_SKIPPED_SHARE = 0.002


def by_strict_bounds(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which the bars around each entry do not lag."""
    bounds = spaced.evidence.bounds
    return spaced.between(grids, bounds.earliest, bounds.latest) if bounds else grids


def by_steps_per_epoch(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids that fit the stated number of steps in an epoch."""
    steps = spaced.evidence.stated.steps_per_epoch
    return spaced.with_epochs_of(grids, Interval(steps, steps)) if steps else grids


def by_number_of_epochs(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which the stated number of epochs ends at the bar's total."""
    stated, total = spaced.evidence.stated, spaced.evidence.total
    epochs = stated.epochs or stated.whole_epochs
    if not (total and epochs) or stated.max_steps:
        return grids
    # Older Trainers leave an epoch's last few batches out of the total.
    steps = total / epochs
    exact = spaced.with_epochs_of(grids, Interval(steps, steps))
    return exact or spaced.with_epochs_of(grids, Interval(steps - 1, steps + 1))


def by_first_step(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which the first entry is step 1, as with `logging_first_step`."""
    epoch = spaced.epoch(0)
    if grids.highest[-1] or not epoch.low > 0:
        return grids
    return spaced.with_epochs_of(grids, Interval(1 / epoch.high, 1 / epoch.low))


def by_speed(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids that end at the step which the summary's runtime and speed imply."""
    steps = summary_steps(spaced.history)
    return spaced.ending_at(grids, steps) if steps else grids


def by_decay(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which a straight decay of the rate reaches 0 at the last step."""
    slope, stated = spaced.slopes[1], spaced.evidence.total or spaced.evidence.stated.max_steps
    total = Interval(stated, stated) if stated else summary_steps(spaced.history)
    if slope is None or total is None:
        return grids
    left = spaced.in_spacings(slope.last, slope)
    low, high = total.low - left.high * grids.spacings, total.high - left.low * grids.spacings
    exact = grids.within(slope.last, low, high + 1)
    return exact or grids.within(slope.last, low, high + 1 + _SKIPPED_SHARE * total.high)


def by_warmup(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which a straight warm-up begins at step 0.

    Since Transformers 4.51 an entry has the rate of the step before, so that is tried too.
    """
    slope = spaced.slopes[0]
    if slope is None:
        return grids
    return _rising(spaced, grids, slope, lag=0) or _rising(spaced, grids, slope, lag=1)


def _rising(spaced: SpacedEntries, grids: Grids, slope: Slope, *, lag: int) -> Grids:
    """Keep the grids on which the warm-up begins at the step `lag`."""
    for row in (0, slope.first):
        risen = spaced.in_spacings(row, slope)
        spacings = grids.spacings
        grids = grids.within(row, risen.low * spacings + lag, risen.high * spacings + lag)
    return grids


def by_last_entry(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids whose last entry is near the bar's end, once training has summed up."""
    position = spaced.evidence.position
    if not (position and spaced.history.summaries.any()):
        return grids
    return grids.within(spaced.last, position - grids.spacings + 1, position + grids.spacings)


def by_flushes(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which the last entry of each flush is within a spacing of its bar.

    A flush writes all entries so far, or all but the one that has filled the buffer.
    """
    for row in sample(spaced.ends_of_bursts()):
        bar, spacings = spaced.bars[row], grids.spacings
        ahead = 0 if len(spaced.evidence.redraws) else spacings
        grids = grids.within(row, bar - spacings, bar + ahead)
    return grids


def by_position(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which no entry is ahead of the bar's last step."""
    position = spaced.evidence.position
    return grids.within(spaced.last, 0, position) if position else grids


def by_lagging_bars(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which each entry is at its bar, or less than half a spacing ahead."""
    for row in sample(spaced.ends_of_bursts()):
        grids = grids.within(row, spaced.bars[row], spaced.bars[row] + grids.spacings // 2)
    return grids


def by_saves(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which each save follows the entry before it within a spacing."""
    saves = spaced.evidence.saves
    for index in sample(np.arange(len(saves))):
        step, entries = saves[index]
        if (row := int(np.searchsorted(spaced.rows, entries)) - 1) >= 0:
            grids = grids.within(row, step - grids.spacings + 1, step)
    return grids
