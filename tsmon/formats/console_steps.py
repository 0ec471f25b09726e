"""A console dict has no step. These work it out from the progress bar, or failing that from the epoch."""

from typing import NamedTuple

import numpy as np

from tsmon.formats.entries import MAX_STEP
from tsmon.model.history import Floats, History, Ints, Mask, Source


class Evidence(NamedTuple):
    """What a log showed beside its entries."""

    trained: Mask
    """Which entries are training entries."""
    bars: Ints
    """For each entry its own step or the bar next to it, or -1."""
    sure: Mask
    """Whether that is the entry's own step or a bar redrawn right after it. A bar before it can lag."""
    redraws: Ints
    """The steps at which the bar made way for a line, whenever and wherever that line was then flushed."""
    steps_per_epoch: float | None


def with_steps(history: History, evidence: Evidence) -> History:
    trained = evidence.trained
    count = int(trained.sum())
    bars, redraws = evidence.bars[trained], evidence.redraws
    # Buffered output comes in bursts, so several entries meet the same bar.
    if (bars >= 0).all() and (np.diff(bars) > 0).all() and (evidence.bars >= 0).any():
        steps = (
            bars
            if evidence.sure[trained].all() or count < 3
            else _on_grid(bars, evidence.sure[trained])
        )
    elif len(redraws) >= count > 0:
        steps = redraws[:count]
    elif len(redraws) == count - 1 > 1:  # The last redraw is still to come.
        steps = np.append(redraws, 2 * redraws[-1] - redraws[-2])
    else:
        steps = _from_epochs(history.epochs[trained], evidence.steps_per_epoch)
        return history.with_steps(place_others(history, trained, steps), Source.INFERRED)
    placed = place_others(history, trained, steps)
    # An evaluation flushes the output, so the bar before it is current.
    own_bar = (
        ~trained
        & (evidence.bars >= 0)
        & ((np.abs(evidence.bars - placed) <= _spacing(steps)) | (count == 0))
    )
    own_bar &= evidence.sure | ~_same_epoch_as_before(history.epochs)
    return history.with_steps(
        np.maximum.accumulate(np.where(own_bar, evidence.bars, placed)), Source.CONSOLE
    )


def place_others(history: History, trained: Mask, steps: Ints) -> Ints:
    """The steps of all entries, given those of the training entries: an evaluation is placed by its epoch."""
    if not len(steps):
        return np.arange(history.size, dtype=np.int64)
    latest = np.cumsum(trained) - 1
    placed = np.where(latest >= 0, steps[latest], 0)
    epochs = history.epochs[trained]
    if epochs[-1] > 0:
        ahead = np.nan_to_num(
            (history.epochs - np.where(latest >= 0, epochs[latest], 0)) * steps[-1] / epochs[-1]
        )
        room = np.append(np.diff(steps, prepend=0), _spacing(steps))[latest + 1]
        placed = placed + np.where(
            trained, 0, np.clip(np.rint(ahead), 0, np.maximum(room - 1, 0))
        ).astype(np.int64)
    return np.maximum.accumulate(placed)


def _same_epoch_as_before(epochs: Floats) -> Mask:
    return np.append(False, epochs[1:] == epochs[:-1])[: len(epochs)]


def _spacing(steps: Ints) -> int:
    return (
        max(1, round(float(steps[-1] - steps[0]) / (len(steps) - 1)))
        if len(steps) > 1
        else int(steps.sum())
    )


def _on_grid(bars: Ints, sure: Mask) -> Ints:
    """Bars that lag their entries by a little, moved up to the multiples of `logging_steps`."""
    spacing = _spacing(bars)
    grid = -(-bars // spacing) * spacing
    fits = (
        (np.diff(grid) == spacing).all()
        and (grid - bars <= spacing // 2).all()
        and (grid == bars)[sure].all()
    )
    return grid if fits else bars


def _from_epochs(epochs: Floats, steps_per_epoch: float | None) -> Ints:
    """Evenly spaced steps that fit the epochs; with nothing to go by, the entries are numbered."""
    order = np.arange(len(epochs), dtype=np.int64)
    if not steps_per_epoch or not len(epochs) or not 0 < epochs[-1] * steps_per_epoch < MAX_STEP:
        return order + 1
    first, last = (
        float(np.clip(np.nan_to_num(epochs[0]), 0, epochs[-1])) * steps_per_epoch,
        epochs[-1] * steps_per_epoch,
    )
    spacing = max(1, round((last - first) / (len(epochs) - 1) if len(epochs) > 1 else last))
    return np.maximum(1, (order + round(first / spacing)) * spacing)
