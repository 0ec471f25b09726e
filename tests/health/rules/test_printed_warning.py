from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries
from tests.support.edges import either_side, findings_with
from tests.support.findings import facts_of, numbers_in
from tests.support.stated_reports import curves_of, run_at
from tsmon.health.judge import judge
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


def test_each_kind_is_one_finding_from_the_newest_log():
    def console(*warnings):
        return Recording(CONSOLE, warnings=tuple(PrintedWarning(*pair) for pair in warnings))

    newest = console((WarningKind.SLOW_4_BIT, "new"))
    older = console((WarningKind.SLOW_4_BIT, "old"), (WarningKind.NEW_LAYERS, "head"))
    found = judge(run_at(100, recordings=(newest, older)), THEN).findings
    assert [(finding.subject, *facts_of(finding)[:4]) for finding in found] == [
        ("NEW_LAYERS", "warning", None, 0, 100),
        ("SLOW_4_BIT", "note", None, 0, 100),
    ]
    assert ('"new"' in found[1].message, "bnb_4bit" in found[1].advice) == (True, True)


@either_side("rows", {149: "note", 150: "warning"})
def test_a_known_batch_counts_with_its_accumulation_and_its_ranks(rows, expected):
    batch = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 3, "world_size": 5}
    console = Recording(CONSOLE, warnings=(PrintedWarning(WarningKind.IGNORED_ROW, "", 0, rows),))
    curves = curves_of(entries(100), **batch)
    assert (
        findings_with(recordings=(console,), curves=curves)["printed-warning"].severity == expected
    )


def test_the_ignored_rows_before_and_in_training_are_added_up():
    assert numbers_in(printed(before_training=7, in_training=500).message) == "507"


def test_without_a_known_end_only_the_rows_in_training_count():
    console = Recording(CONSOLE, warnings=(PrintedWarning(WarningKind.IGNORED_ROW, "", 9000, 64),))
    curves = replace(curves_of(entries(100)), max_steps=None)
    assert findings_with(recordings=(console,), curves=curves)["printed-warning"].severity == "note"


def test_a_batch_of_unknown_ranks_is_taken_as_one():
    console = Recording(CONSOLE, warnings=(PrintedWarning(WarningKind.IGNORED_ROW, "", 0, 10),))
    curves = curves_of(entries(100), per_device_train_batch_size=2)
    assert (
        findings_with(recordings=(console,), curves=curves)["printed-warning"].severity == "warning"
    )


CURES = {
    WarningKind.NEW_LAYERS: "no extra prefix",
    WarningKind.IGNORED_ROW: "template",
    WarningKind.CACHE_FLUSH: "Lower the batch size",
    WarningKind.SLOW_4_BIT: "`bnb_4bit_compute_dtype`",
    WarningKind.LEFT_PADDING: 'padding_side="right"',
    WarningKind.USED_FOLDER: "`output_dir`",
}


@pytest.mark.parametrize("kind", WarningKind)
def test_each_kind_has_its_own_advice(kind):
    assert CURES[kind] in printed(kind, in_training=1000).advice
