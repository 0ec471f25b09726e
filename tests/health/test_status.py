import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from tests.support.builders import (
    SAMPLES,
    THEN,
    entries,
    in_memory,
    read_all,
    read_one,
    rules,
    save,
    write_console,
    write_events,
)
from tsmon.health.status import is_wrapping_up, status
from tsmon.machine.processes import exists
from tsmon.model.evidence import Life, Process, RequestedStop
from tsmon.model.evidence.job import Job

HOST = os.uname().nodename


def state_after(folder, silence, end):
    return read_one(folder, now=end + silence).status.state


def test_a_run_is_judged_by_its_own_rhythm(tmp_path):
    write_events(tmp_path / "quick", entries(300), pace=1)
    write_events(tmp_path / "slow", entries(300), pace=60)
    assert [state_after(tmp_path / "quick", silence, THEN + 300) for silence in (290, 310)] == [
        "running",
        "stopped",
    ]
    assert [state_after(tmp_path / "slow", silence, THEN + 18_000) for silence in (1700, 1900)] == [
        "running",
        "stopped",
    ]


def test_stopped_is_a_warning_and_after_a_day_a_note(tmp_path):
    write_events(tmp_path, entries(300))
    levels = [
        rules(read_one(tmp_path, now=THEN + after))["run-stopped"].severity
        for after in (4000, 90_000)
    ]
    assert levels == ["warning", "note"]


def test_a_first_evaluation_gets_an_hour(tmp_path):
    write_events(tmp_path, entries(300), arguments={"eval_strategy": "steps", "eval_steps": 300})
    assert [state_after(tmp_path, silence, THEN + 300) for silence in (3500, 3700)] == [
        "running",
        "stopped",
    ]


def test_the_eta_of_a_steady_run_counts_its_evaluations_and_not_its_pauses(tmp_path):
    writer = write_events(tmp_path, [], arguments={"eval_strategy": "steps", "eval_steps": 50})
    when = THEN
    for entry in entries(200):
        writer.log(entry, when := when + 10)
        if entry["step"] % 50 == 0:
            writer.log(
                {"eval_loss": 1 / entry["step"], "epoch": 0.1, "step": entry["step"]},
                when := when + 25,
            )
    os.utime(writer.events, (when, when))
    assert read_one(tmp_path, now=when).eta(when) == pytest.approx(800 * 1.5, rel=0.02)
    write_events(tmp_path, entries(500, first=210), THEN + 50_000, pace=1.5)
    report = read_one(tmp_path, now=(now := THEN + 50_450))
    assert (report.eta(now), report.status.elapsed) == pytest.approx((750, 750), rel=0.05)


def test_checkpoint_times_give_a_pace_without_the_pause(tmp_path):
    for step, at in ((100, 200), (200, 400), (300, 9000), (400, 9200)):
        save(tmp_path, entries(step), at=THEN + at)
    report = read_one(tmp_path, now=THEN + 9300)
    assert (report.status.state, report.eta(THEN + 9300)) == ("running", 1100)


def test_a_copied_folder_is_not_a_live_run(tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "copy", copy_function=shutil.copyfile)
    for step in (100, 200):
        save(tmp_path / "copy/states", entries(step))
    write_console(tmp_path / "copy/logged", entries(190))
    save(tmp_path / "copy/logged", entries(100))
    write_events(tmp_path / "copy/events", entries(190)).events.touch()
    reports = read_all(tmp_path / "copy")
    assert [reports[name].status.state for name in ("states", "logged", "events")] == [
        "unfinished",
        "unfinished",
        "stopped",
    ]
    assert all(report.status.ends_at is None for report in reports.values())


def test_file_times_in_the_future_are_no_evidence(tmp_path):
    for step in (100, 200):
        save(tmp_path, entries(step), at=time.time() + 86400 + step)
    report = read_one(tmp_path)
    assert (report.status.state, report.age(time.time())) == ("unfinished", 0)


def test_a_process_that_exists_makes_silence_a_hang_and_one_that_is_gone_a_stop(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        write_events(
            tmp_path, entries(100), began := time.time(), pace=0.01, host=HOST, pid=process.pid
        )
        assert [state_after(tmp_path, silence, began) for silence in (60, 400)] == [
            "running",
            "hung",
        ]
        assert rules(read_one(tmp_path, now=began + 400))["run-hung"].severity == "error"
        process.communicate(b"\n")
    assert "process is gone" in rules(read_one(tmp_path, now=began + 10))["run-stopped"].message


def test_a_reused_id_and_another_users_process_do_not_count():
    me = Process(HOST, os.getpid(), time.time(), os.getuid())
    assert exists(me) is True
    assert exists(replace(me, alive_at=THEN)) is False
    assert exists(replace(me, owner=me.owner + 1)) is False


def test_a_process_on_another_host_is_not_looked_for_here(tmp_path):
    write_events(tmp_path, entries(100), began := time.time(), pace=0.01, pid=os.getpid())
    assert state_after(tmp_path, 400, began) == "stopped"


def test_a_crash_is_forgotten_once_a_new_attempt_has_begun(tmp_path):
    writer = write_console(tmp_path, entries(100))
    writer.print(
        "\nTraceback (most recent call last):\n  File x\n"
        "torch.OutOfMemoryError: CUDA out of memory\n"
    )
    assert "batch size" in rules(read_one(tmp_path))["run-crashed"].advice
    write_console(tmp_path, [])
    assert read_one(tmp_path).status.state == "running"


@pytest.mark.parametrize(
    ("slow", "flagged"), [(lambda step: step > 600, True), (lambda step: step % 100 == 0, False)]
)
def test_a_lasting_slowdown_is_flagged_and_evaluations_are_not(tmp_path, slow, flagged):
    writer, when = write_events(tmp_path, []), THEN
    for entry in entries(700):
        writer.log(entry, when := when + (150 if slow(entry["step"]) else 30))
    os.utime(writer.events, (when, when))
    found = rules(read_one(tmp_path, now=when))
    assert ("slowdown" in found) is flagged
    assert not flagged or "15 s since step 600, up from 3 s" in found["slowdown"].message


THROUGH_TRAINER = """
Traceback (most recent call last):
  File "transformers/trainer.py", line 9, in train
OSError: full
"""


def test_a_crash_before_the_first_entry_shows(tmp_path):
    write_console(tmp_path, []).print(
        f"\r  0%|          | 3/1000 [00:03<16:00,  1.0it/s]{THROUGH_TRAINER}"
    )
    assert read_one(tmp_path).flags[0].message == "Crashed at step 3 of 1000: OSError: full."


def test_a_crash_in_the_last_save_is_no_finish(tmp_path):
    save(tmp_path, entries(500), at=THEN)
    write_console(tmp_path, entries(1000)).print(THROUGH_TRAINER)
    assert read_one(tmp_path).status.state == "crashed"


def test_a_live_process_gets_time_to_show_that_it_caught_an_exception(tmp_path):
    writer = write_events(
        tmp_path, entries(100), began := time.time(), pace=0.5, host=HOST, pid=os.getpid()
    )
    write_console(tmp_path, entries(100)).print(THROUGH_TRAINER)
    os.utime(writer.folder / "train.log", (began + 50,) * 2)
    assert [state_after(tmp_path, silence, began + 50) for silence in (5, 35)] == [
        "running",
        "crashed",
    ]


def test_a_resume_that_has_not_logged_yet_is_running(tmp_path):
    write_events(tmp_path, entries(500))
    save(tmp_path, entries(500), at=THEN + 500)
    write_events(tmp_path, [], began := time.time(), host=HOST, pid=os.getpid())
    assert [state_after(tmp_path, silence, began) for silence in (900, 4000)] == ["running", "hung"]


def test_the_last_step_is_not_yet_the_last_save(tmp_path):
    write_events(tmp_path, entries(1000))
    save(tmp_path, entries(500), at=THEN + 500)
    assert [is_wrapping_up(read_one(tmp_path).run, THEN + after) for after in (1010, 9000)] == [
        True,
        False,
    ]
    save(tmp_path, entries(1000), at=THEN + 1005)
    assert not is_wrapping_up(read_one(tmp_path).run, THEN + 1010)


def test_a_traceback_that_some_code_may_have_caught_counts_only_after_a_silence(tmp_path):
    write_console(tmp_path, entries(100)).print(
        '\nTraceback (most recent call last):\n  File "r.py", line 3, in score\nKeyError: 1\n'
    )
    assert [state_after(tmp_path, silence, time.time()) for silence in (5, 60)] == [
        "running",
        "crashed",
    ]


def test_a_script_that_fails_after_training_is_a_warning(tmp_path):
    save(tmp_path, entries(1000))
    write_console(tmp_path, entries(1000)).print(THROUGH_TRAINER)
    report = read_one(tmp_path)
    assert (report.status.state, [(flag.rule, flag.severity) for flag in report.flags]) == (
        "finished",
        [("run-crashed", "warning")],
    )


def test_a_crash_holds_while_its_launcher_prints_on(tmp_path):
    write_console(tmp_path, entries(300)).print(
        '\nTraceback (most recent call last):\n  File "t.py", line 1, in <module>\n'
        "    trainer.train()\nOSError: x\n"
    )
    run = read_one(tmp_path).run
    (log,) = run.recordings
    living = Process(HOST, 1, THEN)

    def state(crashed_ago):
        crashed = replace(log, origin=replace(log.origin, moved_at=run.wrote_at - crashed_ago))
        evidence = (*run.evidence, Life(living, alive=True, seen=True))
        dying = replace(run, recordings=(crashed,), evidence=evidence)
        return status(dying, run.wrote_at).state

    assert (state(crashed_ago=1), state(crashed_ago=31)) == ("running", "crashed")


@pytest.mark.parametrize(("ending", "state"), [((), "unfinished"), ((RequestedStop(),), "stopped")])
def test_a_known_ending_counts_although_the_jobs_watcher_had_left(ending, state):
    process = Process(HOST, 1, THEN)
    job = Job("train.py", THEN, process, ended_at=THEN + 10, is_end_seen=False)
    evidence = (job, Life(process, alive=False, seen=True), *ending)
    run = replace(in_memory(entries(100)).run, evidence=evidence, wrote_at=THEN + 20)
    assert status(run, THEN + 30).state == state
