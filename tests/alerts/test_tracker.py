from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import NAN, entries, hidden_nan, in_memory, since
from tsmon.alerts.tracker import SentByRun, Tracker
from tsmon.health.judge import judge
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.curves import NanSteps
from tsmon.model.evidence import Crash, Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.remote import Remote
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
CUT = (
    Checkpoint(Path("checkpoint-100"), 100, NOW),
    Checkpoint(Path("checkpoint-200"), 200, NOW, missing=("weights", "state")),
)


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
    # The pane has rounded the losses, so that the folder does not pass for a renamed run.
    in_pane = [entry | {"loss": round(entry["loss"], 1)} for entry in history]
    alive = Job("train.py", NOW, JOB), Life(JOB, alive=True, seen=True)
    job, in_folder = report(in_pane, *alive), report(history, *alive, path=Path("/outputs/found"))
    tracker = Tracker()
    tracker.update(Snapshot((START,)), NOW)
    assert any(event.alerts for event in tracker.update(Snapshot((job,)), NOW))
    moved = {job.run.id: in_folder.run.id}
    assert tracker.update(Snapshot((in_folder,), moved=moved), NOW) == []


@pytest.mark.parametrize(("minutes_clear", "alerts"), [(59, 1), (61, 2)])
def test_a_flag_with_no_metric_is_sent_again_after_a_long_calm(minutes_clear, alerts):
    tracker, events = Tracker(), []
    story = {0: START, 1: report(entries(200), checkpoints=CUT), 2: report(entries(200))}
    story[2 + minutes_clear] = report(entries(200), checkpoints=CUT)
    for minute, later in story.items():
        events += tracker.update(Snapshot((later,)), NOW + 60 * minute)
    assert [e.finding.rule for e in events if e.alerts] == ["incomplete-checkpoint"] * alerts


def test_a_chain_that_dies_on_one_half_written_checkpoint_is_alerted_at_its_first_job():
    def chain(checkpoints):
        dead = report(entries(200), Crash("FileNotFoundError"), checkpoints=checkpoints)
        alive = report(entries(200), Life(JOB, alive=True, seen=True), checkpoints=checkpoints)
        return alerts_of(START, dead, alive, dead, alive, dead)

    assert chain(CUT) == ["run-crashed", "incomplete-checkpoint"]
    assert chain(CUT[:1]) == ["run-crashed"] * 3


def test_a_lost_host_is_one_alert_each_time_that_it_is_lost():
    def alerts_at(minute, *, is_lost):
        link = Remote("box", is_stale=is_lost, is_lost=is_lost)
        runs = [report(entries(100, seed=name), link, path=Path(name)) for name in "abc"]
        return sum(event.alerts for event in tracker.update(Snapshot(runs), NOW + 60 * minute))

    tracker = Tracker()
    story = {0: False, 1: True, 2: True, 3: False, 99: True}
    assert [alerts_at(at, is_lost=is_lost) for at, is_lost in story.items()] == [0, 1, 0, 0, 1]


@pytest.mark.parametrize(
    ("later", "severity"),
    [
        (NanSteps(201, 206, 6, 201, is_ongoing=True), "error"),
        (NanSteps(201, 202, 2, 201), "warning"),
    ],
)
def test_a_nan_that_the_recorder_sees_is_one_alert_whether_it_lasts_or_not(later, severity):
    def with_nans(nans):
        return report(entries(200), curves=replace(in_memory(entries(200)).run.curves, nans=nans))

    tracker = Tracker()
    story = START, with_nans(NanSteps(201, 202, 2, 201, is_ongoing=True)), with_nans(later)
    alerts = [
        [e.finding.severity for e in tracker.update(Snapshot((told,)), NOW) if e.alerts]
        for told in story
    ]
    assert alerts == [[], [], [severity]]


def test_the_finish_waits_for_the_last_save():
    last = Checkpoint(Path("checkpoint-1000"), 1000, NOW)
    saving = report(entries(1000), finished=True, checkpoints=(last._replace(saving=True),))
    saved = report(entries(1000), finished=True, has_saved_final=True, checkpoints=(last,))
    assert alerts_of(START, saving) == []
    assert alerts_of(START, saving, saved) == ["finished"]


@pytest.mark.parametrize(("ended_at", "is_alerted"), [(NOW - 50, True), (NOW - 150, False)])
def test_a_job_that_came_and_crashed_since_the_last_follower_looked_is_news(ended_at, is_alerted):
    job = Job("train.py", NOW - 200, JOB, ended_at=ended_at)
    crashed = report(entries(100), job, Crash("KeyError"), changed=False)
    events = Tracker(sent=SentByRun(NOW - 100, {})).update(Snapshot((crashed,)), NOW)
    assert [event.headline for event in events if event.alerts] == ["run: run-crashed"] * is_alerted
