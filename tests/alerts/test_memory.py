"""Which changes of a run are printed, and which of those are alerts."""

from dataclasses import replace

import pytest

from tests.support.alert_stories import (
    CRASHED,
    FINISH,
    FLAG,
    OVER,
    STOP,
    Story,
    finished,
    grown,
    training,
)
from tests.support.builders import THEN
from tests.support.stated_reports import (
    ALIVE,
    FAULT,
    HALT,
    flag,
    healthy_curves,
    report_at,
    saved_at,
)
from tsmon.alerts.sent import SentAlerts, SentFinding
from tsmon.model.curves import NanSteps
from tsmon.model.evidence import Crash
from tsmon.model.evidence.remote import Remote
from tsmon.model.outlook import Outlook, Verdict
from tsmon.model.report import Snapshot, State, Traits

WARNING = flag("slowdown", "warning")
HALF_WRITTEN = saved_at(100), saved_at(200, missing=("state",))


def test_what_was_sent_is_a_copy_with_each_finding_by_its_rule_and_limit():
    story = training()
    limit = flag("threshold", "warning", (110, 120), subject="kl>1")
    story.sees(grown(200, FAULT, limit, flag("remark", "note")), after=5)
    sent = story.tracker.sent_so_far(THEN + 6)
    story.sees(grown(300, *CRASHED), after=9)
    findings = {
        "zero-loss": SentFinding("error", 200, is_halt=False, time=THEN + 5),
        "threshold kl>1": SentFinding("warning", 120, is_halt=False, time=THEN + 5),
    }
    assert sent == (THEN + 6, {"/runs/run": SentAlerts(200, was_training=True, findings=findings)})
    assert story.sent.findings == {
        **{key: old._replace(cleared_at=THEN + 9) for key, old in findings.items()},
        "halt": SentFinding("error", 100, is_halt=True, time=THEN + 9),
    }


def test_a_run_is_noted_as_training_until_its_finish_has_been_alerted():
    story = training()
    last_save = grown(1000, State.FINISHED, ALIVE)
    assert (story.sees(last_save), story.sent) == ([], SentAlerts(1000, was_training=True))
    assert story.sees(last_save, after=3601) == [FINISH]
    assert story.sent == SentAlerts(1000, finished_at=1000)
    assert story.alerts_in(grown(1000), finished(1000)) == []


def test_a_download_is_not_noted_as_training():
    story = Story()
    story.sees(report_at(100))
    assert story.sent == SentAlerts(100)


def test_a_finding_is_printed_when_it_comes_goes_and_returns():
    story = training()
    reports = [(FAULT, WARNING), (FAULT, WARNING), (WARNING, OVER), (OVER,), (FAULT,)]
    assert [story.sees(grown(200, *findings)) for findings in reports] == [
        [FLAG, "finding run: slowdown!"],
        [],
        ["resolved run: zero-loss"],
        ["resolved run: slowdown"],
        ["finding run: zero-loss"],
    ]


def test_a_fault_that_is_over_when_first_seen_is_alerted_and_never_resolved():
    story = training()
    assert [story.sees(grown(step, OVER)) for step in (300, 400)] == [[FLAG], []]


@pytest.mark.parametrize(("step", "alerts"), [(199, [FLAG]), (200, [])])
def test_a_resume_undoes_only_the_alerts_on_later_steps(step, alerts):
    story = training()
    story.sees(grown(300, FAULT))
    assert story.alerts_in(grown(step), grown(300, FAULT)) == alerts


def test_a_fault_that_is_ahead_of_the_runs_step_is_alerted_once():
    assert training().alerts_in(grown(190, FAULT), grown(190, FAULT)) == [FLAG]


def test_the_next_attempts_first_lines_do_not_repeat_a_crash():
    reports = grown(100, *CRASHED), grown(100, Crash("ValueError")), grown(100, *CRASHED)
    assert training().alerts_in(*reports) == [STOP]


@pytest.mark.parametrize(
    ("later", "is_alerted"),
    [({}, False), ({"first_step": 201}, True), ({"first_step": 201, "metric": None}, False)],
    ids=["the same stretch", "a new stretch", "not of a curve"],
)
def test_after_an_hour_only_a_new_stretch_of_a_curve_is_alerted_again(later, is_alerted):
    story = training()
    story.sees(grown(200, FAULT))
    events = story.sees(grown(300, replace(FAULT, last_step=300, **later)), after=3601)
    assert events == [FLAG] * is_alerted


def test_the_calm_counts_from_the_last_time_that_a_fault_went():
    story = training()
    reports = {0: (FAULT,), 1: (), 2: (FAULT,), 3000: (), 6000: (FAULT,)}
    events = [story.sees(grown(200, *found), after=seconds) for seconds, found in reports.items()]
    assert events[-1] == ["finding run: zero-loss"]


@pytest.mark.parametrize(("severity", "alerts"), [("error", []), ("warning", [FLAG])])
def test_a_cause_is_alerted_after_its_effect_only_if_it_is_graver(severity, alerts):
    story, effect = training(), flag("nan-grad", severity)
    story.sees(grown(200, effect))
    assert story.alerts_in(grown(200, FAULT, replace(effect, caused_by=FAULT.rule))) == alerts


def test_an_effect_from_before_the_start_does_not_silence_its_cause():
    effect = flag("nan-grad", active=False)
    later = grown(300, FAULT, replace(effect, caused_by=FAULT.rule))
    assert Story(report_at(200, effect)).alerts_in(later) == [FLAG]


@pytest.mark.parametrize(
    ("nans", "state", "alerts"),
    [
        (NanSteps(199, 200, 2, 199, is_ongoing=True), State.RUNNING, []),
        (NanSteps(199, 200, 2, 199, is_ongoing=True), State.STOPPED, [FLAG]),
        (NanSteps(209, 210, 2, 209, is_ongoing=True), State.RUNNING, [FLAG]),
    ],
    ids=["it may yet last", "no step will follow", "of other steps"],
)
def test_an_alert_on_a_nan_waits_only_while_it_may_last(nans, state, alerts):
    report = grown(210, state, OVER, curves=replace(healthy_curves(210), nans=nans))
    assert training().alerts_in(report) == alerts


@pytest.mark.parametrize(
    ("step", "facts", "checkpoints", "noted"),
    [
        (200, CRASHED, HALF_WRITTEN, 200),
        (200, (WARNING,), HALF_WRITTEN, 200),
        (200, CRASHED, (saved_at(100), HALF_WRITTEN[1]._replace(saving=True)), 200),
        (200, (WARNING,), (saved_at(100), HALF_WRITTEN[1]._replace(saving=True)), None),
        (200, (), HALF_WRITTEN, None),
        (210, CRASHED, HALF_WRITTEN, None),
        (200, CRASHED, (saved_at(200),), None),
    ],
    ids=["crash", "flag", "crash in it", "being saved", "no alert", "trained past it", "whole"],
)
def test_a_half_written_checkpoint_is_noted_once_an_alert_covers_it(
    step, facts, checkpoints, noted
):
    story = training()
    story.sees(grown(step, *facts, checkpoints=checkpoints))
    assert story.sent.broken_save == noted
    story.sees(grown(300, checkpoints=(saved_at(300),)))
    assert story.sent.broken_save is None


@pytest.mark.parametrize(
    ("facts", "alerts"),
    [(CRASHED, []), ((State.HUNG, HALT), [STOP]), ((*CRASHED, FAULT), [FLAG])],
    ids=["crash", "hang", "another fault"],
)
def test_a_known_half_written_checkpoint_silences_only_crashes(facts, alerts):
    story = training()
    story.sees(grown(200, WARNING, checkpoints=HALF_WRITTEN))
    assert story.alerts_in(grown(200, *facts, checkpoints=HALF_WRITTEN)) == alerts


def test_a_lost_host_does_not_silence_the_faults_of_its_runs():
    lost = flag("host-lost", traits=Traits(spoils=False, is_about_the_link=True))
    story = Story(report_at(100, Remote("box")))
    report = grown(200, lost, FAULT, Remote("box", is_stale=True))
    assert story.sees(report) == ["finding run: host-lost!", FLAG]


def test_a_stop_verdict_is_alerted_once_for_each_training_that_is_under_way():
    def judged(report, verdict=Verdict.STOP):
        return report._replace(outlook=Outlook("loss", verdict=verdict))

    story = Story(judged(report_at(100)), verdicts=True)
    assert story.first_events == []
    assert story.alerts_in(judged(grown(200), None), judged(grown(300, State.STOPPED))) == []
    alerts = [story.alerts_in(judged(grown(step))) for step in (400, 500, 100)]
    assert alerts == [["verdict run: worth stopping!"], [], ["verdict run: worth stopping!"]]


def test_a_fault_on_a_host_does_not_silence_the_loss_of_its_link():
    lost = flag("host-lost", traits=Traits(spoils=False, is_about_the_link=True))
    story = Story(report_at(100, Remote("box")))
    events = story.sees(grown(200, FAULT, lost, Remote("box", is_stale=True)))
    assert events == [FLAG, "finding run: host-lost!"]


def test_a_finish_with_a_half_written_checkpoint_is_alerted():
    assert training().alerts_in(finished(200, checkpoints=HALF_WRITTEN)) == [FINISH]


def test_a_run_that_has_stopped_is_not_noted_as_training():
    story = training()
    story.sees(grown(100, State.STOPPED))
    assert story.sent == SentAlerts(100)


def test_a_resolved_event_carries_the_finding_as_it_stands():
    story = training()
    story.sees(grown(200, WARNING, FAULT))
    (event,) = story.tracker.update(Snapshot((grown(300, WARNING, OVER),)), THEN)
    assert (event.kind, event.finding) == ("resolved", OVER)


def test_any_one_of_its_effects_can_have_told_a_cause():
    story, effects = training(), (flag("unsent"), WARNING, flag("nan-grad"))
    story.sees(grown(200, *effects[1:]))
    explained = (replace(effect, caused_by=FAULT.rule) for effect in effects)
    assert story.alerts_in(grown(200, FAULT, *explained)) == []


def test_a_host_that_stays_lost_is_not_alerted_again_for_a_further_run():
    lost = flag("host-lost", traits=Traits(spoils=False, is_about_the_link=True))
    link, local = Remote("box", is_stale=True), report_at(100, seed=1)
    story = Story(local, report_at(100, lost, link), report_at(100, link, name="b", seed=2))
    later = local, report_at(100, lost, link), report_at(100, lost, link, name="b", seed=2)
    assert (story.first_events, story.sees(*later)) == (
        ["finding run: host-lost!"],
        ["finding b: host-lost"],
    )
