"""What stands around the curves of a picture: labels, crosses, events and forecasts."""

import math

import numpy as np
import pytest

from tests.support.staged import logged, staged
from tsmon.charts import bands
from tsmon.charts.chart import Onset, of_run, of_runs, run_chart, together_chart
from tsmon.charts.cursor import extreme, next_column, next_point
from tsmon.charts.grid import Grid
from tsmon.charts.paint import paint
from tsmon.charts.scale import Range
from tsmon.charts.view import View
from tsmon.model.outlook import Forecast, Outlook
from tsmon.text.lines import plain, width_of


def chart_of(**series):
    return of_run(staged(logged(10, **series)), list(series))


def rows_of(chart, width=45, height=4, **view):
    picture = paint(chart, View(**view), width, height)
    assert [width_of(row) for row in picture.lines] == [width] * height
    return [plain(row) for row in picture.lines]


def styles_of(picture, char):
    return {span.style for row in picture.lines for span in row if char in span.text}


def test_a_picture_tells_the_frame_its_scale_and_its_axis():
    picture = paint(chart_of(loss=[1000, 100, 10, 1]), View(log=True), 45, 4)
    assert [plain(row)[:5] for row in picture.lines] == ["1000 ", " 100 ", "  10 ", "   1 "]
    assert (picture.margin, picture.unit, picture.log, picture.notes) == (5, "step", True, ("log",))
    assert picture.ticks == ((0, "0"), (10, "10"), (20, "20"), (30, "30"), (39, "40"))
    assert [picture.column_of(step) for step in (-1, 0, 17, 40, 41)] == [None, 0, 17, 39, None]


def test_a_time_axis_is_in_the_unit_that_suits_its_length():
    chart = run_chart(staged(logged(10, loss=[2, 1], train_runtime=[600, 1200])), "loss")
    assert paint(chart, View(axis="time"), 45, 4).unit == "minutes"


def test_a_picture_says_which_axis_it_shows_in_place_of_one_that_is_not_logged():
    assert paint(chart_of(loss=[2, 1]), View(axis="epoch"), 45, 4).unit == "step (no epoch)"


def test_long_labels_widen_the_margin_and_are_left_out_of_a_narrow_picture():
    chart = chart_of(loss=[1.00004, 1.00001])
    assert rows_of(chart)[0].startswith("1.00004 ")
    assert paint(chart, View(), 12, 4).margin == 6
    assert rows_of(chart, 12)[0].startswith(" " * 6)


def test_a_cross_has_the_colour_of_an_error_or_of_its_run():
    history = logged(10, loss=[1, math.nan, 2, math.inf])
    alone = paint(run_chart(staged(history), "loss"), View(), 45, 4)
    assert plain(alone.lines[0]) == " NaN " + " " * 20 + "×" + " " * 18 + "×"
    assert styles_of(alone, "×") == {"error"}
    assert styles_of(paint(of_runs([(3, staged(history))], "loss"), View(), 45, 4), "×") == {
        "series3"
    }


def test_the_crosses_of_every_trace_share_one_row():
    chart = chart_of(loss=[1, 1, 1, 1], kl=[1, math.nan, 1, 1], entropy=[1, 1, math.nan, 1])
    assert rows_of(chart)[0] == " NaN " + " " * 20 + "×" + " " * 9 + "×" + " " * 9


def test_the_row_of_crosses_needs_room_and_a_nan_in_view():
    chart = chart_of(loss=[math.nan, 1, 2, 3])
    assert "NaN" not in rows_of(chart, height=1)[0]
    assert "NaN" not in plain(paint(chart, View(width=20), 45, 4).lines[0])
    assert [row.strip() for row in rows_of(chart_of(loss=[math.nan]))[1:]] == [""] * 3


def test_each_onset_and_each_resume_gets_its_symbol_at_its_step():
    onsets = Onset(12, "warning", "spike"), Onset(16, "error", "nan")
    top = rows_of(chart_of(loss=[1, 1, 1, 4])._replace(onsets=onsets, restarts=(21, 25)))[0][5:]
    symbols = {column: char for column, char in enumerate(top) if char in "▲✖↻"}
    assert symbols == {12: "▲", 16: "✖", 21: "↻", 25: "↻"}


def test_the_scale_at_the_right_has_its_ends_in_its_trace_s_colour_where_they_fit():
    report = staged(logged(10, loss=[2, 1], grad_norm=[25, 123.45], kl=[1.5, 1.5]))
    chart = together_chart(report, ["loss", "grad_norm", "kl"])
    ends = [row[-1] for row in paint(chart, View(), 13, 3).lines]
    assert ends == [(" 123", "series1"), ("    ", ""), ("  25", "series1")]
    for width, height in ((12, 3), (45, 1)):
        rows = "".join(rows_of(chart, width, height))
        assert "123" not in rows and "25" not in rows


def test_the_scale_at_the_right_is_as_wide_as_its_longer_end():
    chart = together_chart(staged(logged(10, loss=[2, 1], kl=[-250, 9])), ["loss", "kl"])
    assert [row[-5:] for row in rows_of(chart, height=2)] == ["    9", " -250"]


def forecasting(*forecasts, last=10):
    runs = [
        staged(logged(10, loss=[20, last]), outlook=Outlook("loss", Forecast(*ends)))
        for ends in forecasts
    ]
    return of_runs(enumerate(runs), "loss")


def test_the_y_axis_makes_room_for_a_forecast():
    rows = rows_of(forecasting((0, 5)), height=5)
    assert [row[:4].strip() for row in rows[::2]] == ["20", "10", "0"]
    assert [row[-4:] for row in rows] == [" end", "    ", " 1  ", " ░  ", " ░  "]


@pytest.mark.parametrize(
    ("view", "values", "wider"),
    [
        (View(), (8, 20), (1, 100)),
        (View(), (11, 20), (11, 20)),
        (View(log=True), (0.5, 1.5), (0, 2)),
    ],
)
def test_forecasts_widen_the_scale_only_if_their_runs_end_on_it(view, values, wider):
    shown = bands.bands_of(forecasting((1, 10), (10, 100)), view)
    assert bands.widened(Range(*values), shown, view) == wider


def test_a_picture_that_is_too_low_for_forecasts_leaves_no_room_for_them():
    chart = forecasting((0, 5))
    without = chart._replace(traces=(chart.traces[0]._replace(forecast=None),))
    assert rows_of(chart, height=2) == rows_of(without, height=2)


@pytest.mark.parametrize(("ends", "view"), [((0, 5), View(log=True)), ((1, math.inf), View())])
def test_a_forecast_with_no_place_on_the_scale_is_left_out(ends, view):
    assert bands.bands_of(forecasting(ends), view) == []


def test_each_band_has_a_column_with_its_marker_or_an_arrow():
    chart = forecasting((30, 40), (-9, -5), (15, 19), (5, 9), (5, 6))
    grid = Grid(1, 5, Range(0, 1), Range(0, 19))
    rows = bands.beside([()] * 5, chart, View(), grid, 60)
    assert list(map(plain, rows)) == ["   ░ ↑", "  4░  ", " 5░3  ", " ░░   ", "    ↓ "]
    assert [bands.margin_width(chart, View(), width, 5) for width in (38, 37)] == [6, 0]


def test_the_cursor_moves_by_columns_and_lands_on_a_spike():
    values = np.ones(400)
    values[[24, 33]] = 9, -9
    chart = of_run(staged(logged(loss=values.tolist())), ["loss"])
    picture = paint(chart, View(), 45, 4)
    moves = [(15, 1), (24, 1), (33, -1), (398, 1), (3, -1)]
    assert [next_column(chart, picture, *move) for move in moves] == [25, 34, 25, 400, 1]
    assert [extreme(chart, (0, 400), direction) for direction in (1, -1)] == [25, 34]


def test_the_next_point_is_the_nearest_of_any_trace():
    chart = chart_of(loss=[1, None, 1, None, 1], kl=[None, 1, None, 1])
    assert [next_point(chart, step, 1) for step in (10, 20, 50)] == [20, 30, None]
    assert [next_column(chart, None, step, -1) for step in (10, 40, 50)] == [None, 30, 40]


def test_a_forecast_follows_a_log_scale_that_the_data_chose():
    decay = logged(loss=[100 / step for step in range(1, 101)])
    chart = of_runs([(0, staged(decay, outlook=Outlook("loss", Forecast(0.1, 0.2))))], "loss")
    chosen, asked = (paint(chart, View(log=log), 45, 8) for log in (None, True))
    assert chosen.lines == asked.lines and "░" in "".join(map(plain, chosen.lines[-3:]))
