"""How the first screen shares its height, and the keys that change its rows."""

import pytest

from tests.support.panels import session_of, texts, words
from tests.support.posed import fault, posed
from tsmon.model.report import Guidance
from tsmon.ui.pages.overview import Overview

WORDY = fault(
    guidance=Guidance(tuple(f"Advice number {n} goes on for a while." for n in range(40)))
)


def runs(count, **fields):
    return [posed(f"run{number:02}", **fields) for number in range(count)]


def laid_out(reports, width, height):
    """The number of rows in the table, and the lines between that and the charts."""
    page = Overview(session_of(*reports))
    page.fill(width, height)
    _, table, verdict, *_ = page.compose()
    return table.styles.height.value - 1, texts(verdict.draw(width, height))


@pytest.mark.parametrize(
    ("count", "width", "height", "rows"),
    [
        (5, 80, 20, 5),
        (6, 80, 20, 4),
        (30, 80, 3, 1),
        (30, 80, 24, 6),
        (30, 80, 36, 11),
        (30, 69, 36, 11),
        (30, 68, 36, 8),
        (30, 60, 39, 9),
    ],
)
def test_the_table_has_a_quarter_or_a_third_and_one_line_counts_the_rest(
    count, width, height, rows
):
    found, (first, *_) = laid_out(runs(count), width, height)
    assert found == rows
    assert first.startswith(f" ↓ {count - rows} more" if rows < count else "─ run00")


@pytest.mark.parametrize(
    ("count", "width", "height", "lines"),
    [
        *((1, 80, 17, 1), (1, 80, 18, 3), (1, 80, 19, 3), (1, 80, 20, 4)),
        *((1, 60, 31, 4), (1, 60, 32, 5), (30, 80, 27, 3), (30, 80, 28, 4)),
    ],
)
def test_the_verdict_gets_a_further_line_if_the_charts_can_spare_one(count, width, height, lines):
    _, shown = laid_out(runs(count, findings=[WORDY]), width, height)
    assert len(shown) - 1 - (count > 1) == lines


def test_with_no_chart_the_verdict_may_take_the_rest():
    _, shown = laid_out(runs(1, history=[], findings=[WORDY]), 80, 17)
    assert len(shown) == 1 + 13


@pytest.mark.parametrize(
    ("height", "others_findings", "lines"), [(44, [WORDY], 3), (43, [WORDY], 1), (44, [], 1)]
)
def test_on_a_tall_screen_the_charts_hold_still_beside_a_flagged_run(
    height, others_findings, lines
):
    note = fault(severity="note")
    other = posed("z", state="finished", findings=others_findings)
    _, shown = laid_out([posed("a", findings=[note]), other], 80, height)
    assert (shown[0].startswith("─ a "), len(shown) - 1) == (True, lines)


def test_a_narrow_screen_has_the_state_in_the_rule_if_the_table_has_no_room():
    report = posed("a-name-that-leaves-no-room-for-it", state="stopped")
    assert ["stopped" in laid_out([report], width, 40)[1][0] for width in (50, 120)] == [
        True,
        False,
    ]


def test_all_runs_are_marked_unless_they_are_already():
    session = session_of(*runs(3))
    page = Overview(session)
    page.action_mark()
    assert list(session.marks) == [session.rows[0].run.id]
    page.action_mark_all()
    assert len(session.marks) == 3
    page.action_mark_all()
    assert session.marks == {}


def test_hiding_and_bringing_back_each_say_so():
    session = session_of(*runs(2))
    page = Overview(session)
    page.action_hide()
    assert words([session.notice])[0].startswith("run00 is hidden")
    page.action_hidden()
    page.action_hide()
    assert (words([session.notice]), session.hidden) == (["run00 is back"], set())


def test_an_empty_screen_says_what_is_sought_and_offers_the_demo():
    *_, no_runs, _ = Overview(session_of()).compose()
    said = " ".join(words(no_runs.text(80)))
    assert all(text in said for text in ("No run found in outputs", "checkpoint-N", "tsmon demo"))


def test_the_verdict_keeps_a_margin_at_each_side():
    _, shown = laid_out(runs(1, findings=[WORDY]), 80, 24)
    assert (shown[-1][0], max(map(len, shown[1:]))) == (" ", 79)


def test_a_step_cannot_be_found_in_a_run_with_no_chart():
    page = Overview(session_of(posed(history=[])))
    page.go_to_step(10)
    assert "no chart here" in words([page.session.notice])[0]


def test_the_rule_has_what_tells_a_long_name_from_those_of_the_other_rows():
    reports = [posed(f"{'long-' * 5}lr{rate}{'-name' * 5}") for rate in (1, 2)]
    assert "lr1" in laid_out(reports, 80, 24)[1][0]
