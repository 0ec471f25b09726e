"""The metrics tab."""

import pytest

from tests.support.builders import NAN, entries
from tests.support.panels import requests_of, session_of, styles, table_of, texts, words
from tests.support.posed import posed
from tsmon.charts.chart import TOGETHER
from tsmon.ui.tabs.metrics import MetricsTab

HISTORY = [
    {"step": 10, "eval_loss": 2.0, "eval_accuracy": 0.875, "eval_f1": 0.25, "eval_wer": 30.0},
    {"step": 20, "eval_loss": 3.0, "eval_accuracy": 0.75, "eval_f1": NAN, "eval_wer": 12.5},
    {"step": 20, "eval_recall": 0.5},
    {"step": 20, "train_runtime": 9.0, "train_loss": 1.0},
]


def tab_of(history=HISTORY):
    return MetricsTab(session_of(), posed(history=history))


def sorted_by(tab, order):
    requests = requests_of(tab)
    tab.action_sort()
    assert order in requests[0].choices
    requests[0].choose(order)
    return tab


def names_in(tab):
    return [row.split()[0].removeprefix("eval_") for row in texts(table_of(tab))[1:]]


def marking(tab, *names):
    for name in names:
        tab.select(tab.names().index(name))
        tab.action_mark()
    return tab.session.marked_metrics


def test_a_row_has_the_last_and_the_best_value_and_scores_are_written_alike():
    tab = tab_of()
    tab.session.pinned, tab.session.marked_metrics = ["eval_wer"], ["eval_recall"]
    heading, *rows = words(table_of(tab))
    assert heading == "METRIC LAST BEST @STEP TREND POINTS"
    cells = {name: rest for name, *rest in map(str.split, rows)}
    assert cells["eval_loss"] == ["3", "2", "10", "▁▆", "2"]
    assert cells["eval_accuracy"] == ["0.75", "0.875", "10", "▆▁", "2"]
    assert cells["eval_wer"] == ["12.5", "12.5", "20", "▆▁", "2", "pinned"]
    assert (cells["eval_recall"][0], cells["eval_recall"][-1]) == ("0.50", "marked")
    assert cells["train_runtime"] == ["9", "summary", "1"]


def test_a_value_that_is_not_finite_is_an_error_and_points_give_way_first():
    tab = tab_of()
    found = {text: style for row in table_of(tab) for text, style in styles(row).items()}
    assert (found["NaN"], found["0.75"]) == ("error", "bold")
    assert "POINTS" not in texts(table_of(tab, 45))[0]


def test_the_best_of_a_training_metric_is_a_mean():
    assert " mean " in words(table_of(tab_of(entries(100))))[1]


@pytest.mark.parametrize(
    ("order", "ordered"),
    [
        ("worst", ["f1", "wer", "recall", "accuracy"]),
        ("value", ["f1", "recall", "accuracy", "train_loss", "loss", "train_runtime", "wer"]),
    ],
)
def test_an_order_puts_nan_first_and_what_it_says_nothing_of_last(order, ordered):
    tab = tab_of()
    rest = [name for name in names_in(tab) if name not in ordered]
    assert names_in(sorted_by(tab, order)) == [*ordered, *rest]
    assert "LAST▴" in texts(table_of(tab))[0]
    tab.action_reverse()
    assert names_in(tab) == [*reversed(ordered), *rest]
    assert "LAST▾" in texts(table_of(tab))[0]


def test_the_usual_order_can_be_reversed_and_filtered():
    tab = tab_of()
    usual = names_in(tab)
    tab.action_reverse()
    assert names_in(tab) == usual[::-1]
    tab.session.metric_filter = "wer"
    assert names_in(tab) == ["wer"]


def test_enter_shows_the_selected_metric_or_all_that_are_marked():
    tab = tab_of()
    requests = requests_of(tab)
    marking(tab, "eval_wer")
    tab.select(tab.names().index("eval_f1"))
    tab.action_open()
    tab.action_pin()
    assert (tab.hints()[0], tab.session.pinned) == ("open", ["eval_f1"])
    marking(tab, "eval_loss")
    tab.action_open()
    assert tab.hints()[0] == "Enter chart the 2"
    assert [request.metric for request in requests] == ["eval_f1", TOGETHER]


def test_a_second_mark_takes_the_first_back_and_a_summary_cannot_be_marked():
    tab = tab_of()
    assert marking(tab, "eval_wer", "eval_f1", "eval_wer", "train_runtime") == ["eval_f1"]
    assert "train_runtime has no curve" in texts([tab.session.notice])[0]


def test_no_more_metrics_are_marked_than_there_are_colours():
    tab = tab_of([{"step": 1} | dict.fromkeys("abcdefghi", 1.0)])
    assert marking(tab, *"abcdefghi") == list("abcdefgh")


def test_with_no_row_the_keys_do_nothing():
    tab = tab_of([])
    requests = requests_of(tab)
    tab.action_mark()
    tab.action_open()
    assert (tab.session.marked_metrics, requests) == ([], [])


def test_esc_unmarks_once_the_filter_is_cleared():
    tab = tab_of()
    marking(tab, "eval_wer")
    tab.session.metric_filter = "f1"
    assert (tab.step_back(), tab.session.marked_metrics) == (False, ["eval_wer"])
    tab.session.metric_filter = ""
    assert (tab.step_back(), tab.session.marked_metrics) == (True, [])
    assert not tab.step_back()


@pytest.mark.parametrize(("typed", "hint"), [("500 ", "To go to a step"), ("x", "Esc clears it")])
def test_a_filter_that_matches_nothing_says_what_to_do(typed, hint):
    tab = tab_of()
    tab.session.metric_filter = typed
    assert hint in texts(tab.empty(120))[1]


def test_a_value_of_the_summary_is_no_point_of_a_curve():
    summary = {"step": 20, "train_runtime": 9.0, "train_loss": 1.0, "odd": 7.0}
    tab = tab_of([{"step": 10, "odd": 2.0}, {"step": 20, "odd": 3.0}, summary])
    assert "odd 3 ▁▆ 2" in words(table_of(tab))


def test_the_rows_follow_a_live_run():
    tab = tab_of([{"step": 10, "odd": 2.0}])
    assert words(table_of(tab))[1].startswith("odd 2 ")
    tab.report = posed(history=[{"step": 10, "odd": 2.0}, {"step": 20, "odd": 3.0}])
    assert words(table_of(tab))[1].startswith("odd 3 ")
