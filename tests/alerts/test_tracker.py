from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import NAN, entries, hidden_nan, in_memory, since
from tsmon.alerts.tracker import Tracker
from tsmon.health.judge import judge
from tsmon.model.evidence import Crash, Life, Process
from tsmon.model.expression import Threshold
from tsmon.model.report import Snapshot

NOW = 1e9
JOB = Process("host", 1, NOW)


def report(history, *evidence, changed=True, **facts):
    return judge(
        replace(
            in_memory(history).run,
            changed_while_watched=changed,
            wrote_at=NOW,
            evidence=evidence,
            **facts,
        ),
        NOW,
    )


def events_of(first, *later):
    tracker = Tracker()
    found = [event for one in (first, *later) for event in tracker.update(Snapshot((one,)), NOW)]
    return [
        (
            event.kind,
            event.finding.rule if event.finding else event.report.status.state,
            event.alerts,
        )
        for event in found
    ]


def alerts_of(*reports):
    return [name for _, name, alerts in events_of(*reports) if alerts]


START = report(entries(100), changed=False)


def test_a_fault_that_flaps_is_printed_each_time_and_alerted_once():
    flapping = entries(500, loss=lambda step, loss: NAN if step in (200, 400) else loss)
    found = events_of(START, *(report(flapping[:length]) for length in (20, 30, 40)))
    assert found[1:] == [
        ("finding", "nan-loss", True),
        ("resolved", "nan-loss", False),
        ("finding", "nan-loss", False),
    ]


def test_a_root_cause_that_shows_after_its_consequence_is_the_same_fault():
    history = entries(400, grad_norm=since(200, NAN), loss=since(300, 0.0))
    assert alerts_of(START, report(history[:28]), report(history)) == ["nan-grad"]


def test_a_rise_in_severity_alerts_again():
    history = entries(
        600,
        loss=lambda s, v: v * (s % 70 > 0 and s < 500),
        grad_norm=lambda s, v: v * (s % 70 > 0 and s < 500),
    )
    assert alerts_of(START, report(history[:40]), report(history)) == ["zero-loss", "zero-loss"]


def test_the_same_fault_after_a_resume_is_news():
    broken = report(entries(300, **hidden_nan(200)))
    assert alerts_of(START, broken, report(entries(150)), broken) == ["zero-loss", "zero-loss"]


def test_finishing_and_crashing_alert_once_each():
    assert alerts_of(START, *(report(entries(1000), finished=True) for _ in range(3))) == [
        "finished"
    ]
    assert alerts_of(START, *(report(entries(100), Crash("ValueError")) for _ in range(3))) == [
        "run-crashed"
    ]


def test_what_had_ended_before_the_start_is_silent():
    old = [
        report(entries(300, **hidden_nan(200)), Crash("ValueError"), changed=changed)
        for changed in (False, True)
    ]
    assert events_of(*old) == []


def test_a_process_that_dies_before_its_next_log_alerts():
    alive, dead = (
        report(entries(100), Life(JOB, alive, seen=True), changed=False) for alive in (True, False)
    )
    assert alerts_of(alive, dead) == ["run-stopped"]


def test_each_rerun_in_one_folder_is_news():
    broken, done = report(entries(300, **hidden_nan(10))), report(entries(1000), finished=True)
    again = report(entries(10))
    assert (
        alerts_of(START, broken, again, broken, done, again, done)
        == ["zero-loss"] * 2 + ["finished"] * 2
    )


def test_each_death_after_a_resume_is_news():
    alive, dead = (report(entries(100), Life(JOB, alive, seen=True)) for alive in (True, False))
    assert alerts_of(alive, dead, alive._replace(), dead._replace()) == ["run-stopped"] * 2


def test_a_log_that_a_requeue_has_emptied_is_no_new_data():
    broken = entries(300, **hidden_nan(150))
    assert alerts_of(report(broken, changed=False), report(broken[:20])) == []


@pytest.mark.parametrize(("minutes_later", "alerts"), [(59, 1), (61, 2)])
def test_a_fault_that_returns_after_an_hour_is_news_again(minutes_later, alerts):
    history = entries(500, loss=lambda step, loss: NAN if step in (200, 400) else loss)
    story = {0: START, 1: report(history[:20]), 2: report(history[:30])}
    story[1 + minutes_later] = report(history[:40])
    tracker, events = Tracker(), []
    for minute, one in story.items():
        events += tracker.update(Snapshot((one,)), NOW + 60 * minute)
    assert [event.finding.rule for event in events if event.alerts] == ["nan-loss"] * alerts


def test_a_run_that_is_only_half_read_is_not_alerted_on():
    history = entries(500, loss=lambda step, loss: NAN if step == 200 else loss)
    assert alerts_of(START, report(history[:20], loading=True)) == []
    assert alerts_of(START, report(history[:20])) == ["nan-loss"]


def test_a_fault_in_tracking_one_run_leaves_the_alerts_of_the_others():
    broken = report(entries(300, **hidden_nan(200)))
    unusable = broken._replace(run=replace(broken.run, path=Path("/other")), findings=(None,))
    tracker = Tracker()
    tracker.update(Snapshot((START,)), NOW)
    events = tracker.update(Snapshot((unusable, broken)), NOW)
    assert [event.headline for event in events if event.alerts] == ["run: zero-loss"]


def test_each_of_the_users_limits_is_alerted_once():
    limits = [Threshold.parse("kl>1"), Threshold.parse("kl>2")]
    history = entries(400, kl=lambda step, _: step / 125)
    reports = [judge(report(history[:length]).run, NOW, (), limits) for length in (15, 20, 30, 40)]
    assert alerts_of(START, *reports[:2]) == ["threshold"]
    assert alerts_of(START, *reports) == ["threshold"] * 2


def test_a_fault_is_not_alerted_again_when_its_job_finds_its_folder():
    history = entries(400, loss=since(200, NAN))
    job, in_folder = report(history), report(history, path=Path("/outputs/found"))
    tracker = Tracker()
    tracker.update(Snapshot((START,)), NOW)
    assert any(event.alerts for event in tracker.update(Snapshot((job,)), NOW))
    moved = {job.run.id: in_folder.run.id}
    assert tracker.update(Snapshot((in_folder,), moved=moved), NOW) == []
