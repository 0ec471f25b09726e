"""A console's entries, which have no steps yet, with what stands beside them."""

import numpy as np

from tsmon.formats.entries import to_history
from tsmon.formats.steps.evidence import NO_BAR, BarBounds, StatedArguments, StepEvidence
from tsmon.model.history import Precision


def losses(*epochs):
    return [{"loss": 1.0, "epoch": epoch} for epoch in epochs]


def with_rates(*rates):
    return [{"loss": 1.0, "learning_rate": rate, "epoch": 0.0} for rate in rates]


def evaluations(*epochs):
    return [{"eval_loss": 1.0, "epoch": epoch} for epoch in epochs]


def summary(epoch, steps=0):
    speed = {"train_runtime": 10.0, "train_steps_per_second": steps / 10}
    return [speed | {"train_loss": 1.0, "epoch": epoch}]


def bounds(earliest, latest, quiet_until=0):
    return BarBounds(np.array(earliest), np.array(latest), quiet_until)


def console_of(entries, bars=(), exact=(), redraws=(), stated=None, **facts):
    """Return the history and its evidence. `exact` lists the entries whose bar is their step."""
    history = to_history(entries, Precision.DIGITS)
    return history, StepEvidence(
        history.training_entries,
        np.array(bars or [NO_BAR] * history.size),
        np.isin(np.arange(history.size), exact),
        redraws=np.array(redraws, np.int64),
        stated=StatedArguments(**stated or {}),
        **{"position": 0, "total": None} | facts,
    )
