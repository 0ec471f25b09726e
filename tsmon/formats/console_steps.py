"""A console dict has no step. These work it out from the progress bar, or else from the epoch."""

from typing import NamedTuple

import numpy as np

from tsmon.formats.entries import MAX_STEP
from tsmon.model.history import Floats, History, Ints, Mask

NO_BAR = -1
# With fewer entries, their spacing could be chance.
_LEAST_FOR_A_GRID = 3


class Clues(NamedTuple):
    """What a log showed beside its entries."""

    trained: Mask
    """Which entries are training entries."""
    bars: Ints
    """For each entry its own step, that of the bar next to it, or NO_BAR."""
    sure: Mask
    """Whether that is its own step or a bar redrawn right after it. A bar before it can lag."""
    redraws: Ints
    """The steps at which the bar made way for a line, wherever that line was then flushed."""
    steps_per_epoch: float | None


def with_steps(history: History, clues: Clues) -> History:
    steps = _from_bars(clues)
    if steps is None:
        steps = _from_redraws(clues)
    if steps is None:
        steps = _from_epochs(history.epochs[clues.trained], clues.steps_per_epoch)
        return history.with_steps(place_others(history, clues.trained, steps), guessed=True)

    placed = place_others(history, clues.trained, steps)
    # An evaluation flushes the output, so the bar before it is current.
    has_own_bar = ~clues.trained & (clues.bars != NO_BAR)
    if len(steps):
        has_own_bar &= np.abs(clues.bars - placed) <= _spacing(steps)
    has_own_bar &= clues.sure | ~_same_epoch_as_before(history.epochs)
    placed = np.maximum.accumulate(np.where(has_own_bar, clues.bars, placed))
    return history.with_steps(placed, guessed=False)


def place_others(history: History, trained: Mask, steps: Ints) -> Ints:
    """The steps of all entries, given those of the training entries. The others go by epoch."""
    if not len(steps):
        return np.arange(history.size, dtype=np.int64)
    latest = np.cumsum(trained) - 1  # For each entry, the last training entry up to it.
    placed = np.where(latest >= 0, steps[latest], 0)
    epochs = history.epochs[trained]
    if epochs[-1] > 0:
        epochs_ahead = history.epochs - np.where(latest >= 0, epochs[latest], 0)
        steps_ahead = np.rint(np.nan_to_num(epochs_ahead * steps[-1] / epochs[-1]))
        # A rounded epoch must not carry an entry past the next training entry.
        gap_to_next = np.append(np.diff(steps, prepend=0), _spacing(steps))[latest + 1]
        steps_ahead = np.clip(steps_ahead, 0, np.maximum(gap_to_next - 1, 0))
        placed = placed + np.where(trained, 0, steps_ahead).astype(np.int64)
    return np.maximum.accumulate(placed)


def _from_bars(clues: Clues) -> Ints | None:
    bars, sure = clues.bars[clues.trained], clues.sure[clues.trained]
    if (clues.bars == NO_BAR).all() or (bars == NO_BAR).any():
        return None
    if (np.diff(bars) <= 0).any():  # Buffered entries come in bursts, which meet the same bar.
        return None
    if sure.all() or len(bars) < _LEAST_FOR_A_GRID:
        return bars
    return _on_grid(bars, sure)


def _on_grid(bars: Ints, sure: Mask) -> Ints:
    """Bars that lag their entries by a little, moved up to the multiples of `logging_steps`."""
    spacing = _spacing(bars)
    grid = (bars + spacing - 1) // spacing * spacing
    is_even = (np.diff(grid) == spacing).all()
    is_near = (grid - bars <= spacing // 2).all()
    return grid if is_even and is_near and (grid == bars)[sure].all() else bars


def _from_redraws(clues: Clues) -> Ints | None:
    count, redraws = int(clues.trained.sum()), clues.redraws
    if len(redraws) >= count > 0:
        return redraws[:count]
    if len(redraws) == count - 1 > 1:  # The last redraw is still to come.
        return np.append(redraws, 2 * redraws[-1] - redraws[-2])
    return None


def _from_epochs(epochs: Floats, steps_per_epoch: float | None) -> Ints:
    """Evenly spaced steps that fit the epochs; with nothing to go by, the entries are numbered."""
    order = np.arange(len(epochs), dtype=np.int64)
    if not steps_per_epoch or not len(epochs):
        return order + 1
    last = epochs[-1] * steps_per_epoch
    if not 0 < last < MAX_STEP:
        return order + 1
    first = float(np.clip(np.nan_to_num(epochs[0]), 0, epochs[-1])) * steps_per_epoch
    gap = (last - first) / (len(epochs) - 1) if len(epochs) > 1 else last
    spacing = max(1, round(gap))
    return np.maximum(1, (order + round(first / spacing)) * spacing)


def _same_epoch_as_before(epochs: Floats) -> Mask:
    return np.append([False], epochs[1:] == epochs[:-1])[: len(epochs)]


def _spacing(steps: Ints) -> int:
    """The usual distance between some steps. A lone one is that far from the start."""
    if len(steps) == 1:
        return int(steps[0])
    return max(1, round(float(steps[-1] - steps[0]) / (len(steps) - 1)))
