"""The range for a run's result, and the limits that it stays within."""

import math

import pytest

from tests.support.made_reports import points, report_of
from tsmon.sweeps.forecast import ceiling_of, floor_of, forecast, room_to_gain
from tsmon.sweeps.sweep_run import SweepRun
from tsmon.sweeps.trend import Trend

# The way that is left is 2 on the logarithmic axis, so that the line gains 1.
LINE = Trend(10, 0.5, 0.1, math.exp(-2), values_left=0, undecayed=1, is_of_a_level=False)
FAST_END = 10 + 1.5 + 0.128


@pytest.mark.parametrize(
    ("is_of_a_level", "score", "expected"),
    [
        (False, 10, (10 + 0.3 - 0.128, FAST_END + 0.08 * 10)),
        (False, 20, (20, 20 + 0.08 * 20)),
        (True, 20, (10 + 0.3 - 0.128, 20 + 0.08 * 20)),
    ],
    ids=["on its line", "a best is never lost", "a level can fall"],
)
def test_the_range_reaches_from_slow_and_unlucky_to_fast_and_lucky(is_of_a_level, score, expected):
    trend = LINE._replace(is_of_a_level=is_of_a_level)
    assert forecast(trend, score, math.inf) == pytest.approx(expected, abs=1e-3)


def test_gains_come_ever_harder_towards_the_ceiling():
    gains = 0.172, FAST_END - 10 + 0.08 * 2
    expected = [12 - 2 * math.exp(-gain / 2) for gain in gains]
    assert forecast(LINE, 10, ceiling=12) == pytest.approx(expected, abs=1e-3)
    assert forecast(LINE, 10, ceiling=10) == (10, 10)


def test_a_fall_is_not_softened_by_the_ceiling():
    low, _ = forecast(LINE._replace(is_of_a_level=True), 11, ceiling=12)
    assert low == pytest.approx(10.172)


@pytest.mark.parametrize(
    ("score", "ceiling", "room"), [(0.75, 1, 0.25), (0.125, 1, 0.125), (-2, 0, 2), (3, 1, 0)]
)
def test_the_room_to_gain_is_at_most_the_size_of_the_score(score, ceiling, room):
    assert room_to_gain(score, ceiling) == room


def runs_with(metric, direction, *series):
    reports = [report_of("run", points(values, metric)) for values in series]
    return [SweepRun(report, metric, direction) for report in reports]


@pytest.mark.parametrize(
    ("metric", "direction", "series", "ceiling"),
    [
        ("eval_loss", -1, [[2, 1], []], 0),
        ("eval_loss", -1, [[2, -1]], math.inf),
        ("eval_f1", 1, [[0.2, 1.0]], 1),
        ("eval_f1", 1, [[0.2], [0.5, 40]], 100),
        ("eval_f1", 1, [[101]], math.inf),
        ("eval_f1", 1, [[]], math.inf),
        ("eval_f1", -1, [[0.2]], math.inf),
        ("eval_rewards/margins", 1, [[0.2]], math.inf),
        ("reward", 1, [[0.2, 0.5]], 1),
        ("reward", 1, [[0.2, 3]], math.inf),
        ("reward", 1, [[0.2, 3], [3]], 3),
    ],
)
def test_the_ceiling_is_full_marks_on_the_scale_of_the_scores(metric, direction, series, ceiling):
    assert ceiling_of(runs_with(metric, direction, *series)) == ceiling


def test_the_floor_is_the_worst_value_so_far():
    assert list(map(floor_of, runs_with("loss", -1, [2, 3, 1], []))) == [-3, -math.inf]
