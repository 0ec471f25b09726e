"""Works out the steps of console entries, which have none, for log files and panes alike."""

import numpy as np

from tsmon.formats.entries import MAX_STEP
from tsmon.formats.steps.evals import EntrySteps, place_between, usual_spacing
from tsmon.formats.steps.evidence import NO_BAR, BarBounds, StatedArguments, StepEvidence
from tsmon.formats.steps.rounding import Rounded, gaps_by_epoch, rounded_epochs
from tsmon.formats.steps.solver import FittedSteps, fit
from tsmon.model.history import Floats, History, Ints, Mask, highest_so_far

# An entry this much less than a spacing after the one before is that of the last step.
_SHORT_GAP = 0.9
# A dataset with no length counts its epochs in shares of the run, and jumps to the next whole
# number when it runs out. Lost lines seldom make so large a gap just there.
_JUMP_GAPS = 3
_OPENING_MOVES = 9
_COARSEST_EPOCH = 0.01


@np.errstate(all="ignore")  # An epoch may be any float.
def infer_steps(history: History, evidence: StepEvidence) -> History:
    """Return the entries with their steps. A step that the evidence does not fix is `guessed`."""
    if evidence.exact.all() and _rise(evidence.bars[evidence.trained]):
        return history.with_steps(highest_so_far(evidence.bars), guessed=False)
    epochs = _rounded(history.epochs, evidence.trained)
    regular = _regular(history, epochs, evidence)
    steps, guessed = np.zeros(history.size, np.int64), np.ones(history.size, np.bool_)
    if regular.any():
        placed = _place_regular(history, np.flatnonzero(regular), epochs, evidence)
        steps = place_others(history, regular, placed.steps)
        guessed[regular] = placed.guessed
    steps, guessed = place_between(history, regular, epochs, evidence, EntrySteps(steps, guessed))
    guessed &= ~(evidence.exact & (steps == evidence.bars))
    return history.with_steps(steps, guessed=guessed)


def evidence_of_bounds(
    history: History, bounds: BarBounds, total: int | None, logging_steps: int | None
) -> StepEvidence:
    """Return the evidence for entries whose bar is drawn apart from them, as in a pane."""
    # The bar stays where training ended.
    is_at_bar = history.summaries & (bounds.latest > 0)
    return StepEvidence(
        history.training_entries,
        bars=np.where(is_at_bar, bounds.latest, NO_BAR),
        exact=is_at_bar,
        position=max(bounds.quiet_until, int(bounds.latest.max(initial=0))),
        total=total,
        stated=StatedArguments(logging_steps=logging_steps or 0),
        bounds=bounds,
    )


def placed_by_bar(
    history: History, step: int, logging_steps: int | None, *, is_prompt: bool
) -> History:
    """Return the entries with their steps, if all were printed when a bar stood at `step`.

    `is_prompt` says that no further entry is held back in a buffer.
    """
    latest = np.full(history.size, step)
    bounds = BarBounds(np.zeros_like(latest), latest, quiet_until=step if is_prompt else 0)
    return infer_steps(history, evidence_of_bounds(history, bounds, None, logging_steps))


def place_others(history: History, trained: Mask, steps: Ints) -> Ints:
    """Return the steps of all entries, given those of the training entries.

    The other entries are placed by their epochs.
    """
    if not len(steps):
        return np.arange(history.size, dtype=np.int64)
    latest = np.cumsum(trained) - 1  # For each entry, the last training entry up to it.
    placed = np.where(latest >= 0, steps[latest], 0)
    epochs = history.epochs[trained]
    if per_epoch := _steps_per_epoch(steps, epochs):
        epochs_ahead = history.epochs - np.where(latest >= 0, epochs[latest], 0)
        ahead = np.where(epochs_ahead > 0, history.epochs * per_epoch - placed, 0)
        # A rounded epoch must not carry an entry past the next training entry.
        room = np.append(np.diff(steps, prepend=0), usual_spacing(steps))[latest + 1] - 1
        has_lost_entries = (epochs_ahead - _COARSEST_EPOCH) * per_epoch > room + 1
        room = np.where(has_lost_entries & (latest == len(steps) - 1), MAX_STEP, room)
        ahead = np.clip(np.rint(ahead), 0, np.maximum(room, 0))
        placed = placed + np.where(trained, 0, ahead).astype(np.int64)
    return np.maximum.accumulate(placed)


def _rounded(epochs: Floats, trained: Mask) -> Rounded:
    """Return the epochs with their rounding errors, or NaN if they jump ahead of the steps."""
    rounded = rounded_epochs(epochs)
    values, errors = rounded.part(np.flatnonzero(trained))
    moves = np.diff(values)
    if not len(moves):
        return rounded
    usual = np.sort(moves[:_OPENING_MOVES])[(len(moves[:_OPENING_MOVES]) - 1) // 2] + 2 * errors[1:]
    is_just_past_whole = (values[1:] >= 1) & (values[1:] % 1 <= usual)
    has_jump = (is_just_past_whole & (moves > _JUMP_GAPS * usual)).any()
    return rounded._replace(values=np.full(len(epochs), np.nan)) if has_jump else rounded


def _regular(history: History, epochs: Rounded, evidence: StepEvidence) -> Mask:
    """Return which entries come at an even spacing: those of training, or else the evaluations."""
    regular = evidence.trained.copy()
    if not regular.any():
        regular = (np.diff(history.epochs, prepend=0) > 0) & (np.cumsum(history.summaries) == 0)
    rows = np.flatnonzero(regular)
    gaps = gaps_by_epoch(epochs.part(rows))
    if gaps is not None and len(gaps) > 1 and gaps[-1] < _SHORT_GAP:
        last_move = epochs.values[rows[-1]] - epochs.values[rows[-2]]
        rounding = 2 * epochs.errors[rows[-1]]
        regular[rows[-1]] = gaps[-1] * (1 + rounding / last_move) >= _SHORT_GAP
    return regular


def _place_regular(
    history: History, rows: Ints, epochs: Rounded, evidence: StepEvidence
) -> FittedSteps:
    """Return the steps of the evenly spaced entries, by the surest method that applies."""
    bars = evidence.bars[rows]
    if evidence.exact[rows].all() and _rise(bars):
        return FittedSteps(bars, guessed=False)
    return (
        fit(history, rows, epochs, evidence)
        or _by_redraws(history, rows, epochs, evidence)
        or FittedSteps(_estimated(rows, epochs, evidence), guessed=True)
    )


def _by_redraws(
    history: History, rows: Ints, epochs: Rounded, evidence: StepEvidence
) -> FittedSteps | None:
    """Return the steps at which the bar was drawn again, if those fit the entries' epochs.

    The bar makes way once for each step that has entries, in their order.
    """
    has_new_step = evidence.trained | (np.diff(history.epochs, prepend=0) > 0)
    counts = np.cumsum(has_new_step)[rows]
    if not evidence.has_head or counts[-1] > len(evidence.redraws):
        return None
    steps = evidence.redraws[counts - 1]
    values, errors = epochs.part(rows)
    per_epoch = _steps_per_epoch(steps, values)
    if per_epoch and (np.abs(values * per_epoch - steps) > 2 * errors * per_epoch + 1).any():
        return None
    return FittedSteps(steps, guessed=not per_epoch)


def _estimated(rows: Ints, epochs: Rounded, evidence: StepEvidence) -> Ints:
    """Return rough steps for entries on no grid: from the bars beside them, else their epochs."""
    order = np.arange(len(rows))
    bars, values = evidence.bars[rows], epochs.values[rows]
    anchors = np.flatnonzero(np.append(np.diff(bars) > 0, [True]) & (bars > 0))
    stated = evidence.stated
    per_epoch = stated.steps_per_epoch or stated.total / (stated.whole_epochs or np.inf)
    if len(anchors):
        places, steps = np.append(-1, anchors), np.append(0, bars[anchors])
        estimates = np.interp(order, places, steps)
    elif evidence.position and values[-1] > 0:
        estimates = values / values[-1] * evidence.position
    else:
        estimates = values * per_epoch
    estimates = np.clip(np.rint(np.nan_to_num(estimates)), 1, MAX_STEP).astype(np.int64)
    return np.maximum.accumulate(estimates - order) + order  # Each has a step of its own.


def _steps_per_epoch(steps: Ints, epochs: Floats) -> float:
    """Return the steps in an epoch, or 0 if unknown. Least squares averages the rounding out."""
    squares = float((epochs * epochs).sum())
    ratio = float((steps * epochs).sum()) / squares if squares else 0.0
    return ratio if 0 < ratio < MAX_STEP else 0.0


def _rise(steps: Ints) -> bool:
    """Return whether each step is higher than the one before."""
    return bool((steps[1:] > steps[:-1]).all())
