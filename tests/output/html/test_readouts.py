"""The entries that the report stores for its script."""

import math

import numpy as np

from tests.support.staged import logged, staged
from tsmon.output.html.readouts import LoggedValues, Readouts


def test_steps_are_stored_as_runs_of_equal_gaps_and_values_to_eight_digits():
    entries = LoggedValues(np.array([5, 15, 25, 26]), np.array([1 / 3, math.nan, 2, 3]))
    assert entries.encoded() == {"gaps": [(5, 1), (10, 2), (1, 1)], "values": "0.33333333 NaN 2 3"}


def test_too_many_entries_are_thinned_to_the_ends_and_the_extremes_of_each_stretch():
    entries = LoggedValues(np.arange(10, 110, 10), np.array([5.0, 9, 5, 1, 5, 5, 2, 5, 8, 5]))
    assert entries.thinned(10).steps.tolist() == entries.steps.tolist()
    steps, values = entries.thinned(4)
    assert (steps.tolist(), values.tolist()) == ([10, 20, 40, 70, 90, 100], [5, 9, 1, 2, 8, 5])
    assert entries.thinned(2).steps.tolist() == [10, 20, 40, 100]


def test_each_series_is_stored_once_and_its_size_is_known_before_it_is_written():
    metrics, readouts = staged(logged(loss=[0.25] * 40, kl=[7, 7])).run.metrics, Readouts()
    assert [readouts.index_of(metrics[name]) for name in ("loss", "kl", "loss")] == [0, 1, 0]
    assert [readouts.likely_bytes(most) for most in (10, 99)] == [10 * 5 + 2 * 2, 40 * 5 + 2 * 2]
    assert [stored["values"] for stored in readouts.encoded(2)] == ["0.25 0.25", "7 7"]
