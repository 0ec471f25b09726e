"""The rule that names a run, and the lines below it."""

import re
from pathlib import Path

import pytest

from tests.support.builders import THEN, entries, with_evals
from tests.support.panels import styles, texts, words
from tests.support.posed import ALIVE, fault, posed
from tsmon.model.evidence import Conclusion
from tsmon.model.outlook import Outlook, Verdict
from tsmon.model.report import Guidance
from tsmon.model.run import Problem
from tsmon.text.lines import line, plain, width_of
from tsmon.ui.widgets.verdict import cause_lines, facts_line, heading, short_name, verdict

ALL = "state", "flags", "age"
PROBLEM = Problem(Path("/runs/run/a.log"), "cut off")
FLAGS = fault(), fault("overfitting", "warning")
LIVE = posed(evidence=(ALIVE,), epoch=0.1)


def parts_of(rule):
    return [part.strip() for part in re.split("─+", plain(rule)) if part.strip()]


FACTS = "step 100 of 1000 · epoch 0.1"
HEADINGS = {
    "all is in the table": (LIVE, 80, ALL, ["name · No flags", FACTS]),
    "no state": (LIVE, 80, ["flags"], ["name · running · No flags", FACTS]),
    "no flags": (LIVE._replace(findings=FLAGS), 80, ["state"], ["name · zero-loss", FACTS]),
    "a flag in the table": (LIVE._replace(findings=FLAGS), 80, ALL, ["name", FACTS]),
    "a problem": (posed(problems=(PROBLEM,)), 80, ALL, ["name", "step 100 of 1000"]),
    "nothing logged": (posed(history=[]), 80, ALL, ["name"]),
    "just room": (LIVE, 50, ALL, ["name · No flags", FACTS]),
    "narrow": (LIVE, 49, ALL, ["name · No flags", "step 100 of 1000"]),
}


@pytest.mark.parametrize(("report", "width", "in_table", "parts"), HEADINGS.values(), ids=HEADINGS)
def test_the_rule_says_what_the_table_does_not(report, width, in_table, parts):
    rule = heading(report, "name", THEN, width, in_table)
    assert (parts_of(rule), width_of(rule)) == (parts, width)
    assert plain(rule).startswith("─ name") and plain(rule).endswith("──"[len(parts) - 1 :])


def test_in_a_wide_pane_the_main_facts_come_before_the_word_that_there_are_no_flags():
    name = "n" * 30
    assert parts_of(heading(LIVE, name, THEN, 75, ALL)) == [name, FACTS]
    assert parts_of(heading(LIVE, name, THEN, 76, ALL)) == [f"{name} · No flags", FACTS]


@pytest.mark.parametrize(
    ("state", "in_table", "has_age"),
    [("unfinished", ["state"], True), ("unfinished", ALL, False), ("stopped", ["state"], False)],
)
def test_a_narrow_pane_begins_with_the_age_of_an_unfinished_run(state, in_table, has_age):
    report = posed(state=state, wrote_at=THEN - 7200)
    facts = parts_of(heading(report, "name", THEN, 60, in_table))[1]
    assert bool(re.fullmatch(r"2h\w* ago · step 100 of 1000", facts)) == has_age


def test_a_fact_that_does_not_fit_leaves_room_for_a_shorter_one():
    assert plain(facts_line(LIVE, THEN, 80, line("name"))) == f"name · {FACTS}"
    assert plain(facts_line(LIVE, THEN, 20, line("name"))) == "name · epoch 0.1"


def test_a_long_name_keeps_what_tells_it_from_its_neighbours():
    first, second = (posed(f"{'long-' * 5}{rate}{'-name' * 5}") for rate in ("lr1", "lr2"))
    name = short_name(first, [second], 60)
    assert ("lr1" in name, len(name) <= 20) == (True, True)
    assert short_name(posed("a\x1b"), [], 60) == "a\\x1b"


@pytest.mark.parametrize(
    ("width", "shown"),
    [(40, "▲ The loss rose. It did so twice."), (20, "▲ The loss rose."), (12, "▲ The loss…")],
)
def test_a_cause_is_cut_between_its_sentences_if_it_can_be(width, shown):
    flag = fault(severity="warning", message="The loss rose. It did so twice.")
    assert texts(cause_lines(flag, width, 1))[0].startswith(shown.rstrip("…"))
    assert texts(cause_lines(flag, width, 1))[0][-1] == shown[-1]


NOTE = fault("lr-jump", "note", message="It jumped.", guidance=Guidance(("Look.",)))
JOBS_NOTE = fault("no-log", "note", metric=None, message="No log.", guidance=Guidance(("Log.",)))


@pytest.mark.parametrize(
    ("findings", "shown"),
    [
        ([NOTE, JOBS_NOTE], ["· It jumped."]),
        ([JOBS_NOTE, NOTE], ["· No log. Log."]),
        ([fault(), NOTE], ["✖ It has zero-loss."]),
    ],
)
def test_the_first_note_shows_unless_there_is_a_flag(findings, shown):
    assert words(verdict(posed(findings=findings), THEN, 80, 5)) == shown


@pytest.mark.parametrize(("height", "count"), [(1, 1), (5, 2)])
def test_a_note_on_a_curve_takes_two_lines_at_most(height, count):
    note = fault("lr-jump", "note", message="It jumped" + " and jumped" * 20)
    lines = verdict(posed(findings=[note]), THEN, 40, height)
    assert (len(lines), texts(lines)[-1][-1]) == (count, "…")
    assert "dim" in styles(lines[0]).values()


@pytest.mark.parametrize(("height", "count"), [(3, 3), (2, 2), (1, 1)])
def test_the_worst_flag_comes_first_and_leaves_room_for_a_problem(height, count):
    flag = fault(guidance=Guidance(("Lower the rate.",)))
    lines = words(verdict(posed(findings=[flag, FLAGS[1]], problems=(PROBLEM,)), THEN, 80, height))
    assert (len(lines), lines[0].startswith("✖ It has zero-loss.")) == (count, True)
    assert lines[-1].endswith("a.log: cut off" if height > 1 else "4 see 1 more flag")
    assert "Lower the rate." in " ".join(lines)


@pytest.mark.parametrize(
    ("state", "judged", "is_shown"),
    [
        ("running", Verdict.STOP, True),
        ("running", Verdict.CONTINUE, False),
        ("stopped", Verdict.STOP, False),
    ],
)
def test_only_a_live_run_is_said_to_be_worth_stopping(state, judged, is_shown):
    report = posed(state=state)._replace(outlook=Outlook("loss", None, judged, "It lags."))
    lines = words(verdict(report, THEN, 80, 3))
    assert [row.startswith("stop It lags.") for row in lines] == [True] * is_shown


def test_an_early_stop_is_explained():
    history = with_evals(entries(300), eval_loss=[1.5, 1.6, 1.55])
    report = posed(history=history, state="finished", finished=True, evidence=(Conclusion(),))
    (row,) = words(verdict(report, THEN, 200, 3))
    assert row.startswith("· ") and "since step 100" in row


def test_a_long_note_is_cut_to_the_room_that_a_problem_leaves():
    note = fault("no-log", "note", metric=None, message="No log" + " and no log" * 20)
    lines = texts(verdict(posed(findings=[note], problems=(PROBLEM,)), THEN, 60, 3))
    assert (len(lines), "cut off" in lines[0], lines[-1][-1]) == (3, True, "…")
