"""The rows, the selection and the marks that all pages share."""

from pathlib import Path

from tests.support.panels import session_of
from tests.support.posed import posed
from tsmon.model.outlook import Placing
from tsmon.model.report import Snapshot
from tsmon.model.run_id import RunId

A, B, C = map(posed, "abc")


def names(reports):
    return "".join(report.run.name for report in reports)


def test_a_sweep_is_in_the_order_of_its_places():
    second, first = (
        posed(name, state="finished")._replace(placing=Placing("loss", place))
        for name, place in (("a", 2), ("b", 1))
    )
    assert names(session_of(second, first).rows) == "ba"


def test_rows_keep_their_places_while_keys_are_pressed_and_new_ones_come_last():
    session = session_of(B, C)
    session.take(Snapshot((C, B, A)))
    assert names(session.rows) == "abc"
    session = session_of(B, C)
    session.touch()
    session.take(Snapshot((C, B, A)))
    assert (names(session.rows), session.index, session.report) == ("bca", 0, B)


def test_a_run_is_found_whether_it_has_a_row_or_not():
    session = session_of(A, B, C)
    session.toggle_hidden(B.run.id)
    assert [session.find(report.run.id) for report in (A, B, C)] == [A, B, C]
    assert [session.place_of(report.run.id) for report in (A, B, C)] == [0, None, 1]
    assert session.find(posed("d").run.id) is None


def test_a_job_is_found_as_the_run_that_it_has_joined():
    session, job = session_of(), RunId.of_process(7)
    session.take(Snapshot((A, B), moved={job: B.run.id}))
    assert session.find(job) == B


def test_only_a_selected_run_that_is_to_stay_outlasts_the_filter():
    session = session_of(A, B, C)
    session.select(1)
    session.keeps_selected = True
    session.take(session.snapshot)
    assert names(session.rows) == "abc"
    session.filter = "c"
    session.take(session.snapshot)
    assert (names(session.rows), session.report) == ("bc", B)
    session.keeps_selected = False
    session.take(session.snapshot)
    assert names(session.rows) == "c"


def test_a_mark_keeps_its_colour_and_the_next_takes_the_first_that_is_free():
    session = session_of(A, B, C)
    session.mark(A.run.id, B.run.id)
    session.toggle_mark(A.run.id)
    session.mark(B.run.id)
    session.toggle_mark(C.run.id)
    assert session.marks == {B.run.id: 1, C.run.id: 0}


def test_a_hidden_run_loses_its_mark_and_comes_back_at_the_second_toggle():
    session = session_of(A, B, C)
    session.mark(A.run.id, B.run.id)
    session.toggle_hidden(A.run.id)
    assert (names(session.rows), names(session.hidden_reports)) == ("bc", "a")
    assert list(session.marks) == [B.run.id]
    session.shows_hidden = True
    session.arrange()
    assert names(session.rows) == "a"
    session.toggle_hidden(A.run.id)
    assert names(session.rows) == "abc"


def test_hidden_runs_are_remembered_by_their_place_but_a_process_is_not():
    session = session_of()
    session.hidden = {RunId("files", Path(path)) for path in ("/d", "/b", "/c", "/a")}
    session.hidden |= {RunId.of_process(7), RunId("files", Path("/a"), "box")}
    assert session.choices.hidden == ("/a", "/b", "/c", "/d", "box:/a")
