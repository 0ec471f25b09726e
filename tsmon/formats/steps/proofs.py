"""Narrows the grids of steps by what holds for every log that the Trainer prints."""

import math

import numpy as np

from tsmon.formats.steps.evidence import Interval
from tsmon.formats.steps.grids import Grids
from tsmon.formats.steps.spaced import SpacedEntries, sample

# With fewer entries, their spacing could be chance.
_LEAST_FOR_A_GRID = 3
# A bar that is drawn at every few steps can keep to a grid of its own for a while.
_LEAST_EXACT_BARS = 8
# How far from a whole number the epoch can be at an epoch's end, under gradient accumulation.
_EPOCH_END_ERROR = 0.02
# A bar is drawn ten times a second at most, so it can be behind an entry by this share.
_BAR_LAG_SHARE = 0.02


def by_exact_steps(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids that give each entry with a known step that step."""
    for row in sample(np.flatnonzero(spaced.exact)):
        grids = grids.within(row, spaced.bars[row], spaced.bars[row]).pruned()
    return grids


def by_redraws(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids at each of whose steps the bar was drawn again."""
    evidence, redraws = spaced.evidence, spaced.evidence.redraws
    if not len(redraws):
        return grids
    passed = max(redraws[-1], evidence.position - 1)
    for step in (evidence.first_position, *sample(redraws)):
        following = (step // grids.spacings + 1) * grids.spacings
        nearest = redraws[np.minimum(np.searchsorted(redraws, following), len(redraws) - 1)]
        grids = grids.where((following > passed) | (nearest == following))
    return grids


def by_count(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids that put the n-th step with entries at the n-th redraw of the bar."""
    redraws = spaced.evidence.redraws
    if not (len(redraws) and spaced.evidence.has_head):
        return grids
    for row in (0, spaced.last):
        entries = int(spaced.rows[row]) + 1
        epochs = spaced.all_epochs.values[:entries]
        steps = max(row + 1, len(np.unique(epochs[epochs >= 0])) - spaced.evidence.has_redraw_at_0)
        counted = grids.within(row, redraws[min(steps, len(redraws)) - 1], math.inf)
        latest = redraws[entries - 1] if entries <= len(redraws) else math.inf
        # Other code can make the bar give way too, but no entry comes after the last redraw.
        grids = counted.within(row, 0, latest) or counted.within(row, 0, redraws[-1])
    return grids


def by_bars_around(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids that put each burst of flushed entries between the bars around it."""
    if len(spaced.evidence.redraws):  # A collector can shift the streams against each other.
        return grids
    ends = spaced.ends_of_bursts()
    for index in sample(np.arange(len(ends) - 1)):
        row, following = ends[index], spaced.bars[ends[index + 1]]
        latest = np.maximum(following, spaced.bars[row] + grids.spacings)
        grids = grids.within(row, 0, latest)
        grids = grids.within(ends[index + 1], spaced.bars[row] - 2 * grids.spacings, math.inf)
    return grids


def by_bounds(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which each entry lies between the bars before and after it."""
    bounds = spaced.evidence.bounds
    if bounds is None or not bounds.latest.any():
        return grids
    # The bar before a lone evaluation may be its own.
    earliest = np.where(spaced.evidence.trained, bounds.earliest, 0)
    return spaced.between(grids, earliest, bounds.latest * (1 + _BAR_LAG_SHARE) + 1)


def with_even_epochs(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which no epoch is off a straight line by more than one step.

    Gradient accumulation can move an epoch by that much.
    """
    (epochs, errors), offsets = spaced.epochs.part(slice(1, None)), grids.offsets[1:]
    if len(epochs) < _LEAST_FOR_A_GRID:
        return grids
    unit = (epochs[-1] - epochs[0]) / (offsets[-1] - offsets[0])
    off_the_line = np.abs(epochs - epochs[0] - unit * (offsets - offsets[0])).max()
    excess = off_the_line - 2 * errors.max()
    return grids.where(grids.spacings * excess <= unit) if excess > 0 else grids


def by_epochs(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which the steps are in proportion to the epochs."""
    row = 1 if spaced.last > 1 else 0  # The first may be step 1.
    first, last = spaced.epoch(row), spaced.epoch(spaced.last)
    if row == spaced.last or not last.high > first.low:
        return grids
    distance = (grids.offsets[-1] - grids.offsets[row]) * grids.spacings
    least = first.low / (last.high - first.low)
    most = first.high / (last.low - first.high) if last.low > first.high else math.inf
    return grids.within(row, (distance - 1) * least - 1, (distance + 1) * most)


def by_exact_bars(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grid of the bars, if each entry has a bar of its own and those are evenly
    spaced.
    """
    steps, offsets = spaced.bars[1:], grids.offsets[1:]
    # After a flush, an entry shares its bar with those that were held back with it.
    is_first_beside_it = np.diff(spaced.evidence.bars, prepend=0)[spaced.rows] > 0
    if spaced.last < _LEAST_EXACT_BARS or not is_first_beside_it.all():
        return grids
    spacing = (steps[-1] - steps[0]) / (offsets[-1] - offsets[0])
    if (steps != steps[0] + spacing * (offsets - offsets[0])).any():
        return grids
    return grids.where(grids.spacings == spacing).within(1, steps[0], steps[0])


def by_last_bar(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which the summary's epoch is that of the bar's last step."""
    evidence = spaced.evidence
    if not evidence.position:
        return grids
    may_lag = not len(evidence.redraws)
    return spaced.ending_at(
        grids, Interval(evidence.position, (may_lag and evidence.total) or evidence.position)
    )


def by_quiet(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids on which the next entry is not overdue."""
    bounds = spaced.evidence.bounds
    if bounds is None:
        return grids
    return grids.within(spaced.last, bounds.quiet_until - grids.spacings, math.inf)


def by_logging_steps(spaced: SpacedEntries, grids: Grids) -> Grids:
    """Keep the grids whose spacing is the stated `logging_steps`, unless logs come by epoch."""
    epochs = spaced.epochs.values
    is_by_epoch = epochs[0] > 0.5 and (np.abs(epochs - epochs.round()) < _EPOCH_END_ERROR).all()
    spacing = spaced.evidence.stated.logging_steps
    if is_by_epoch or not spaced.evidence.trained.any():
        return grids
    if 0 < spacing < 1:  # A share of the run.
        spacing = math.ceil(spacing * (spaced.evidence.total or 0))
    return grids.where(grids.spacings == spacing)
