"""A flag's cause and remedy in a few lines."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.panels import styles, texts, words
from tests.support.posed import fault, posed, with_a_job
from tsmon.model.evidence.remote import Remote
from tsmon.model.recording import STATE, Origin, Recording
from tsmon.model.report import Guidance
from tsmon.ui.widgets.advice import advice_lines, sentences_of

REMEDIES = "Lower the rate, and warm up for longer, too.", "It is too high.", "Or clip."
FLAG = fault(
    message="The loss rose. It did so twice.",
    guidance=Guidance(REMEDIES),
    spoils=True,
    checkpoint_before=Path("/runs/run/checkpoint-40"),
)
AT_RISK = replace(FLAG, guidance=Guidance(REMEDIES, "Copy it now."))
LOG = Recording(STATE, origin=Origin(last_bytes=(b"Traceback",)))


def advice(flag, width, most):
    return advice_lines(posed(findings=[flag]), flag, width, most)


def test_a_sentence_ends_only_before_the_start_of_another():
    assert sentences_of("It is 0.5, e.g. here. Why? `tsmon` knows.") == [
        *("It is 0.5, e.g. here.", "Why?", "`tsmon` knows.")
    ]
    assert sentences_of("") == []


def test_with_room_the_cause_the_checkpoint_and_the_remedy_each_have_a_line():
    assert texts(advice(FLAG, 80, 3)) == [
        "✖ The loss rose. It did so twice.",
        "  Last checkpoint before it: checkpoint-40.",
        "  " + " ".join(REMEDIES),
    ]


@pytest.mark.parametrize(
    "flag", [replace(FLAG, active=False), replace(FLAG, checkpoint_before=None)]
)
def test_a_checkpoint_is_named_only_if_there_is_one_and_a_reason_to_go_back(flag):
    assert len(advice(flag, 80, 3)) == 2


CAUSE, DETAIL, LAST = (
    "✖ The loss rose.",
    "It did so twice.",
    "Last checkpoint before it: checkpoint-40.",
)


@pytest.mark.parametrize(
    ("width", "parts"),
    [
        (145, [CAUSE, DETAIL, LAST, *REMEDIES]),
        (140, [CAUSE, DETAIL, *REMEDIES[:2], "4 read on"]),
        (105, [CAUSE, DETAIL, *REMEDIES[:2], "4 read on"]),
        (104, [CAUSE, *REMEDIES[:2], "4 read on"]),
        (72, [CAUSE, REMEDIES[0], "4 read on"]),
        (71, [CAUSE, "Lower the rate, and warm up for longer…", "4 read on"]),
        (60, [CAUSE, "Lower the rate, and warm up for…", "4 read on"]),
        (59, [CAUSE, "4 read on"]),
        (20, ["✖ The loss rose. It…"]),
    ],
)
def test_in_one_line_the_least_needed_sentences_give_way(width, parts):
    assert words(advice(FLAG, width, 1)) == [" ".join(parts)]


def test_a_warning_of_rotation_outlasts_the_remedy():
    (row,) = advice(AT_RISK, 60, 1)
    assert words([row]) == [f"{CAUSE} Copy it now. Ctrl+K keep it 4 read on"]
    found = styles(row)
    assert [found[text] for text in ("✖", "The loss rose.", "Copy it now.", "4")] == [
        *("error", "bold", "warning", "accent bold")
    ]


def test_the_keys_stand_at_the_right_of_the_last_line_or_else_below_it():
    last = "  " + " ".join(REMEDIES)
    assert texts(advice(AT_RISK, 87, 4))[2:] == [f"{last}  Ctrl+K keep it"]
    assert texts(advice(AT_RISK, 86, 4))[2:] == [last, "Ctrl+K keep it".rjust(86)]


BRIEF = fault(message="Bad.", spoils=True)
HARMLESS = fault(message="Bad.")
KEYS = {
    "a job that can be ended": (with_a_job(posed(findings=[BRIEF])), "X stop the job"),
    "no job": (posed(findings=[BRIEF]), ""),
    "no harm": (with_a_job(posed(findings=[HARMLESS])), ""),
    "a crash with a log": (posed(state="crashed", findings=[BRIEF], recordings=(LOG,)), "7 log"),
    "a crash with none": (posed(state="crashed", findings=[BRIEF]), ""),
    "a log and no crash": (posed(findings=[BRIEF], recordings=(LOG,)), ""),
    "further flags": (posed(findings=[BRIEF, FLAG, FLAG]), "4 see 2 more flags"),
}


@pytest.mark.parametrize(("report", "keys"), KEYS.values(), ids=KEYS)
def test_only_keys_that_would_work_are_offered(monkeypatch, report, keys):
    monkeypatch.setattr("tsmon.actions.ending.is_a_kernel", lambda _: False)
    assert words(advice_lines(report, report.flags[0], 80, 3)) == [f"✖ Bad. {keys}".strip()]


def test_a_checkpoint_on_another_host_cannot_be_kept_by_a_key():
    report = posed(findings=[AT_RISK], evidence=(Remote("box"),))
    assert texts(advice_lines(report, AT_RISK, 80, 3))[-1].endswith("Or clip.")


def test_the_key_of_the_flags_tab_is_offered_once():
    report = posed(findings=[AT_RISK, FLAG])
    (row,) = words(advice_lines(report, AT_RISK, 70, 1))
    assert row == f"{CAUSE} Copy it now. Ctrl+K keep it 4 see 1 more flag"
