"""The history tab."""

import pytest

from tests.support.builders import NAN
from tests.support.panels import session_of, styles, table_of, words
from tests.support.posed import posed
from tsmon.ui.tabs.history import HistoryTab

HISTORY = [
    {"step": 10, "epoch": 0.25, "loss": 1.234567, "grad_norm": 2.0, "learning_rate": 0.5, "z": 7},
    {"step": 20, "epoch": 0.5, "loss": 1.125, "grad_norm": NAN, "learning_rate": 0.5, "z": 8},
    {"step": 20, "eval_loss": 3.0, "eval_runtime": 4.0, "eval_odd": 5.0},
    {"step": 30, "train_loss": 6.0, "train_runtime": 9.0},
]


@pytest.fixture
def tab():
    return HistoryTab(session_of(), posed(history=HISTORY))


def test_the_main_charts_metrics_come_first_then_the_rest_of_trainings(tab):
    heading, first, second, evaluation, _ = table_of(tab, 160)
    titles = words([heading])[0].split()
    assert set(titles[2:6]) == {"loss", "eval_loss", "grad_norm", "learning_rate"}
    assert titles[6] == "z"
    assert words([first, evaluation]) == ["10 0.25 1.2346 2 0.5 7", "20 3 5 4"]
    assert (styles(second)["NaN"], styles(second)["0.5"]) == ("error", "")


@pytest.mark.parametrize(("width", "count"), [(50, 2), (51, 3), (20, 1)])
def test_as_many_columns_show_as_fit_and_arrows_tell_of_the_others(tab, width, count):
    *titles, arrows = words(table_of(tab, width))[0].replace("EPOCH", "").split()
    assert (len(titles) - 1, arrows) == (count, "→")
    tab.action_cursor(1)
    *later_titles, arrows = words(table_of(tab, width))[0].split()
    assert (titles[1] in later_titles, arrows) == (False, "←→")


def test_a_name_stays_text():
    tab = HistoryTab(session_of(), posed(history=[{"step": 1, "a\x1b": 1.0}]))
    assert words(table_of(tab)) == ["STEP a\\x1b", "1 1"]


@pytest.mark.parametrize(("typed", "row"), [(0, 0), (22, 1), (26, 3), (10**30, 3)])
def test_a_typed_step_selects_the_first_entry_of_the_nearest_step(tab, typed, row):
    tab.select(2)
    tab.go_to_step(typed)
    assert tab.selected == row


def test_a_typed_step_is_sought_among_the_rows_that_the_filter_leaves(tab):
    tab.session.metric_filter = "runtime"
    tab.go_to_step(20)
    assert tab.selected == 0
