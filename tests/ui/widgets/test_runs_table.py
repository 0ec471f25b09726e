"""The overview's table."""

import pytest

from tests.support.builders import THEN, entries
from tests.support.panels import session_of, styles, table_of, texts, words
from tests.support.posed import fault, posed
from tsmon.model.report import Snapshot
from tsmon.ui.widgets.runs_table import RunsTable


def finished(name, rate=1e-4, **fields):
    return posed(name, state="finished", arguments={"learning_rate": rate}, **fields)


def heading_of(table, width=160):
    return words(table_of(table, width))[0]


def test_a_marked_run_has_its_marker_and_all_rows_make_room_for_it():
    session = session_of(finished("a"), finished("b"))
    table = RunsTable(session)
    assert [row[:6] for row in texts(table_of(table))] == ["  RUN ", "✓ a   ", "✓ b   "]
    session.mark(session.rows[1].run.id)
    assert [row[:7] for row in texts(table_of(table))] == ["    RUN", "  ✓ a  ", "1 ✓ b  "]


@pytest.mark.parametrize("is_marked", [False, True])
def test_the_rows_keep_within_the_width(is_marked):
    session = session_of(finished("long-" * 30))
    if is_marked:
        session.mark(session.rows[0].run.id)
    assert max(map(len, texts(table_of(RunsTable(session), 60)))) == 59


def test_a_column_that_was_shown_stays_until_the_user_asks_for_others():
    session = session_of(finished("a", 1e-4), finished("b", 1e-3))
    table = RunsTable(session)
    assert "learning_rate" in heading_of(table)
    session.take(Snapshot((finished("a", 1e-4),)))
    assert "learning_rate" in heading_of(table)
    session.filter = "a"
    assert "learning_rate" not in heading_of(table)


def test_columns_that_were_shown_while_loading_do_not_stay():
    session = session_of(finished("a", 1e-4), finished("b", 1e-3))
    session.is_loaded = False
    table = RunsTable(session)
    heading_of(table)
    session.take(Snapshot((finished("a", 1e-4),), pending=1))
    assert "learning_rate" not in heading_of(table)


def test_a_row_follows_its_run_the_clock_and_the_chosen_columns():
    session = session_of(posed("a", wrote_at=THEN - 7200), posed("b"))
    table = RunsTable(session)
    assert "10%" in texts(table_of(table, 160))[2]
    session.take(Snapshot((session.rows[0], posed("b", entries(200)))))
    assert "20%" in texts(table_of(table, 160))[2]
    session.clock = lambda: THEN + 3600
    assert " 3h" in texts(table_of(table, 160))[1]
    session.columns = ["step"]
    assert "step" in heading_of(table) and " 200 " in texts(table_of(table, 160))[2]


@pytest.mark.parametrize(("field", "title"), [("name", "RUN▴"), ("progress", "PROGRESS")])
def test_only_the_sorted_column_has_an_arrow(field, title):
    session = session_of(posed("a"))
    session.sort = field
    (marked,) = [word for word in heading_of(RunsTable(session)).split() if word[-1] in "▴▾"]
    assert marked.startswith(title)


@pytest.mark.parametrize("is_marked", [False, True])
def test_a_column_is_said_to_have_room_just_if_it_is_drawn(is_marked):
    session = session_of(posed("a-name-that-leaves-no-room", findings=[fault()]))
    if is_marked:
        session.mark(session.rows[0].run.id)
    table, widths = RunsTable(session), range(60, 80)
    said = [table.has_column("flags", width) for width in widths]
    assert said == ["FLAGS" in heading_of(table, width - 1) for width in widths]
    assert (said[0], said[-1], table.has_column("unknown", 200)) == (False, True, False)


@pytest.mark.parametrize(
    ("selected", "counts"),
    [
        (0, "↓ 4 more 1 running 1 ✖ 2 ▲"),
        (3, "↓ 2 more 1 ▲ ↑ 2 more 2 running"),
        (5, "↑ 4 more 3 running 1 ✖ 1 ▲"),
    ],
)
def test_the_runs_out_of_sight_are_counted_with_their_flags(selected, counts):
    warning = [fault(severity="warning")]
    session = session_of(
        *(posed("a"), posed("b"), posed("c", findings=[fault()])),
        *(finished("d", findings=warning), finished("e", findings=warning), finished("f")),
    )
    session.sort = "name"
    session.arrange()
    session.select(selected)
    edge = RunsTable(session).edge_line(2, 80)
    assert words([edge]) == [counts]
    assert [style for text, style in styles(edge).items() if "▲" in text] == ["warning"]


def test_rows_far_down_a_long_table_are_those_of_their_runs():
    session = session_of(*(posed(f"run{number}", []) for number in range(90)))
    session.select(85)
    rows = words(RunsTable(session).table(range(84, 87), 80))[1:]
    assert [row.split()[1] for row in rows] == ["run84", "run85", "run86"]
