"""Which runs the compare page has, in what order, and its leaderboard."""

import re

import pytest

from tests.support.builders import entries, with_evals
from tests.support.panels import session_of, styles, table_of, texts, words
from tests.support.posed import posed
from tests.support.sweeps import member
from tsmon.charts.view import View
from tsmon.model.report import Snapshot
from tsmon.sweeps.outlooks import Outlooks
from tsmon.ui.comparison import CompareState
from tsmon.ui.widgets.board import Board
from tsmon.ui.widgets.effect_chart import EffectChart


def evaluated(name, *losses, **arguments):
    history = with_evals(entries(100 * len(losses), seed=name), eval_loss=losses)
    return posed(name, history, arguments=arguments)


# The best is b's, at the last step that all have reached c leads, and a has the best last value.
A = evaluated("a", 5.0, 4.0, 3.0, 1.5, learning_rate=1e-5)
B = evaluated("b", 1.0, 3.0, 6.0, learning_rate=1e-4)
C = evaluated("c", 2.5, 2.0, learning_rate=1e-3)


def order_of(comparison):
    comparison.update()
    return "".join(entry.report.run.name for entry in comparison.entries)


def identities_of(comparison):
    return {run_id.path.name: index for run_id, index in comparison.identities.items()}


@pytest.mark.parametrize(
    ("ranking", "order", "sorted_column"),
    [("best", "bac", "BEST▴"), ("shared", "cba", "200▴"), ("last", "acb", "LAST▴")],
)
def test_each_ranking_has_its_order_and_its_arrow(ranking, order, sorted_column):
    session = session_of(A, B, C)
    comparison = CompareState(session)
    comparison.ranking = ranking
    assert order_of(comparison) == order
    heading = words(table_of(Board(session, comparison)))[0]
    assert [title for title in heading.split() if "▴" in title] == [sorted_column]


def test_runs_that_end_together_are_ranked_there_by_their_last_values():
    comparison = CompareState(session_of(evaluated("a", 1.0, 3.0), evaluated("b", 4.0, 2.0)))
    comparison.ranking = "shared"
    assert (order_of(comparison), comparison.ranked_by) == ("ba", "last")
    assert [comparison.shared_value(entry) for entry in comparison.entries] == [2.0, 3.0]


def test_a_metric_with_no_better_direction_is_ranked_by_its_last_value():
    comparison = CompareState(session_of(A, B))
    comparison.metric, comparison.others = "grad_norm", ("loss", "grad_norm")
    comparison.update()
    assert (comparison.ranked_by, comparison.others) == ("last", ("loss",))
    assert comparison.remarks == []


def test_runs_with_no_metric_have_no_leaderboard():
    comparison = CompareState(session_of(posed(history=[])))
    assert (comparison.metric, comparison.result, comparison.ranked_by) == (None, None, "last")
    assert CompareState(session_of()).selected is None


def test_the_marked_runs_are_compared_in_the_colours_of_their_marks():
    session = session_of(A, B, C)
    session.mark(C.run.id, A.run.id)
    comparison = CompareState(session)
    assert (order_of(comparison), identities_of(comparison)) == ("ac", {"c": 0, "a": 1})


def test_a_run_that_was_shown_stays_until_it_is_gone():
    session = session_of(A, B, C)
    comparison = CompareState(session)
    assert identities_of(comparison) == {"b": 0, "a": 1, "c": 2}
    session.filter = "c"
    session.take(Snapshot((A, C)))
    assert order_of(comparison) == "ac"


def test_the_selected_run_is_drawn_on_top_and_one_without_the_metric_not_at_all():
    comparison = CompareState(session_of(A, B, C, posed("d")))
    comparison.select(2)
    assert (comparison.index, comparison.selected) == (2, C)
    traces = comparison.chart("eval_loss").traces
    assert [(trace.label, trace.marker) for trace in traces] == [("a", "2"), ("b", "1"), ("c", "3")]
    assert comparison.last_value(comparison.entries[-1]) is None


def test_a_run_without_the_metric_does_not_decide_the_axis_but_its_own_chart_keeps_to_steps():
    session = session_of(A, B, posed("bare", [{"step": 50, "loss": 1.0}]))
    comparison = CompareState(session)
    session.view = View(axis="epoch")
    comparison.update()
    assert comparison.axis.name == "epoch"
    assert {trace.x_per_step for trace in comparison.chart("loss").traces} == {None}


def test_the_board_has_each_runs_numbers_and_follows_a_new_order():
    session = session_of(A, B, C, posed("d"))
    comparison = CompareState(session)
    board = Board(session, comparison)
    assert words(table_of(board)) == [
        "RUN BEST▴ @STEP AT 200 LAST learning_rate",
        "1 ● b 1.0 100 3 6.0 1e-4",
        "2 ● a 1.5 400 4 1.5 1e-5",
        "3 ● c 2.0 200 2 2.0 1e-3",
        "4 ● d ~1e-4",
    ]
    comparison.ranking, session.cursor = "last", 100
    comparison.update()
    assert words(table_of(board))[:2] == [
        "RUN STEP 100 BEST @STEP AT 200 LAST▴ learning_rate",
        "2 ● a 5 1.5 400 4 1.5 1e-5",
    ]


def test_a_further_metric_gets_a_column_and_a_rising_score_its_own_arrow():
    history = with_evals(
        entries(200), eval_accuracy=[0.5, 0.75], eval_loss=[2.0, 3.0], eval_wer=[9, 8]
    )
    session = session_of(posed("a", history))
    comparison = CompareState(session)
    comparison.metric, comparison.others = "eval_accuracy", ("eval_loss", "eval_wer")
    comparison.update()
    heading, row = words(table_of(Board(session, comparison)))
    assert (heading, row) == ("RUN BEST▾ @STEP eval_loss eval_wer LAST", "1 ● a 0.75 200 2 8 0.75")


@pytest.mark.parametrize(("ranking", "titles"), [("best", "LEVEL▴"), ("last", "LEVEL LAST▴")])
def test_a_level_is_not_repeated_as_the_last_value_unless_that_ranks(ranking, titles):
    session = session_of(posed("a"))
    comparison = CompareState(session)
    comparison.ranking = ranking
    comparison.update()
    heading, row = words(table_of(Board(session, comparison)))
    assert (heading, len(row.removeprefix("1 ● a").split())) == (
        f"RUN {titles}",
        len(titles.split()),
    )


def test_only_the_runs_that_are_drawn_have_a_marker():
    session = session_of(*(evaluated(name, 1.0 + place) for place, name in enumerate("abcdefghi")))
    *_, eighth, ninth = table_of(Board(session, CompareState(session)))
    assert words([eighth, ninth]) == ["8 ● h 8 100 8", "● i 9 100 9"]
    assert styles(eighth)["h"] == "series7"


def test_the_board_has_the_verdicts_and_forecasts_of_a_sweep():
    session = session_of(*Outlooks().added_to([member("good", 1.0), member("poor", 2.0)]))
    heading, good, poor = words(table_of(Board(session, CompareState(session))))
    assert "VERDICT FORECAST" in heading and " leading 1." in good and " stop 2." in poor


def test_each_score_lies_at_its_rate_with_the_marker_of_its_run():
    session = session_of(A, B, C, posed("d"))
    comparison = CompareState(session)
    comparison.versus = "learning_rate"
    rows = texts(EffectChart(session, comparison).draw(60, 12))
    places = {
        marker: next((row.index(marker), y) for y, row in enumerate(rows) if marker in row)
        for marker in ("●1", "●2", "●3")
    }
    assert sorted(places, key=lambda marker: places[marker][0]) == ["●2", "●1", "●3"]
    assert sorted(places, key=lambda marker: places[marker][1]) == ["●3", "●2", "●1"]


def test_the_selected_runs_dot_lies_on_top_of_an_equal_one():
    twins = [evaluated(name, 2.0, learning_rate=1e-4) for name in "ab"]
    session = session_of(*twins, evaluated("c", 3.0, learning_rate=1e-3))
    comparison = CompareState(session)
    comparison.versus = "learning_rate"
    comparison.select(1)
    assert re.findall(r"●\d", "".join(texts(EffectChart(session, comparison).draw(60, 12)))) == [
        "●3",
        "●2",
    ]


def test_runs_with_no_metric_are_still_listed():
    session = session_of(posed("a", history=[]))
    assert words(table_of(Board(session, CompareState(session))))[1:] == ["1 ● a"]


def test_the_numbers_of_a_column_stand_below_each_other():
    session = session_of(A, B)
    session.cursor = 100
    heading, first, second = texts(table_of(Board(session, CompareState(session))))
    end = heading.index("STEP 100") + len("STEP 100")
    assert (first[end - 2 : end], second[end - 2 : end]) == (" 1", " 5")


def test_a_run_without_the_metric_leaves_its_chart_on_the_shared_axis():
    session = session_of(A, B, posed("bare", [{"step": 50, "loss": 1.0}]))
    session.view = View(axis="epoch")
    assert all(trace.x_per_step for trace in CompareState(session).chart("eval_loss").traces)


def test_repeats_with_other_seeds_get_their_mean():
    repeats = [evaluated(f"s{seed}", 3.0, seed, seed=seed, learning_rate=1e-4) for seed in (1, 2)]
    session = session_of(*repeats)
    heading, first, _ = words(table_of(Board(session, CompareState(session))))
    assert "BEST▴ MEAN" in heading and " 1.5" in first
