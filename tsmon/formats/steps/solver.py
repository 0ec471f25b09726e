"""Fits the entries of a console to a grid of steps, by all the evidence that there is.

A grid is a spacing, such as `logging_steps`, and a first step. The proofs narrow the grids first.
The hints only choose among those that are left, and that choice is a guess.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tsmon.formats.steps import hints, proofs
from tsmon.formats.steps.evidence import StepEvidence
from tsmon.formats.steps.grids import Grids
from tsmon.formats.steps.rounding import Rounded, lie_on_a_line
from tsmon.formats.steps.spaced import SpacedEntries
from tsmon.model.history import History, Ints

_Measure = Callable[[SpacedEntries, Grids], Grids]

# If no grid fits one of these, the entries lie on none.
_STRICT_PROOFS: tuple[_Measure, ...] = (
    *(proofs.by_exact_steps, proofs.by_redraws, proofs.by_count),
    *(proofs.by_bars_around, proofs.by_bounds, proofs.with_even_epochs),
)
_PROOFS_OF_SCALE: tuple[_Measure, ...] = (
    *(proofs.by_exact_bars, proofs.by_last_bar),
    *(proofs.by_quiet, proofs.by_logging_steps),
)
# The most telling first.
_HINTS: tuple[_Measure, ...] = (
    *(hints.by_strict_bounds, hints.by_steps_per_epoch, hints.by_decay, hints.by_last_entry),
    *(hints.by_flushes, hints.by_saves, hints.by_number_of_epochs, hints.by_speed),
    *(hints.by_warmup, hints.by_first_step, hints.by_position, hints.by_lagging_bars),
)


class FittedSteps(NamedTuple):
    steps: Ints
    guessed: bool


def fit(
    history: History, rows: Ints, epochs: Rounded, evidence: StepEvidence
) -> FittedSteps | None:
    """Return the steps of the entries in `rows`, or None if they lie on no grid.

    Where nothing tells the spacing it is taken to be 1, which numbers the entries.
    """
    spaced = SpacedEntries(history, rows, epochs, evidence)
    grids = Grids.up_to(evidence.total or math.inf, spaced.offsets())
    for proof in _STRICT_PROOFS:
        grids = proof(spaced, grids).pruned()
    if not grids:
        return None
    # A resume with another batch size shifts the epochs, so they do not overrule a bar.
    grids = _narrowed(spaced, grids, [proofs.by_epochs])
    widest = grids.spacings[-1]
    grids = _narrowed(spaced, grids, _PROOFS_OF_SCALE)
    is_known = grids.is_one
    grids = _narrowed(spaced, grids, _HINTS)
    is_bounded = grids.spacings[-1] < widest and not _fill_the_bar(grids, evidence.total)
    grids = grids.within(0, grids.spacings, grids.spacings).pruned() or grids
    if not (is_known or evidence.position or is_bounded):
        grids = grids.where(grids.spacings == grids.spacings[0])
    steps = grids.likeliest()
    return None if _is_refuted(spaced, steps) else FittedSteps(steps, guessed=not is_known)


def _narrowed(spaced: SpacedEntries, grids: Grids, measures: Iterable[_Measure]) -> Grids:
    """Return the grids that fit each measure in turn. One that no grid fits is passed over."""
    for measure in measures:
        if not grids.is_one and (left := measure(spaced, grids)):
            grids = left.pruned()
    return grids


def _fill_the_bar(grids: Grids, total: int | None) -> bool:
    """Return whether only the bar's total rules out a wider spacing, which tells no scale."""
    last_multiple = grids.lowest[-1] + grids.offsets[-1]
    return bool(total and last_multiple * (grids.spacings[-1] + 1) > total)


def _is_refuted(spaced: SpacedEntries, steps: Ints) -> bool:
    """Return whether some steps contradict the bars beside the entries.

    The grids were narrowed by a sample of the entries only, and lines may be lost unnoticed.
    """
    bars = spaced.bars
    if (steps != bars)[spaced.exact].any():
        return True
    is_counted = spaced.gaps_by_epoch is not None or any(spaced.slopes)
    if is_counted or len(spaced.evidence.redraws) or not (np.diff(bars) > 0).all():
        return False
    if lie_on_a_line(spaced.rates, bars) and not lie_on_a_line(spaced.rates, steps):
        return True  # Most lines are lost, and each that is left stands beside its own bar.
    # Entries that each have a bar of their own were not held back for long.
    is_mixed = (steps < bars).any() and (steps > bars).any()
    return bool(is_mixed or (bars[:-1] >= steps[1:]).any())
