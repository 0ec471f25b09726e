"""The line through a run's values."""

import pytest

from tests.support.builders import entries, in_memory
from tsmon.sweeps import trend


def test_a_sample_of_a_long_run_gives_the_line_of_all_its_values(monkeypatch):
    def fitted():
        curves = in_memory(entries(30_000, every=1, total=60_000), max_steps=60_000).run.curves
        return trend.trend_of(curves, "loss", -1)

    sampled = fitted()
    monkeypatch.setattr(trend, "_MOST_FITTED", 10**9)
    whole = fitted()
    assert sampled != whole
    assert sampled == pytest.approx(whole, rel=0.05)
