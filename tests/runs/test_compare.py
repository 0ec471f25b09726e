"""Guessed steps are placed by a history that they follow."""

from pathlib import Path

import pytest

from tests.support.builders import THEN, entries
from tsmon.formats.entries import to_history
from tsmon.model.history import Precision
from tsmon.model.recording import CONSOLE, Origin, Recording
from tsmon.runs.compare import aligned

SAVED = to_history(entries(100), Precision.FULL)


def with_an_eval(history):
    first, *rest = history
    return [first, {"eval_loss": 1.0, "epoch": first["epoch"], "step": first["step"]}, *rest]


@pytest.mark.parametrize(
    ("printed", "steps"),
    [
        (entries(140, first=110), [110, 120, 130, 140]),
        (with_an_eval(entries(140, first=110)), [110, 120, 130, 140]),
        (entries(150, first=120), [1, 2, 3, 4]),
        (entries(170, first=110, every=20), [1, 2, 3, 4]),
    ],
    ids=["the next epochs", "with an evaluation", "after a gap", "at another spacing"],
)
def test_a_console_with_no_bar_goes_on_from_the_state_if_its_epochs_do(printed, steps):
    history = to_history(printed, Precision.DIGITS)
    counted = history.with_steps(history.holds("loss").cumsum(), guessed=True)
    console = Recording(CONSOLE, counted, Origin(Path("slurm-7.out"), THEN))
    assert aligned(console, SAVED).history["loss"].steps.tolist() == steps
