"""The steps of entries that have only an epoch, from where the bar stood around them.

The Trainer logs at the multiples of `logging_steps`. The epochs tell which multiple each entry is,
and the bars narrow down what `logging_steps` can be.
"""

import math
from typing import NamedTuple

import numpy as np

from tsmon.formats.steps.grids import roundest
from tsmon.formats.steps.infer import place_others
from tsmon.model.history import Floats, History, Ints

# A bar is redrawn ten times a second at most, so it can be behind an entry by this share.
_LAG_SHARE = 0.02
_LARGEST_MULTIPLE = 1e9


class Sighting(NamedTuple):
    """Where the bar stood around a history's entries."""

    earliest: Ints
    """For each entry, a step that the bar had reached before it was logged, or 0."""
    latest: Ints
    """For each entry, a step that the bar showed after it was logged."""
    quiet_until: int = 0
    """A step up to which no later entry was logged, or 0 if they may be held back."""
    logging_steps: int | None = None
    """If the job states it."""


class _Steps(NamedTuple):
    steps: Ints
    guessed: bool


def placed_by_bar(
    history: History, step: int, logging_steps: int | None, *, is_prompt: bool
) -> History:
    """For entries that were all printed by the time that a bar stood at a step."""
    latest = np.full(history.size, step)
    return placed(history, Sighting(0 * latest, latest, step if is_prompt else 0, logging_steps))


@np.errstate(all="ignore")  # An epoch may be any float.
def placed(history: History, seen: Sighting) -> History:
    """With steps that fit the bars. Where none do, the training entries are numbered."""
    if not history.size:
        return history
    trained = history.training_entries
    if trained.any():
        own = seen._replace(earliest=seen.earliest[trained], latest=seen.latest[trained])
        epochs = history.epochs[trained]
        # An entry that is logged at the last step or once an epoch need not be on time.
        found = _on_a_grid(epochs, own) or _on_a_grid(epochs, own._replace(quiet_until=0))
        found = found or _Steps(np.arange(1, len(epochs) + 1), guessed=True)
        steps, guessed = place_others(history, trained, found.steps), found.guessed
    else:
        steps, guessed = _by_last_epoch(history, seen), not history.summaries.any()
    # The bar stays where training ended.
    steps = np.maximum.accumulate(np.where(history.summaries, seen.latest, steps))
    return history.with_steps(steps, guessed=guessed)


def _by_last_epoch(history: History, seen: Sighting) -> Ints:
    """For evaluations alone: the last is taken to be where the bar was seen."""
    if not history.epochs[-1] > 0:  # They came before training, and the bar was their own.
        return np.zeros(history.size, np.int64)
    shares = np.nan_to_num(history.epochs / history.epochs[-1], nan=1.0)
    return np.array(np.rint(np.clip(shares, 0, 1) * seen.latest[-1]), np.int64)


def _on_a_grid(epochs: Floats, seen: Sighting) -> _Steps | None:
    """None if the entries lie on no grid that the bars allow."""
    multiples = _multiples(epochs)
    if multiples is None:
        return None
    if not seen.latest.any():  # There is no bar, as with `disable_tqdm`.
        return _Steps(np.maximum(1, multiples * (seen.logging_steps or 1)), guessed=True)
    allowed = _allowed_intervals(multiples, seen)
    if not allowed:
        return None
    if seen.logging_steps and seen.logging_steps in allowed:
        return _Steps(np.maximum(1, multiples * seen.logging_steps), guessed=False)
    return _Steps(np.maximum(1, multiples * roundest(allowed)), guessed=len(allowed) > 1)


def _allowed_intervals(multiples: Ints, seen: Sighting) -> range:
    """The values of `logging_steps` that put each entry between the bars around it."""
    on_grid = multiples > 0  # With `logging_first_step`, step 1 is logged too.
    longest = (seen.latest * (1 + _LAG_SHARE) + 1)[on_grid] / multiples[on_grid]
    shortest = seen.earliest[on_grid] / multiples[on_grid]
    # With a shorter one, the next entry would have come by now.
    shortest_for_quiet = seen.quiet_until / (multiples[-1] + 1)
    first = math.ceil(max(1, shortest.max(), shortest_for_quiet))
    return range(first, math.floor(longest.min()) + 1)


def _multiples(epochs: Floats) -> Ints | None:
    """Which multiple of `logging_steps` each entry is. They are taken to follow each other."""
    if not len(epochs) or not np.isfinite(epochs).all():
        return None
    order = np.arange(len(epochs), dtype=np.int64)
    # The first of several may be step 1, so the spacing is measured from the second.
    first = 1 if len(epochs) > 2 else 0
    if epochs[-1] <= epochs[first]:  # One entry, or epochs that are rounded to nothing.
        return order + 1
    spacing = (epochs[-1] - epochs[first]) / (len(epochs) - 1 - first)
    last = epochs[-1] / spacing
    # The first of them cannot be a multiple below 0.
    if not len(epochs) - 1.5 < last < _LARGEST_MULTIPLE:
        return None
    return order + int(round(last) - order[-1])
