"""What a judged run says of itself."""

from dataclasses import replace

import pytest

from tests.support.builders import NAN, THEN
from tests.support.made_reports import flag, points, report_of
from tsmon.model.outlook import Outlook, Placing, Verdict
from tsmon.model.report import Guidance, RateGuess, Snapshot, State, Status


def test_advice_has_what_is_urgent_first_and_the_command_last():
    guidance = Guidance(("Fix it.", RateGuess.MAYBE_LOW), "It rotates.", "Keep it.", "train()")
    remedy = f"Fix it. {RateGuess.MAYBE_LOW}"
    assert (guidance.remedy, guidance.rate_guess) == (remedy, RateGuess.MAYBE_LOW)
    advice = replace(flag(), guidance=guidance).advice
    assert advice == f"It rotates. Keep it. {remedy} To resume: train()"


def test_advice_leaves_no_gap_for_a_part_that_it_lacks():
    guidance = Guidance(("Fix it.",))
    assert (replace(flag(), guidance=guidance).advice, guidance.rate_guess) == ("Fix it.", None)


@pytest.mark.parametrize(
    ("finding", "spoils", "calls_for_a_checkpoint"),
    [
        (flag("warning", spoils=True), True, True),
        (flag("note", spoils=True), False, False),
        (flag(spoils=True, active=False), False, False),
        (flag(), False, False),
        (flag(is_halt=True), False, True),
    ],
)
def test_lasting_harm_or_a_halt_calls_for_a_checkpoint(finding, spoils, calls_for_a_checkpoint):
    assert (finding.spoils, finding.calls_for_a_checkpoint) == (spoils, calls_for_a_checkpoint)


def test_flags_are_the_warnings_and_errors_that_nothing_explains():
    flags = [flag("error", "a"), flag("warning", "a"), flag("warning", "b")]
    report = report_of("run", (), *flags, flag("note", "c"), flag("error", "d", caused_by="a"))
    assert (report.flags, report.flag_names) == (flags, {"a": "error", "b": "warning"})


@pytest.mark.parametrize(
    ("severities", "worst"), [(["note"], None), (["warning", "error", "note"], "error")]
)
def test_the_worst_severity_is_no_note(severities, worst):
    assert report_of("run", (), *map(flag, severities)).worst == worst


NOISY = points([1.0, 3.0] * 50, "loss", every=1)


@pytest.mark.parametrize(
    ("placing", "best", "is_winner"),
    [
        (None, ("eval_loss", 1, 200), False),
        (Placing("eval_f1", 1), ("eval_f1", 0.7, 100), True),
        (Placing("eval_wer", 2), ("eval_loss", 1, 200), False),
        (Placing("loss", None), ("eval_loss", 1, 200), False),
    ],
)
def test_the_best_is_by_the_sweeps_metric_if_that_is_an_evaluation(placing, best, is_winner):
    history = NOISY + points([2, 1]) + points([0.7, 0.6], "eval_f1")
    report = report_of("run", history)._replace(placing=placing)
    assert (report.best, report.is_winner) == (best, is_winner)


@pytest.mark.parametrize(
    ("finding", "shown"),
    [
        (flag(metric="loss"), 3),
        (flag(metric="grad_norm"), 2),
        (flag(metric="loss", active=False), 2),
        (flag("warning", metric="loss"), 2),
    ],
)
def test_only_an_active_error_of_a_metric_shows_its_last_value(finding, shown):
    assert report_of("run", NOISY, flag(), finding).current("loss") == pytest.approx(shown)


def test_an_outlook_is_by_one_metric():
    plain, outlook = report_of(), Outlook("eval_loss", None, Verdict.STOP)
    report = plain._replace(outlook=outlook)
    assert (report.verdict, report.outlook_by("eval_loss")) == (Verdict.STOP, outlook)
    assert [plain.verdict, plain.outlook_by("eval_loss"), report.outlook_by("loss")] == [None] * 3


def test_a_run_that_waits_is_live_for_a_day():
    def live_states(wrote_at):
        return {state for state in State if report_of(state=state, wrote_at=wrote_at).is_live(THEN)}

    always = {"running", "hung", "queued"}
    assert live_states(THEN - 86399) == live_states(None) == {"waiting", *always}
    assert live_states(THEN - 86400) == always


def test_age_and_eta_are_never_negative():
    report = report_of(wrote_at=THEN)._replace(status=Status(State.RUNNING, ends_at=THEN + 50))
    assert (report.age(THEN - 10), report.eta(THEN - 10)) == (0, 60)
    assert (report.age(THEN + 70), report.eta(THEN + 70)) == (70, 0)


def test_a_snapshot_has_curves_once_any_run_has_an_entry():
    assert not Snapshot((report_of(),)).has_curves
    assert Snapshot((report_of(), report_of("b", points([NAN])))).has_curves
