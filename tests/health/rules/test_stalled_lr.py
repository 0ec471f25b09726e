from dataclasses import replace

import numpy as np
import pytest

from tests.support.builders import NAN, THEN, in_memory, rules
from tests.support.edges import either_side, finding, level, logs
from tsmon.health.judge import judge
from tsmon.model.history import Precision

# From 100 down to 71.
DECAY = [100.0 - index for index in range(30)]


def rate_level(rate, every=10, max_steps=1000, **arguments):
    return level("stalled-lr", logs(every, learning_rate=rate), max_steps, **arguments)


@either_side("zeros", {3: None, 4: "error"})
def test_four_zeros_in_a_row_fire(zeros, expected):
    assert rate_level(DECAY + [0] * zeros) == expected


@either_side("every", {99: None, 100: "error"})
def test_two_zeros_fire_if_they_span_100_steps(every, expected):
    assert rate_level([1, 0, 0], every) == expected


@either_side("steps", {23: None, 24: "error"})
def test_zeros_in_the_first_20_steps_do_not_count(steps, expected):
    assert rate_level([0] * steps, every=1) == expected


@either_side("steps", {53: None, 54: "error"})
def test_deepspeed_gets_50_steps(steps, expected):
    assert rate_level([0] * steps, every=1, deepspeed="zero2.json") == expected


@either_side("onset", {949: "error", 950: None})
def test_zeros_in_the_last_5_percent_do_not_count(onset, expected):
    assert rate_level([1] * (onset - 1) + [0] * 10, every=1) == expected


@either_side("zeros", {100: None, 101: "warning"})
def test_zeros_that_passed_count_if_they_spanned_100_steps(zeros, expected):
    assert rate_level(DECAY + [0] * zeros + DECAY, every=1) == expected


@either_side("max_steps", {1200: True, 1300: False})
def test_a_schedule_that_ends_at_a_quarter_points_to_four_processes(max_steps, expected):
    advice = finding("stalled-lr", logs(learning_rate=DECAY + [0] * 4), max_steps).advice
    assert ("each of 4 processes" in advice) == expected


@either_side("flat", {4: None, 5: "warning"})
def test_a_linear_rate_may_not_be_flat_for_five_logs(flat, expected):
    assert rate_level([1] * flat, every=100, lr_scheduler_type="linear") == expected


@either_side("flat", {20: None, 21: "warning"})
def test_it_must_be_flat_for_20_steps(flat, expected):
    assert rate_level([1] * flat, every=1, max_steps=100, lr_scheduler_type="linear") == expected


@either_side("flat", {50: None, 51: "warning"})
def test_it_must_be_flat_for_5_percent_of_the_run(flat, expected):
    assert rate_level([1] * flat, every=1, lr_scheduler_type="linear") == expected


@either_side("first", {0: "warning", 1: None})
def test_in_a_run_of_unknown_length_it_must_be_flat_since_step_0(first, expected):
    history = logs(first=first, learning_rate=[1] * 50)
    assert level("stalled-lr", history, None, lr_scheduler_type="linear") == expected


def test_deepspeed_may_bring_a_schedule_of_its_own():
    assert rate_level([1] * 50, lr_scheduler_type="linear", deepspeed="zero2.json") is None


@pytest.mark.parametrize(
    ("every", "flat", "bad", "expected"),
    [
        (1, 5, 5, None),
        (1, 6, 6, "warning"),
        (9, 3, 3, None),
        (10, 3, 3, "warning"),
        (1, 10, 2, None),
        (1, 10, 3, "warning"),
    ],
)
def test_a_rate_that_froze_under_nan_gradients_fires_sooner(every, flat, bad, expected):
    norms = [1] * (30 + flat - bad) + [NAN] * bad
    history = logs(every, learning_rate=DECAY + [70] * flat, grad_norm=norms)
    assert level("stalled-lr", history) == expected


@either_side("warmup", {200: None, 201: "warning"})
def test_a_rate_that_froze_in_the_first_half_of_its_warmup_fires(warmup, expected):
    assert rate_level([*range(1, 10), *[10] * 10], warmup_steps=warmup) == expected


@either_side("last_fall", {0.79: None, 0.81: "warning"})
def test_a_decay_must_have_stopped_at_full_speed(last_fall, expected):
    assert rate_level([*DECAY, 71 - last_fall, *[70] * 10]) == expected


@either_side("floor", {29: None, 31: "warning"})
def test_a_decay_may_stop_at_30_percent_of_its_peak(floor, expected):
    assert rate_level([*range(100, floor, -1), *[floor] * 10]) == expected


@either_side("falls", {4: None, 5: "warning"})
def test_a_decay_must_have_moved_between_all_of_its_last_six_logs(falls, expected):
    assert rate_level([100, *DECAY[: falls + 1], *[70] * 10]) == expected


@either_side("warmup", {500.0: "warning", 0.5: "warning", 0.1: None})
def test_a_warmup_may_be_a_float_or_a_share(warmup, expected):
    history = logs(learning_rate=[*range(1, 11), *[10] * 30])
    arguments = {"lr_scheduler_type": "constant_with_warmup", "warmup_steps": warmup}
    assert level("stalled-lr", history, **arguments) == expected


@either_side("share", {0.54: None, 0.56: "warning"})
def test_axolotl_plans_a_flat_end(share, expected):
    history = logs(learning_rate=[*range(60, 10, -1), *[11] * 30])
    arguments = {"lr_scheduler_type": "cosine", "cosine_constant_lr_ratio": share}
    assert level("stalled-lr", history, **arguments) == expected


@either_side("before", {(1e-8, 79): False, (1e-8, 78): True, (2e-8, 79): True})
def test_a_jsonl_log_rounds_the_end_of_a_decay_to_0(before, expected):
    rate, count = before
    run = in_memory(logs(learning_rate=[rate] * count + [0] * 10)).run
    rounded = np.full(count + 10, Precision.DECIMALS, np.uint8)
    curves = replace(run.curves, history=replace(run.curves.history, precisions=rounded))
    assert ("stalled-lr" in rules(judge(replace(run, curves=curves), THEN))) == expected
