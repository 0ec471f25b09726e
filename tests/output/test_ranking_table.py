"""A leaderboard for a terminal, as Markdown and as JSON."""

import json
import math
from itertools import pairwise

import pytest

from tests.support.staged import finding, logged, staged
from tsmon.model.outlook import Forecast, Outlook, Verdict
from tsmon.model.report import State
from tsmon.output import ranking_table
from tsmon.output.markdown import escaped, markdown
from tsmon.output.outlook import advice_on, format_range
from tsmon.output.ranking_document import ranking_document
from tsmon.sweeps.ranking import RankedRun, Ranking, Repeats, ranked
from tsmon.sweeps.remarks import caveat, remarks
from tsmon.text.lines import plain

NOW = 10_000.0


def entry(name, series, outlook=None, repeats=None, **fields):
    report = staged(logged(100, **series), name=name, **fields)
    best = report.run.curves.best_of("eval_loss") if "eval_loss" in series else None
    return RankedRun(report, best, outlook, repeats, report.run.arguments)


def outlook(verdict, reason, forecast=None):
    return Outlook("eval_loss", forecast, verdict, reason)


AHEAD = entry(
    "a",
    {"eval_loss": [1.23451, 2], "x": [5, math.nan]},
    outlook(Verdict.LEADING, "Ahead.", Forecast(1, 1.2)),
    Repeats(3, 1.5, 0.123),
    arguments={"rank": 8, "seed": 1},
)
BEHIND = entry(
    "b",
    {"eval_loss": [3, 2, 1.23462], "x": [9, 0, 7]},
    outlook(Verdict.STOP, "Behind."),
    ends_at=NOW + 300.26,
    findings=[finding("spike", "warning"), finding("rise", "warning")],
    arguments={"rank": 16},
)
UNSCORED = entry("c", {"loss": [1]}, state=State.CRASHED, max_steps=None)
RANKING = Ranking("eval_loss", -1, (AHEAD, BEHIND, UNSCORED), ("x",), ("rank", "seed"), ())
(REMARK,) = remarks(RANKING)


def lines_of(ranking, width=None):
    return [plain(row).rstrip() for row in ranking_table.ranking_lines(ranking, NOW, width)]


def test_the_table_is_followed_by_the_verdicts_with_stop_first_and_by_the_remarks():
    assert lines_of(RANKING) == [
        "3 runs by best eval_loss (lower is better)",
        "RUN  eval_loss  MEAN       VERDICT  FORECAST    x  AT STEP  DONE  STATE    FLAGS       "
        "rank  seed",
        "a       1.2345  1.5 ±0.12  leading  1 to 1.2  NaN      100   20%  running              "
        "   8     1",
        "b       1.2346             stop                 7      300   30%  running  spike rise  "
        "  16",
        "c            -                                                    crashed",
        "",
        "stop      b: Behind. Stopping saves 5m.",
        "leading   a: Ahead.",
        "",
        REMARK,
    ]


def test_columns_give_way_in_the_order_of_their_use():
    narrowest = {}
    for width in range(98, 20, -3):
        header = next(row for row in lines_of(RANKING, width) if row.startswith("RUN"))
        narrowest |= dict.fromkeys(header.split(), width)
    order = ["STEP", "FLAGS", "STATE", "DONE", "seed", "rank", "FORECAST", "MEAN", "x", "VERDICT"]
    assert all(narrowest[sooner] > narrowest[later] for sooner, later in pairwise(order))


def test_a_level_has_no_step_a_run_is_at_most_done_and_empty_columns_go():
    report = staged(logged(600, loss=[2, 1]), state=State.FINISHED)
    assert lines_of(ranked([report], "loss"))[1:] == [
        "RUN  loss  DONE  STATE",
        "run     1  100%  finished",
    ]


def test_a_further_metric_is_shown_by_its_best_value():
    report = staged(logged(eval_f1=[0.5, 0.75, 0.25]))
    assert [ranking_table.other_value(report, name) for name in ("eval_f1", "kl")] == [0.75, None]


def test_runs_with_one_verdict_for_one_reason_share_a_line():
    def judged(name, verdict, reason):
        return entry(name, {}, outlook(verdict, reason))

    entries = [judged(name, Verdict.CONTINUE, reason) for name, reason in ("ax", "by", "cx")]
    entries += [judged("d", Verdict.LEADING, "x"), judged("e", None, "")]
    advice = ranking_table.all_advice(RANKING._replace(entries=entries), NOW)
    assert [(shared.verdict, shared.names, shared.text) for shared in advice] == [
        ("leading", "d", "x"),
        ("continue", "a, c", "x"),
        ("continue", "b", "y"),
    ]


def test_the_caveat_stands_once_and_above_the_table():
    reports = [
        staged(logged(eval_loss=[1]), name=trainer, arguments={"trainer": trainer})
        for trainer in ("SFTTrainer", "DPOTrainer")
    ]
    ranking = ranked(reports, "eval_loss")
    warning, lines, text = caveat(ranking), lines_of(ranking), markdown(ranking, NOW)
    assert lines[1] == warning and lines.count(warning) == 1
    assert text.splitlines()[2:4] == [warning, ""] and text.count(warning) == 1


def test_markdown_has_the_table_and_a_list_of_the_verdicts_and_remarks():
    lines = markdown(RANKING._replace(entries=(BEHIND, UNSCORED), others=()), NOW).split("\n")
    assert lines == [
        "**2 runs by best eval_loss (lower is better)**",
        "",
        "| Run | eval_loss | Verdict | At step | Done | State | Flags | rank | seed |",
        "| --- | ---: | --- | ---: | ---: | --- | --- | ---: | ---: |",
        "| b | 1.235 | stop | 300 | 30% | running | spike rise | 16 |  |",
        "| c | - |  |  |  | crashed |  |  |  |",
        "",
        "- **stop** b: Behind. Stopping saves 5m.",
        f"- {escaped(REMARK)}",
        "",
    ]


def test_the_json_has_every_field():
    found = json.loads(ranking_document(RANKING, NOW))
    ahead, behind, unscored = found.pop("runs")
    assert found == {
        "schema": 1,
        "metric": "eval_loss",
        "lower_is_better": True,
        "remarks": [REMARK],
    }
    assert ahead == {
        "name": "a",
        "path": "/runs/a",
        "state": "running",
        "step": 200,
        "max_steps": 1000,
        "best": {"value": 1.23451, "step": 100},
        "others": {"x": "NaN"},
        "arguments": {"rank": 8, "seed": 1},
        "forecast": {"low": 1, "high": 1.2},
        "verdict": "leading",
        "reason": "Ahead.",
        "saves": None,
        "repeats": {"runs": 3, "mean": 1.5, "spread": 0.123},
    }
    assert (behind["saves"], behind["forecast"]) == ({"steps": 700, "seconds": 300.3}, None)
    unknown = ("best", "forecast", "verdict", "reason", "saves", "repeats")
    assert [unscored[field] for field in unknown] == [None] * 6
    assert unscored["others"] == {"x": None}


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"step": 400}, "Behind. Stopping saves 600 steps."),
        ({"step": 400, "state": State.CRASHED}, "Behind. Not resuming it saves 600 steps."),
        ({"step": 1200}, "Behind."),
        ({"max_steps": None}, "Behind."),
    ],
)
def test_a_stop_says_what_it_would_save_if_that_is_known(fields, text):
    assert advice_on(staged(**fields), BEHIND.outlook, NOW) == text


@pytest.mark.parametrize(
    ("ends", "text"),
    [((1.234, 1.567), "1.23 to 1.57"), ((1.231, 1.234), "1.231 to 1.234"), ((2, 2.0001), "2")],
)
def test_a_forecast_has_the_digits_that_tell_its_ends_apart(ends, text):
    assert format_range(Forecast(*ends)) == text


def test_a_run_with_no_rival_has_a_forecast_but_no_verdict_or_reason():
    alone = RANKING._replace(entries=[AHEAD._replace(outlook=outlook(None, "", Forecast(1, 2)))])
    assert "FORECAST" in lines_of(alone)[1] and "VERDICT" not in lines_of(alone)[1]
    (run,) = json.loads(ranking_document(alone, NOW))["runs"]
    assert (run["forecast"], run["verdict"], run["reason"]) == ({"low": 1, "high": 2}, None, None)


def test_every_remark_is_in_each_form_of_the_leaderboard():
    broken = staged(logged(eval_loss=[9]), name="d", findings=[finding("nan", spoils=True)])
    ranking = ranked([staged(logged(eval_loss=[1])), broken, UNSCORED.report], "eval_loss")
    *_, on_errors, on_the_unscored = remarks(ranking)
    assert lines_of(ranking)[-2:] == [on_errors, on_the_unscored]
    assert " ".join(lines_of(ranking, 30)).endswith(f"{on_errors} {on_the_unscored}")
    assert markdown(ranking, NOW).splitlines()[-2:] == [f"- {on_errors}", f"- {on_the_unscored}"]
    assert json.loads(ranking_document(ranking, NOW))["remarks"] == remarks(ranking)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *((f"a{char}b", f"a\\{char}b") for char in "\\`*[]|~$#@:"),
        ("_eval_loss_", r"\_eval_loss\_"),
        ("www.a.b: c", r"www\.a.b: c"),
        ("<b>&", "&lt;b&gt;&amp;"),
        ("a\nb", r"a\\nb"),
    ],
)
def test_no_text_is_markup_in_markdown(text, written):
    assert escaped(text) == written
