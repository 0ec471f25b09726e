"""What a history tells of its entries."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.builders import NAN
from tsmon.formats.entries import to_history
from tsmon.model.history import Precision, highest_so_far

LOSS, EVALUATION = {"loss": 1.0, "step": 10}, {"eval_loss": 2.0, "step": 10}
SUMMARY = {"train_loss": 1.0, "train_runtime": 9.0, "step": 10}


def history_of(*entries, precision=Precision.FULL):
    return to_history(entries, precision)


@pytest.mark.parametrize(
    ("entries", "expected"),
    [([LOSS, EVALUATION], True), ([EVALUATION, LOSS], False), ([SUMMARY], False), ([], False)],
)
def test_a_history_ends_in_an_evaluation_if_nothing_follows_it(entries, expected):
    assert history_of(*entries).ends_in_an_evaluation is expected


@pytest.mark.parametrize(
    ("entries", "guessed", "has_guessed_steps", "ends_in_a_guess"),
    [
        ([LOSS, EVALUATION], [True, False], True, False),
        ([LOSS, EVALUATION], [False, True], False, True),
        ([EVALUATION], [True], True, True),
        ([EVALUATION], [False], False, False),
    ],
)
def test_the_guessed_step_of_an_evaluation_counts_only_if_there_is_nothing_else(
    entries, guessed, has_guessed_steps, ends_in_a_guess
):
    history = history_of(*entries)
    marked = history.with_steps(history.steps, guessed=np.array(guessed))
    assert (marked.has_guessed_steps, marked.ends_in_a_guess) == (
        has_guessed_steps,
        ends_in_a_guess,
    )


KNOWN = history_of(LOSS, EVALUATION | {"eval_loss": NAN})


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (history_of(LOSS, EVALUATION | {"eval_loss": NAN}), True),
        (history_of(LOSS, EVALUATION), False),
        (history_of(LOSS, {"eval_f1": NAN, "step": 10}), False),
        (history_of(LOSS, {"eval_loss": NAN, "step": 20}), False),
        (replace(KNOWN, times=np.array([1.0, 2.0])), False),
        (replace(KNOWN, precisions=KNOWN.precisions + 1), False),
        (KNOWN.with_steps(KNOWN.steps, guessed=True), False),
    ],
    ids=["equal", "a value", "a name", "a step", "times", "precision", "guessed steps"],
)
def test_any_difference_makes_other_entries(history, expected):
    assert KNOWN.has_the_entries_of(history) is expected


@pytest.mark.parametrize(
    ("start", "expected"),
    [([(10, NAN)], True), ([(10, 1)], False), ([(5, NAN)], False), ([(10, NAN), (20, 2)], True)],
)
def test_a_series_begins_with_the_same_steps_and_values(start, expected):
    def series(pairs):
        return history_of(*({"step": step, "loss": loss} for step, loss in pairs))["loss"]

    assert series([(10, NAN), (20, 2)]).begins_with(series(start)) is expected


def test_only_a_console_has_few_digits():
    few = [history_of(LOSS, precision=precision).has_few_digits(0) for precision in Precision]
    assert few == [False, False, False, True]


def test_the_highest_step_need_not_be_the_last():
    history = history_of(LOSS, LOSS | {"step": 30}, LOSS | {"step": 20})
    assert (history.highest_step, history.last_step) == (30, 20)
    assert highest_so_far(history.steps).tolist() == [10, 30, 30]


def test_an_entry_holds_any_of_several_metrics():
    history = history_of(LOSS, SUMMARY, EVALUATION)
    assert history.holds("loss", "unknown", "eval_loss").tolist() == [True, False, True]
