"""Which runs have news: not copies, downloads or renamed runs, nor what was sent before."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.alert_stories import (
    CRASHED,
    FINISH,
    FLAG,
    OVER,
    STOP,
    STOPPED,
    Story,
    begun,
    finished,
    grown,
    training,
)
from tests.support.builders import THEN, entries, with_evals
from tests.support.stated_reports import (
    ALIVE,
    DEAD,
    FAULT,
    HALT,
    JOB,
    curves_of,
    flag,
    healthy_curves,
    report_at,
)
from tsmon.alerts.sent import SentAlerts, SentFinding
from tsmon.alerts.tracker import SentByRun, Tracker
from tsmon.model.evidence.remote import Remote
from tsmon.model.recording import CONSOLE, Origin, Recording
from tsmon.model.report import Snapshot, State, Traits

RESTARTS = {
    "finished meanwhile": (SentAlerts(100, was_training=True), finished(100), [FINISH]),
    "had finished before": (SentAlerts(100), finished(100), []),
    "was run again": (SentAlerts(300), finished(200), [FINISH]),
    "has not moved": (SentAlerts(200, was_training=True), report_at(200, FAULT), []),
    "has gone on": (SentAlerts(100), report_at(200, FAULT), [FLAG]),
    "is starting again": (SentAlerts(100), report_at(200, FAULT, starting=True), []),
    "its fault was sent": (
        SentAlerts(100, findings={FAULT.rule: SentFinding.of(FAULT, THEN - 9)}),
        report_at(200, FAULT),
        ["finding run: zero-loss"],
    ),
}


@pytest.mark.parametrize(("sent", "report", "events"), RESTARTS.values(), ids=RESTARTS)
def test_a_restarted_follower_tells_only_what_happened_in_the_gap(sent, report, events):
    before = SentByRun(THEN - 60, {"/runs/run": replace(sent, findings=dict(sent.findings))})
    assert Story(report, sent=before).first_events == events


def test_a_copy_that_was_brought_up_to_date_in_the_gap_is_no_news():
    before = SentByRun(THEN - 60, {"/runs/copy": SentAlerts(100)})
    reports = report_at(200, FAULT), report_at(200, FAULT, name="copy")
    assert Story(*reports, sent=before).first_events == []


def test_a_job_that_ended_in_the_gap_is_news_even_if_its_run_was_unknown():
    report = report_at(100, replace(JOB, ended_at=THEN - 30), *STOPPED)
    assert Story(report).first_events == []
    assert Story(report, sent=SentByRun(THEN - 60, {})).first_events[-1] == STOP


def test_a_host_that_answers_late_carries_on_from_what_was_sent():
    story = Story(sent=SentByRun(THEN - 60, {"box:/runs/run": SentAlerts(100)}))
    assert story.sees(report_at(200, FAULT, Remote("box"))) == [FLAG]


APPEARANCES = {
    "a download": (report_at(200, FAULT), ["state run: running"], False),
    "a download that had crashed": (report_at(200, *CRASHED), ["state run: crashed"], False),
    "a download that hangs": (report_at(200, State.HUNG, HALT), ["state run: hung"], False),
    "a download of a dead run": (report_at(200, *STOPPED), ["state run: stopped"], False),
    "begun since": (begun(200, FAULT), ["state run: running", FLAG], True),
    "with a live job": (report_at(200, FAULT, JOB, ALIVE), ["state run: running", FLAG], True),
    "with a job alone": (report_at(200, FAULT, JOB), ["state run: running"], True),
}


@pytest.mark.parametrize(("report", "events", "is_genuine"), APPEARANCES.values(), ids=APPEARANCES)
def test_a_run_that_appears_is_alerted_only_if_it_was_trained_since(report, events, is_genuine):
    story = Story()
    assert story.sees(report) == events
    assert story.tracker.memories[0].is_genuine == is_genuine


def test_a_download_that_goes_on_to_train_is_a_genuine_run():
    story = Story()
    assert story.alerts_in(report_at(100), grown(200, FAULT)) == [FLAG]
    assert story.sent.was_training


def test_a_copy_of_a_new_run_repeats_none_of_its_alerts():
    story = Story()
    events = story.sees(begun(200, FAULT), begun(200, FAULT, name="copy"))
    assert events == ["state run: running", FLAG, "state copy: running"]


def logged(step, saved=0, *facts, changed=False, **fields):
    """A run whose log reaches one step, and whose checkpoints may reach a later one."""
    log = Recording(CONSOLE, healthy_curves(step).history, origin=Origin(Path(), changed=changed))
    fields |= {"recordings": (log,), "changed_while_watched": changed}
    return report_at(max(step, saved), *facts, **fields)


FRESHNESS = {
    "its log follows its first save": (
        [logged(100), logged(100, saved=200), logged(200, changed=True)],
        True,
    ),
    "a save appears beside its log": ([logged(100), logged(100, saved=200)], False),
    "more of an old log is read": ([logged(100), logged(100, saved=200), logged(200)], False),
    "its log is downloaded after its saves": (
        [report_at(200), logged(100, saved=200), logged(200, changed=True)],
        False,
    ),
    "an empty folder gets saves and then a log": (
        [report_at(0), report_at(200), logged(100, saved=200), logged(200, changed=True)],
        False,
    ),
    "its log gets only other text": (
        [logged(100), logged(200), logged(200, changed=True)],
        False,
    ),
    "it has only a live job": ([report_at(100, JOB, ALIVE)] * 2, False),
    "it has begun but not logged": ([begun(0)], False),
    "it steps": ([report_at(100, JOB), report_at(101, JOB)], True),
    "it has grown once": ([report_at(100), grown(200), report_at(200)], True),
    "it crashes": ([report_at(100), report_at(100, *CRASHED)], True),
    "it had crashed": ([report_at(100, *CRASHED), report_at(100, *CRASHED)], False),
    "it crashes again": (
        [report_at(100, *CRASHED), report_at(100), report_at(100, *CRASHED)],
        True,
    ),
    "it dies": ([report_at(100, ALIVE), report_at(100, *STOPPED)], True),
    "it had died": ([report_at(100, *STOPPED), report_at(100, *STOPPED)], False),
}


@pytest.mark.parametrize(("reports", "has_news"), FRESHNESS.values(), ids=FRESHNESS)
def test_a_run_has_news_once_it_grows_crashes_or_dies(reports, has_news):
    story = Story(reports[0])
    story.alerts_in(*reports[1:])
    assert story.tracker.memories[0].fresh == has_news


def test_a_finish_that_is_saved_before_it_is_logged_is_alerted_once():
    story = Story(logged(100))
    assert story.alerts_in(logged(100, 200, State.FINISHED)) == []
    assert story.alerts_in(logged(200, 200, State.FINISHED, changed=True)) == [FINISH]
    assert story.alerts_in(logged(200, 200, State.FINISHED, changed=True)) == []


def test_an_evaluation_after_an_old_finish_does_not_make_that_finish_news():
    story = Story(report_at(200, State.FINISHED))
    evaluated = curves_of(with_evals(entries(200), eval_loss=[1.0]))
    assert story.sees(finished(200, curves=evaluated)) == []
    assert story.tracker.memories[0].fresh


def test_a_finished_copy_whose_log_catches_up_tells_nothing_again():
    original = report_at(200, State.FINISHED, JOB)
    story = Story(original, logged(100, name="copy"))
    story.sees(original, logged(100, 200, State.FINISHED, name="copy"))
    assert story.sees(original, logged(200, 200, State.FINISHED, changed=True, name="copy")) == []


def test_a_finished_run_whose_log_goes_on_is_told_to_be_running():
    story = Story(logged(100, 100, State.FINISHED))
    assert story.sees(logged(200, changed=True)) == ["state run: running"]


AT_THE_START = {
    "an active fault waits for news": (report_at(200, FAULT, JOB, ALIVE), [], [FLAG]),
    "that of an ended run too": (report_at(200, State.STOPPED, FAULT), [], [FLAG]),
    "one that was over is never sent": (report_at(200, OVER), [], []),
    "a hang is sent at once": (report_at(200, State.HUNG, HALT, ALIVE), [STOP], [FLAG]),
    "an unchecked hang too": (report_at(200, State.HUNG, HALT), [STOP], [FLAG]),
    "not of a process never seen": (report_at(200, HALT, replace(DEAD, seen=False)), [], [FLAG]),
    "a lost link is sent at once": (
        report_at(200, flag("host-lost", traits=Traits(spoils=False, is_about_the_link=True))),
        ["finding run: host-lost!"],
        [FLAG],
    ),
}


@pytest.mark.parametrize(("report", "at_once", "later"), AT_THE_START.values(), ids=AT_THE_START)
def test_what_a_run_shows_at_the_start(report, at_once, later):
    story = Story(report)
    assert (story.first_events, story.alerts_in(grown(300, FAULT))) == (at_once, later)


def test_a_hang_is_alerted_for_the_original_alone_and_stands_when_another_run_overtakes_it():
    original, copy = (report_at(200, State.HUNG, HALT, name=name) for name in ("run", "copy"))
    story = Story(original, copy)
    assert story.first_events == [STOP]
    ahead = report_at(300, name="ahead")
    assert story.sees(original._replace(), copy, ahead) == ["state ahead: running"]


def test_a_copy_that_grows_behind_its_original_has_no_news():
    original = report_at(300)
    story = Story(original, report_at(100, name="copy"))
    assert story.sees(original, grown(200, FAULT, name="copy")) == []
    assert [memory.is_genuine for memory in story.tracker.memories] == [True, False]


@pytest.mark.parametrize(
    ("other", "copies"),
    [
        (report_at(200, name="other"), [False, True]),
        (report_at(300, name="other"), [True, False]),
        (report_at(200, JOB, name="other"), [True, False]),
        (report_at(100, JOB, name="other"), [False, False]),
        (report_at(200, name="other", seed=1), [False, False]),
    ],
    ids=["equal", "further on", "equal with a job", "behind with a job", "other losses"],
)
def test_of_two_runs_with_the_same_losses_one_is_the_copy(other, copies):
    memories = Story(report_at(200), other).tracker.memories
    assert [memory.is_copy for memory in memories] == copies


@pytest.mark.parametrize(
    ("seconds", "seed", "events"),
    [(119, 0, []), (121, 0, ["state new: running"]), (1, 1, ["state new: running"])],
    ids=["renamed", "too late", "another run"],
)
def test_a_run_that_comes_back_under_a_new_name_keeps_its_memory(seconds, seed, events):
    story = training()
    assert story.sees() == []
    assert story.sees(report_at(100, name="new", seed=seed), after=seconds) == events
    assert [memory.fresh for memory in story.tracker.memories] == [not events]


@pytest.mark.parametrize(("seconds", "is_renamed"), [(119, True), (121, False)])
def test_the_new_name_may_be_seen_before_the_old_one_goes(seconds, is_renamed):
    story, new = training(), report_at(100, name="new")
    story.sees(grown(100), new)
    story.sees(new, after=seconds)
    assert [memory.fresh for memory in story.tracker.memories] == [is_renamed]


def test_a_vanished_run_passes_to_one_heir_and_still_marks_its_copies():
    story = training()
    story.sees(report_at(100, name="first"), report_at(100, name="second"))
    assert [memory.fresh for memory in story.tracker.memories] == [True, False]
    story = Story(report_at(200), report_at(100, name="copy"))
    assert story.sees(grown(200, FAULT, name="copy")) == []


def test_while_files_are_unread_only_known_runs_are_followed():
    story = Story()
    assert Tracker().update(Snapshot((report_at(100, State.HUNG, HALT),), pending=1), THEN) == []
    assert story.sees(report_at(100), pending=1) == []
    story = training()
    assert story.sees(pending=1) == []
    assert len(story.tracker.memories) == 1
    assert story.sees(grown(200, FAULT), begun(300, name="new"), pending=1) == [FLAG]


def test_a_new_run_with_news_of_its_own_takes_no_vanished_runs_memory():
    story, rerun = Story(report_at(300)), begun(200, JOB, name="rerun")
    story.sees(report_at(300), rerun)
    story.sees(rerun)
    assert [memory.fresh for memory in story.tracker.memories] == [True]


def test_a_restart_does_not_alert_on_an_end_from_before_it():
    before = SentByRun(THEN - 60, {"/runs/run": SentAlerts(100)})
    assert Story(report_at(100, *CRASHED), sent=before).first_events == []


def test_a_bar_that_moves_with_no_job_is_no_news():
    story = Story(report_at(100))
    assert story.sees(report_at(101, FAULT)) == []


def test_a_renamed_folder_of_runs_keeps_the_memory_of_each():
    def sweep(prefix):
        return [report_at(100, name=f"{prefix}-{seed}", seed=seed) for seed in range(3)]

    story = Story(*sweep("old"))
    assert story.sees(*reversed(sweep("new"))) == []
    assert set(story.tracker.sent_so_far(THEN).runs) == {f"/runs/new-{seed}" for seed in range(3)}
