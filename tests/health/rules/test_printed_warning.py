import pytest

from tests.support.edges import either_side, findings_with
from tsmon.model.printed_warning import PrintedWarning, WarningKind
from tsmon.model.recording import CONSOLE, Recording


def printed(kind=WarningKind.IGNORED_ROW, step=100, **counts):
    console = Recording(CONSOLE, warnings=(PrintedWarning(kind, "the words", **counts),))
    return findings_with(recordings=(console,), step=step).get("printed-warning")


def level(*arguments, **counts):
    found = printed(*arguments, **counts)
    return found and found.severity


@either_side("rows", {63: None, 64: "note", 319: "note", 320: "warning"})
def test_a_hundredth_of_the_rows_is_a_note_and_a_twentieth_a_warning(rows, expected):
    assert level(in_training=rows) == expected


@either_side("rows", {3199: "note", 3200: "warning"})
def test_rows_from_before_training_are_set_against_the_whole_run(rows, expected):
    assert level(before_training=rows) == expected


@either_side("rows", {9: None, 10: "note"})
def test_it_takes_ten_rows(rows, expected):
    assert level(step=10, in_training=rows) == expected


@either_side("step", {9: None, 10: "warning"})
def test_and_ten_steps(step, expected):
    assert level(step=step, in_training=500) == expected


@either_side("flushes", {24: None, 25: "note"})
def test_the_cache_must_be_flushed_in_a_quarter_of_the_steps(flushes, expected):
    assert level(WarningKind.CACHE_FLUSH, in_training=flushes) == expected


@pytest.mark.parametrize("kind", WarningKind)
def test_each_kind_is_quoted(kind):
    assert "the words" in printed(kind, in_training=1000).message


def test_new_layers_are_a_warning_before_the_first_step():
    assert level(WarningKind.NEW_LAYERS, step=0, before_training=1) == "warning"
