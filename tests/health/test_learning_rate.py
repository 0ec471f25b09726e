"""The jumps of a learning rate, and what it is blamed for."""

from dataclasses import replace

import pytest

from tests.support.edges import logs
from tests.support.findings import numbers_in
from tests.support.stated_reports import curves_of
from tsmon.health import learning_rate
from tsmon.model.report import RateGuess


@pytest.mark.parametrize(
    ("rates", "indexes"),
    [
        ([90, 80, 70, 95, 94], [3]),
        ([10, 11, 12, 90, 95], []),
        ([90, 89, 88, 83, 82], [3]),
        ([90, 89, 88, 84, 83], []),
        ([90, 89, 88, 80, 77], []),
        ([90, 87, 84, 76, 75], []),
        ([90, 90, 90, 45, 44], []),
        ([90, 89, 88, 45, 45], []),
    ],
    ids=[
        *("a restart", "a warmup", "five times the slope", "four times"),
        *("steep after it", "steep before it", "the start of a decay", "down to a floor"),
    ],
)
def test_a_rate_jumps_where_it_leaves_a_falling_curve(rates, indexes):
    rate = curves_of(logs(learning_rate=rates)).learning_rate
    assert learning_rate.jumps(rate).tolist() == indexes


# The warmup ends at step 40.
RATES = [1e-5, 2e-5, 3e-5] + [4e-5] * 7


def advice_at(step, rates=RATES, max_steps=1000, **arguments):
    curves = curves_of(logs(learning_rate=rates), max_grad_norm=1, **arguments)
    return learning_rate.advice_on_instability(replace(curves, max_steps=max_steps), step)


@pytest.mark.parametrize(
    ("step", "options", "numbers"),
    [
        (30, {"rates": [0, *RATES[1:]]}, ["3e-5"]),
        (40, {}, ["100 40"]),
        (80, {}, ["100 40"]),
        (81, {}, []),
        (81, {"warmup_steps": 50}, ["100 50"]),
        (80, {"max_steps": None}, [""]),
        (80, {"max_steps": 400}, []),
        (5, {}, ["100 40"]),
        (10, {"rates": [0, *RATES[1:]]}, ["100 40"]),
    ],
    ids=[
        *("in the warmup", "at its end", "within two", "later", "a stated warmup"),
        *("no known end", "long enough", "before any log", "at a rate of 0"),
    ],
)
def test_an_early_fault_gets_advice_on_the_warmup(step, options, numbers):
    guess, *on_warmup = advice_at(step, **options)
    assert (guess, list(map(numbers_in, on_warmup))) == (RateGuess.UNSTABLE, numbers)


def test_a_rate_that_is_far_too_high_is_named_and_no_warmup_would_help():
    assert list(map(numbers_in, advice_at(50, [1000 * rate for rate in RATES]))) == ["0.04"]


def test_an_unknown_rate_may_be_wrong_either_way():
    assert learning_rate.advice_on_standstill(curves_of(logs(loss=[1]))) is RateGuess.EITHER_WAY
