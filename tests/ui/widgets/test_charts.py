"""The keys that question a run's charts."""

import pytest
from textual.geometry import Offset

from tests.support.builders import entries, with_evals
from tests.support.panels import painted, session_of, texts
from tests.support.posed import fault, posed, saved
from tsmon.charts.chart import TOGETHER
from tsmon.charts.view import View
from tsmon.ui.comparison import CompareState
from tsmon.ui.pages.compare import Overlay
from tsmon.ui.painter import Painter
from tsmon.ui.tabs.charts import ChartsTab

HISTORY = with_evals(entries(500), eval_loss=[3.0, 1.0, 2.0], eval_accuracy=[0.1, 0.2, 0.3])
FINDINGS = fault("late", step=400), fault("early", "warning", step=150)
RUN = posed(history=HISTORY, findings=FINDINGS, checkpoints=(saved(100), saved(300)))


@pytest.fixture
def charts():
    return ChartsTab(session_of(RUN), RUN)


@pytest.fixture
def painting(charts):
    charts.session.painter = Painter(lambda: None)
    yield charts
    charts.session.painter.stop()


def notice_of(charts):
    return texts([charts.session.notice])[0]


@pytest.mark.parametrize(("typed", "cursor"), [(0, 10), (234, 230), (10**30, 500)])
def test_a_typed_step_leads_to_the_nearest_point(charts, typed, cursor):
    charts.go_to_step(typed)
    assert charts.session.cursor == cursor


def test_with_no_chart_neither_a_step_nor_a_range_is_taken():
    charts = ChartsTab(session_of(), posed(history=[]))
    charts.go_to_step(10)
    charts.set_y_range((1, 2))
    assert (charts.session.cursor, charts.session.y_ranges) == (None, {})


def test_the_cursor_visits_each_flag_and_names_it(charts):
    visited = []
    for direction in (1, 1, 1, -1):
        charts.action_finding(direction)
        visited.append((charts.session.cursor, notice_of(charts).partition(":")[0]))
    assert visited == [(150, "early"), (400, "late"), (150, "early"), (400, "late")]


def test_a_run_with_no_flag_says_so():
    charts = ChartsTab(session_of(), posed())
    charts.action_finding(1)
    assert (charts.session.cursor, notice_of(charts)) == (None, "no flags")


def test_the_cursor_visits_each_checkpoint(charts):
    visited = [charts.action_checkpoint() or charts.session.cursor for _ in range(3)]
    assert visited == [100, 300, 100]


@pytest.mark.parametrize(("chart", "step"), [("loss", 200), ("eval_accuracy", 300)])
def test_the_best_step_is_that_of_the_chart_in_focus(charts, chart, step):
    charts.chosen = chart
    charts.action_best()
    assert charts.session.cursor == step


@pytest.mark.parametrize(
    ("metric", "step"),
    [("eval_loss", 200), ("eval_accuracy", 300), ("loss", 200), ("eval_unlogged", 200)],
)
def test_among_runs_a_training_metric_leads_to_the_best_evaluation(metric, step):
    session = session_of(posed(history=HISTORY, arguments={"metric_for_best_model": "eval_loss"}))
    comparison = CompareState(session)
    comparison.metric = metric
    Overlay(session, comparison).action_best()
    assert session.cursor == step


def test_on_a_shared_axis_a_step_is_one_of_the_selected_run():
    slow = [entry | {"step": 2 * entry["step"]} for entry in entries(500)]
    quick = posed("quick", entries(500), findings=[fault(step=100)], checkpoints=(saved(200),))
    session = session_of(quick, posed("slow", slow))
    session.view = View(axis="epoch")
    comparison = CompareState(session)
    comparison.select([entry.report for entry in comparison.entries].index(quick))
    overlay, epochs = Overlay(session, comparison), []
    for move in (
        lambda: overlay.action_finding(1),
        overlay.action_checkpoint,
        lambda: overlay.go_to_step(300),
    ):
        move()
        epochs.append(comparison.axis.format(session.cursor))
    assert epochs == ["0.1", "0.2", "0.3"]


def test_the_tail_grows_tenfold_and_then_shows_all(charts):
    charts.session.view = View(width=50, right=200)
    charts.action_tail()
    assert (charts.session.view, notice_of(charts)) == (View(width=100), "the last 100 steps")
    charts.action_tail()
    assert (charts.session.view, notice_of(charts)) == (View(), "all steps")


def test_each_key_changes_its_own_part_of_the_view_and_the_reset_all(charts):
    charts.action_smooth(-1)
    charts.action_axis()
    charts.action_clip()
    charts.action_log()
    charts.set_y_range((1, 2))
    assert charts.session.view == View("strong", log=True, clip=False, axis="epoch")
    charts.action_clip()
    charts.action_log()
    assert charts.session.view == View("strong", axis="epoch")
    charts.action_reset()
    assert (charts.session.view, charts.session.y_ranges) == (View(), {})


def test_a_chart_that_is_on_a_log_scale_by_itself_is_made_linear(painting):
    painting.report = posed(history=entries(500, loss=lambda step, _: 10 ** (-step / 100)))
    painting.full = True
    painted(painting)
    painting.action_log()
    assert painting.session.view.log is False


def test_marked_metrics_come_first_in_a_chart_that_cannot_be_pinned(charts):
    usual = charts.names()
    charts.session.marked_metrics = ["of_another_run"]
    assert charts.names() == usual
    charts.session.marked_metrics += ["grad_norm", "eval_accuracy"]
    assert charts.names() == [TOGETHER, *usual]
    charts.show(TOGETHER, None)
    assert [trace.series.name for trace in charts.current_chart.traces] == [
        *("grad_norm", "eval_accuracy")
    ]
    charts.action_pin()
    charts.show("eval_loss", None)
    charts.action_pin()
    assert (charts.current_chart.name, charts.session.pinned) == ("loss", ["loss"])


def test_a_filter_keeps_the_charts_that_have_a_matching_metric(charts):
    charts.session.metric_filter = "eval"
    assert charts.names() == ["loss", "eval_accuracy"]
    charts.session.metric_filter = "nothing"
    charts.action_pin()
    assert charts.session.pinned == []


def test_the_charts_fill_their_room_side_by_side_and_one_has_the_focus(painting):
    painting.chosen = "grad_norm"
    _, *rows = painted(painting, 100, 13)
    assert [len(row) for row in rows] == [100] * 12
    assert (rows[0][0], rows[0][58], rows[5][58], rows[6][58]) == ("╭", "┏", "┗", "╭")
    assert (rows[-1][0], rows[-1][-1]) == ("╰", "╯")


def test_a_typed_range_and_a_new_view_are_painted_at_once(painting):
    painted(painting, 100, 13)
    painting.set_y_range((0, 20))
    painted(painting, 100, 13)
    views = {name: box.request.view for name, box in painting.boxes.items()}
    assert [view.y_range for view in views.values()] == [(0, 20), None, None]
    assert "20" in texts(painting.boxes["loss"].picture.lines)[0]


def test_new_steps_are_painted_and_a_click_finds_them(painting):
    painting.full = True
    painted(painting)
    painting.report = posed(history=entries(900))
    painted(painting)
    for x, steps in ((0, [10]), (79, [890, 900])):
        painting.click(Offset(x, 5))
        assert painting.session.cursor in steps


def test_a_picture_that_stands_in_for_a_few_new_steps_is_replaced_once_there_is_a_cursor(painting):
    history = entries(3001, every=1, total=5000)
    painting.report, painting.full = posed(history=history[:-1]), True
    painted(painting)
    painting.report, painting.session.cursor = posed(history=history), 3001
    painted(painting)
    assert painting.orders["loss"].request.chart.extent == (0, 3001)


def test_among_runs_a_typed_step_may_lie_beyond_the_end_of_some():
    session = session_of(posed("a", entries(100)), posed("b", entries(500, seed=1)))
    Overlay(session, CompareState(session)).go_to_step(400)
    assert session.cursor == 400


def test_the_best_step_of_a_chart_may_be_that_of_its_second_curve():
    report = posed(history=HISTORY, arguments={"metric_for_best_model": "eval_accuracy"})
    charts = ChartsTab(session_of(), report)
    charts.chosen = "loss"
    charts.action_best()
    assert charts.session.cursor == 200


def test_among_runs_the_cursor_visits_the_flags_checkpoints_and_best_step_of_each():
    session = session_of(posed("a", entries(100, seed=1)), RUN)
    comparison = CompareState(session)
    comparison.metric = "loss"
    comparison.update()
    comparison.select([entry.report.run.name for entry in comparison.entries].index("a"))
    overlay, visited = Overlay(session, comparison), []
    for move in (
        lambda: overlay.action_finding(1),
        overlay.action_checkpoint,
        lambda: overlay.go_to_step(400),
        overlay.action_best,
    ):
        move()
        visited.append(session.cursor)
    assert visited == [150, 300, 400, RUN.best.step]
