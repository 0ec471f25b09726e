"""How long a run may be silent, on either side of each limit."""

import os
import time
from dataclasses import replace

import pytest

from tests.support.builders import (
    THEN,
    entries,
    read_one,
    rules,
    save,
    write_console,
    write_events,
    write_state,
)
from tests.support.edges import either_side, write_timed
from tsmon.health.status import status

HOST = os.uname().nodename
TRACEBACK = "\nTraceback (most recent call last):\n  File {}\nOSError: full\n"
THROUGH_THE_TRAINER = TRACEBACK.format('"transformers/trainer.py", line 9, in train')
IN_A_REWARD_FUNCTION = TRACEBACK.format('"rewards.py", line 3, in score')


def after(folder, silence):
    """The report on a run once it has been silent for so many seconds."""
    wrote_at = max(path.stat().st_mtime for path in folder.rglob("*") if path.is_file())
    return read_one(folder, now=wrote_at + silence)


def crash_with_events(folder, gap, began, traceback):
    """The event file names this process, which counts as the trainer if it began before it."""
    history = entries(10 * gap, every=gap)
    events = write_events(folder, history, began, host=HOST, pid=os.getpid()).events
    write_console(folder, history).print(traceback)
    os.utime(folder / "train.log", (events.stat().st_mtime,) * 2)


@either_side("silence", {299: "running", 301: "stopped"})
def test_any_run_may_be_silent_for_five_minutes(tmp_path, silence, expected):
    write_events(tmp_path, entries(300))
    assert after(tmp_path, silence).status.state == expected


@either_side("silence", {1799: "running", 1801: "stopped"})
def test_a_slow_run_gets_three_times_its_longest_gap(tmp_path, silence, expected):
    write_timed(tmp_path, [10, 600, 10, 10])
    assert after(tmp_path, silence).status.state == expected


@either_side("silence", {3599: "running", 3601: "stopped"})
def test_an_evaluation_that_was_never_timed_gets_an_hour(tmp_path, silence, expected):
    write_events(tmp_path, entries(300), arguments={"eval_steps": 300})
    assert after(tmp_path, silence).status.state == expected


@pytest.mark.parametrize("action", ["eval", "save"])
@either_side("interval", {290: "stopped", 300: "running", 310: "running", 311: "stopped"})
def test_it_must_be_the_first_and_due_before_the_next_log(tmp_path, action, interval, expected):
    write_events(tmp_path, entries(300), arguments={f"{action}_steps": interval})
    assert after(tmp_path, 1000).status.state == expected


@either_side("max_steps", {310: "running", 311: "stopped"})
def test_one_is_also_due_at_the_last_step(tmp_path, max_steps, expected):
    write_events(tmp_path, entries(300), arguments={"eval_steps": 500}, max_steps=max_steps)
    assert after(tmp_path, 1000).status.state == expected


@either_side("silence", {4.9: "running", 5.1: "stopped"})
def test_a_process_that_was_never_seen_is_gone_after_five_seconds(tmp_path, silence, expected):
    # The process that has this id now began long after the file did.
    write_events(tmp_path, entries(300), pace=0.1, host=HOST, pid=os.getpid())
    assert after(tmp_path, silence).status.state == expected


@either_side("silence", {86_399: "running", 86_401: "unfinished"})
def test_a_change_that_was_seen_is_evidence_of_life_for_a_day(tmp_path, silence, expected):
    save(tmp_path, entries(100), at=THEN)
    run = replace(read_one(tmp_path).run, changed_while_watched=True)
    assert status(run, THEN + silence).state == expected


@either_side("silence", {86_399: "warning", 86_401: "note"})
def test_a_stop_is_a_note_after_a_day(tmp_path, silence, expected):
    write_events(tmp_path, entries(300))
    assert rules(after(tmp_path, silence))["run-stopped"].severity == expected


@either_side("silence", {359: 300, 361: 360})
def test_silence_is_counted_in_whole_minutes(tmp_path, silence, expected):
    write_events(tmp_path, entries(300))
    assert after(tmp_path, silence).status.silence == expected


@pytest.mark.parametrize(
    ("gap", "silence", "expected"),
    [(5, 9, "running"), (5, 11, "crashed"), (50, 29, "running"), (50, 31, "crashed")],
)
def test_a_live_process_gets_two_gaps_or_30_seconds_to_recover(tmp_path, gap, silence, expected):
    crash_with_events(tmp_path, gap, began=time.time(), traceback=THROUGH_THE_TRAINER)
    assert after(tmp_path, silence).status.state == expected


@pytest.mark.parametrize(
    ("gap", "silence", "expected"),
    [
        (5, 29, "running"),
        (5, 31, "crashed"),
        (50, 149, "running"),
        (50, 151, "crashed"),
        (200, 299, "running"),
        (200, 301, "crashed"),
    ],
)
def test_a_traceback_that_may_have_been_caught_gets_three_gaps(tmp_path, gap, silence, expected):
    write_console(tmp_path, entries(4 * gap, every=gap)).print(IN_A_REWARD_FUNCTION)
    assert after(tmp_path, silence).status.state == expected


def test_the_pace_is_that_of_the_latest_half(tmp_path):
    end = write_timed(tmp_path, [100] * 20 + [10] * 10 + [30] * 10)
    assert read_one(tmp_path, now=end).status.steps_per_second == pytest.approx(0.5)


def test_a_run_with_nothing_logged_waits_unless_nothing_could_be_read(tmp_path):
    (tmp_path / "broken/checkpoint-1").mkdir(parents=True)
    (tmp_path / "broken/checkpoint-1/trainer_state.json").write_text("no JSON")
    write_events(tmp_path / "new", [])
    assert after(tmp_path / "broken", 9000).status.state == "unreadable"
    assert after(tmp_path / "new", 9000).status.state == "waiting"


def test_a_run_that_has_made_steps_but_no_log_is_not_waiting(tmp_path):
    write_state(tmp_path / "checkpoint-3/trainer_state.json", [], global_step=3)
    assert after(tmp_path, 9000).status.state == "unfinished"


def test_ctrl_c_stops_a_run_at_once_and_is_a_note(tmp_path):
    interrupted = THROUGH_THE_TRAINER.replace("OSError: full", "KeyboardInterrupt")
    write_console(tmp_path, entries(100)).print(interrupted)
    (stopped,) = after(tmp_path, 1).findings
    assert (stopped.rule, stopped.severity) == ("run-stopped", "note")


def test_a_traceback_is_no_finding_while_the_process_may_recover(tmp_path):
    crash_with_events(tmp_path, gap=50, began=time.time(), traceback=THROUGH_THE_TRAINER)
    assert after(tmp_path, 1).findings == ()


def test_a_process_that_cannot_be_found_has_not_caught_its_exception(tmp_path):
    crash_with_events(tmp_path, gap=50, began=THEN, traceback=IN_A_REWARD_FUNCTION)
    assert after(tmp_path, 1).status.state == "crashed"


def test_an_evaluation_that_is_far_off_does_not_widen_the_window_of_the_pace(tmp_path):
    end = write_timed(tmp_path, [100] * 20 + [10] * 20, eval_steps=5000)
    assert read_one(tmp_path, now=end).status.steps_per_second == pytest.approx(1)
