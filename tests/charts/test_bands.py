"""When a chart shows the forecasts of its runs."""

import pytest

from tests.support.sweeps import member
from tsmon.charts.bands import that_fit
from tsmon.charts.chart import of_runs
from tsmon.charts.view import View
from tsmon.sweeps.outlooks import Outlooks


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
    runs = Outlooks().added_to([member("good", 1), member("poor", 2)])
    assert len(that_fit(of_runs(enumerate(runs), "eval_loss"), view, width, rows)) == count
