"""When a chart shows the forecasts of its runs."""

import pytest

from tests.support.sweeps import member
from tsmon.charts.bands import bands_of, that_fit, widened
from tsmon.charts.chart import of_runs
from tsmon.charts.scale import Range
from tsmon.charts.view import View
from tsmon.sweeps.outlooks import Outlooks

RUNS = Outlooks().added_to([member("good", 1), member("poor", 2)])
CHART = of_runs(enumerate(RUNS), "eval_loss")


@pytest.mark.parametrize(
    ("view", "width", "rows", "count"),
    [
        (View(), 32, 3, 2),
        (View(), 31, 3, 0),
        (View(), 32, 2, 0),
        (View(width=200), 32, 3, 0),
        (View(y_range=(1, 3)), 32, 3, 0),
    ],
)
def test_bands_need_room_and_a_view_of_the_whole_curves(view, width, rows, count):
    assert len(that_fit(CHART, view, width, rows)) == count


def test_the_axis_makes_room_only_for_the_forecast_of_a_run_that_is_on_the_scale():
    view = View(log=False)
    values = widened(Range(1.4, 1.5), bands_of(CHART, view), view)
    assert values == (RUNS[0].outlook.forecast.low, 1.5)
