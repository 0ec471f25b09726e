"""Whether histories agree, and whether recordings show the same attempt."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.builders import NAN, THEN, entries
from tests.support.made_reports import points
from tests.support.readings import bar, recording
from tsmon.formats.entries import to_history
from tsmon.model.history import Precision
from tsmon.model.recording import CONSOLE, EVENTS, Clock, Origin, Recording
from tsmon.runs.compare import (
    agree,
    aligned,
    alike,
    are_copies,
    began_after,
    last_spacing,
    rates_differ,
    runtimes_are_equal,
    show_same_attempt,
)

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


@pytest.mark.parametrize(
    ("known", "first", "bar_step", "steps"),
    [
        (entries(10), 20, 0, [20, 30]),
        (entries(100), 110, 7, [1, 2]),
        (entries(100), 90, 7, [90, 100]),
    ],
    ids=["after one entry", "its bar knows better", "the same losses"],
)
def test_guessed_steps_give_way_to_those_of_a_known_history(known, first, bar_step, steps):
    printed = entries(first + 10, first=first)
    counted = [entry | {"step": count} for count, entry in enumerate(printed, 1)]
    console = recording(counted, guessed=True, reported_step=bar_step)
    assert aligned(console, to_history(known, Precision.FULL)).history.steps.tolist() == steps


def test_a_console_that_logs_every_step_goes_on_step_by_step():
    printed = [entry | {"step": 1} for entry in entries(13, every=1, first=11)]
    saved = to_history(entries(10, every=1), Precision.FULL)
    assert aligned(recording(printed, guessed=True), saved).history.steps.tolist() == [11, 12, 13]


def losses(*values, metric="loss", precision=Precision.FULL, **spacing):
    return to_history(points(values, metric, **spacing), precision)


@pytest.mark.parametrize(
    ("reference", "history", "expected"),
    [
        (losses(3, 2), losses(2, 9, first=200), True),
        (losses(3, 2), losses(3, 2.001), False),
        (losses(3, 2), losses(3, 2.001, precision=Precision.DIGITS), True),
        (losses(3, 2, precision=Precision.DECIMALS), losses(3, 2.001), True),
        (losses(3, 2), losses(3, 2.001, precision=Precision.FLOAT32), False),
        (losses(3, 2), losses(3, 9, 2, every=50, first=100), True),
        (losses(3, 2), losses(3, first=150), None),
        (losses(3, 2), losses(3, 2, metric="reward"), None),
        (losses(3, metric="kd_loss"), losses(3, metric="kd_loss"), True),
        (losses(3, metric="grad_norm"), losses(3, metric="grad_norm"), None),
        (losses(3, 2, every=0, first=5), losses(2, first=5), True),
        (losses(3, 2, every=0, first=5), losses(2, 2.001, every=0, first=5), False),
    ],
    ids=[
        *("an overlap", "a small gap", "a console's rounding", "a rounded reference", "float32"),
        *("more entries", "no shared step", "no shared metric", "another loss", "no loss"),
        *("two entries at a step", "neither of them"),
    ],
)
def test_histories_agree_as_far_as_their_precision_tells(reference, history, expected):
    assert agree(reference, history) is expected


@pytest.mark.parametrize(("seed", "expected"), [(0, True), (1, False)])
def test_a_short_history_is_compared_with_the_middle_of_a_long_one(seed, expected):
    whole, part = (
        to_history(logged, Precision.FULL)
        for logged in (entries(1000), entries(520, first=500, seed=seed))
    )
    assert (agree(whole, part), agree(part, whole)) == (expected, expected)


@pytest.mark.parametrize("shared", ["eval_loss", "kd_loss"])
def test_histories_are_compared_by_whichever_loss_both_have(shared):
    fuller = to_history([{"grad_norm": 1, "loss": 2, shared: 3, "step": 100}], Precision.FULL)
    assert [agree(fuller, losses(value, metric=shared)) for value in (3, 4)] == [True, False]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        *((-1000, -1000.5, True), (1000, 1000.7, False), (0, 5e-5, True), (7e-5, 0, False)),
        *((0, 7e-5, False), (NAN, NAN, True), (NAN, 1, False), (1, NAN, False)),
        *((np.inf, np.inf, True), (np.inf, 1, False)),
    ],
)
def test_values_are_alike_to_four_digits_or_four_decimals(first, second, expected):
    assert alike(np.array([first]), np.array([second])).tolist() == [expected]


def rates(*values, **spacing):
    return losses(*values, metric="learning_rate", **spacing)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (rates(1.0019e-3, 1.9e-8), False),
        (rates(1.0021e-3, 1e-8), True),
        (rates(0.9979e-3, 1e-8), True),
        (rates(1e-3, 2.1e-8), True),
        (rates(5, first=150), False),
        (losses(5), False),
    ],
)
def test_rates_differ_at_a_shared_step_by_more_than_rounding(history, expected):
    assert rates_differ(rates(1e-3, 1e-8), history) is expected
    assert rates_differ(history, rates(1e-3, 1e-8)) is expected


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"eval_a_runtime": 1, "eval_b_runtime": 2, "eval_loss": 9}, True),
        ({"eval_a_runtime": 1, "eval_b_runtime": 3}, False),
        ({"eval_a_runtime": 1, "step": 20}, None),
        ({"eval_c_runtime": 1, "eval_loss": 3}, None),
    ],
)
def test_every_shared_evaluation_must_have_taken_as_long(entry, expected):
    known = {"eval_a_runtime": 1, "eval_b_runtime": 2, "eval_loss": 3, "step": 10}
    histories = (to_history([{"step": 10} | logged], Precision.FULL) for logged in (known, entry))
    assert runtimes_are_equal(*histories) is expected


@pytest.mark.parametrize(("steps", "spacing"), [([5], 5), ([5, 10, 30], 20)])
def test_the_last_spacing_of_a_single_step_is_from_0(steps, spacing):
    assert last_spacing(np.array(steps)) == spacing


TIMES = {10: 4, 20: 9}
OTHER_RATE = entries(20, learning_rate=lambda *_: 1)


def timed(last, seconds):
    return [*entries(last), {"eval_runtime": seconds, "step": last}]


def copy(history=(), **fields):
    return recording(history, "copy.log", **fields)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (recording(entries(20)), copy(entries(20), at=THEN + 500), True),
        (recording(entries(20)), recording(entries(20)), False),
        (recording(entries(20)), copy(entries(20, seed=1)), False),
        (recording(entries(20)), copy(OTHER_RATE), False),
        (recording(entries(20)), copy(entries(10), at=THEN), True),
        (recording(entries(20)), copy(entries(10), at=THEN + 500), False),
        (recording(timed(20, 1)), copy(timed(20, 2)), False),
        (recording(entries(20), began_at=THEN), copy(entries(20), began_at=THEN + 1), False),
        (recording(entries(20), began_at=THEN), copy(began_at=THEN), True),
        (recording(entries(20), clock=bar(TIMES)), copy(entries(10), clock=bar({10: 4})), True),
        (recording(entries(20), clock=bar(TIMES)), copy(entries(20), clock=bar({15: 1})), True),
        (recording(entries(20), clock=bar(TIMES)), copy(entries(20), clock=bar({20: 8})), False),
        (recording(entries(20), clock=bar(TIMES)), copy(entries(20), clock=bar(TIMES, 2)), False),
        (recording(entries(20), clock=bar(TIMES)), copy(entries(20), clock=bar(TIMES, None)), True),
        (recording(reported_step=1, max_steps=9), copy(reported_step=1, max_steps=9), True),
        (recording(reported_step=5, max_steps=9), copy(reported_step=6, max_steps=9), False),
        (recording(reported_step=5, max_steps=9), copy(reported_step=5, max_steps=8), False),
        (recording(max_steps=9), copy(max_steps=9), False),
    ],
    ids=[
        *("a late copy", "one file", "other losses", "another rate", "an early copy", "a rerun"),
        *("other runtimes", "other starts", "one start", "equal times", "no shared tick"),
        *("other times", "other speeds", "no speeds", "equal bars", "bars at two steps"),
        *("bars of two lengths", "bars at 0"),
    ],
)
def test_copies_have_the_same_values_and_times(first, second, expected):
    assert (are_copies(first, second), are_copies(second, first)) == (expected, expected)


def test_a_copy_of_a_logs_tail_has_the_speeds_of_its_last_ticks():
    clock = Clock(np.array([10, 20]), np.array([4.0, 9.0]), np.array([2.5, 2.0]))
    whole = recording(entries(20), clock=clock)
    tail = copy(entries(20, first=20), clock=bar({20: 9}, speed=2.0))
    assert are_copies(whole, tail) and are_copies(tail, whole)


@pytest.mark.parametrize(("began_at", "expected"), [(None, False), (102, False), (103, True)])
def test_a_start_within_two_seconds_of_a_write_is_not_after_it(began_at, expected):
    assert began_after(recording(began_at=began_at), recording(at=100)) is expected


@pytest.mark.parametrize(("times", "expected"), [({10: 1, 20: 7}, True), ({10: 1, 20: 8}, False)])
def test_a_late_console_is_a_copy_only_if_it_keeps_the_pace_of_the_events(times, expected):
    clock = bar({5: THEN, 10: THEN + 4, 20: THEN + 9}, speed=None)
    events = recording(entries(30), kind=EVENTS, clock=clock, began_at=THEN)
    console = recording(entries(20), at=THEN + 500, clock=bar(times))
    assert show_same_attempt(events, console) is expected
