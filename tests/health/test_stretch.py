import numpy as np
import pytest

from tests.support.builders import in_memory
from tests.support.edges import either_side, logs
from tsmon.health.stretch import (
    Duration,
    Levels,
    Stretch,
    at_steps,
    between,
    step_before,
    stretches,
)


def series_of(values):
    return in_memory(logs(value=values)).run.metrics["value"]


@either_side("longer", {19: True, 20: False})
def test_of_very_many_stretches_the_latest_and_the_20_longest_are_kept(longer, expected):
    series = series_of([1, 0] + [1, 1, 0] * longer + [1])
    latest, *_, earliest = stretches(series, series.values == 1)
    assert (latest.ongoing, latest.length) == (True, 1)
    assert (earliest.start == 0) == expected


def test_a_stretch_says_when_it_was():
    series = series_of([1, 0, 1, 1, 0, 1])
    whens = [stretch.when for stretch in stretches(series, series.values == 1)]
    assert whens == ["since step 60", "from step 30 to 40", "at step 10"]


def test_a_duration_says_both_of_its_ways():
    assert str(Duration(logs=5, or_steps=20)) == "5 logs in a row, or 3 that span 20 steps"


def test_values_are_found_by_their_steps():
    series = series_of([1, 2, np.nan, 4, 5])
    assert between(series, 20, 40).tolist() == [2, 4]
    assert at_steps(series, np.array([5, 20, 60]), missing=-1).tolist() == [-1, 2, -1]


def test_the_level_of_a_stretch_is_a_mean_of_its_own_last_logs():
    series = series_of([0, 2] * 50 + [1, 5, 3] + [9] * 50)
    assert Stretch(series, 100, 103).level == pytest.approx(3)
    assert Stretch.to_the_end(series_of([5, 4, 3])).level == 3


def test_the_means_are_those_of_whole_blocks():
    assert Levels.of(series_of([0, 0, 3, 1, 1, 4] * 2 + [99])).means.tolist() == [1, 2, 1, 2]


@either_side("step", {10: 0, 11: 10, 30: 20, 99: 30})
def test_the_step_before_is_that_of_the_last_earlier_log(step, expected):
    assert step_before(series_of([1, 2, 3]), step) == expected
