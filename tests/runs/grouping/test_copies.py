"""One start of training can be in several logs. A rerun has the same losses, and is another."""

import os
import shutil

import pytest

from tests.support.builders import (
    SAMPLES,
    THEN,
    crash_of,
    entries,
    read_all,
    read_one,
    save,
    steps,
    write_console,
    write_events,
)
from tsmon.model.restarts import attempts_of

TRACEBACK = '\nTraceback (most recent call last):\n  File "t.py", line 9, in train\nOSError: full\n'


def put(path, data, at):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    os.utime(path, (at, at))


@pytest.fixture
def log(tmp_path_factory):
    """Gives the bytes of a console log."""

    def text_of(history, ending=""):
        writer = write_console(tmp_path_factory.mktemp("log"), history)
        return (writer.folder / "train.log").read_bytes() + ending.encode()

    return text_of


def without_bars(history):
    return "".join(f"{ {k: v for k, v in entry.items() if k != 'step'} }\n" for entry in history)


@pytest.mark.parametrize("name", ["a.log", "z.log", "wandb/run-1/files/output.log"])
@pytest.mark.parametrize("delay", [-100, 0, 100])
def test_a_copy_without_the_traceback_does_not_hide_the_crash(tsmon, tmp_path, name, delay):
    folder = shutil.copytree(SAMPLES / "oom_crash", tmp_path / "oom_crash")
    whole = folder / "train.log"
    put(folder / name, whole.read_bytes().partition(b"Traceback")[0], whole.stat().st_mtime + delay)
    result = tsmon("check", folder, "--json")
    assert (result.status, result.runs["oom_crash"]["state"]) == (1, "crashed")
    assert tsmon("export", folder).out == tsmon("export", SAMPLES / "oom_crash").out


@pytest.mark.parametrize("beside", ["nothing", "a state", "events"])
def test_a_shorter_copy_that_is_written_later_takes_nothing_away(tmp_path, log, beside):
    if beside == "a state":
        save(tmp_path, entries(100), at=THEN + 100)
    if beside == "events":
        write_events(tmp_path, entries(250))
    put(tmp_path / "train.log", log(entries(250), TRACEBACK), THEN + 250)
    put(tmp_path / "z.log", log(entries(200)), THEN + 900)
    report = read_one(tmp_path, now=THEN + 901)
    assert (report.run.path, len(attempts_of(report))) == (tmp_path, 1)
    assert (steps(report)[-1], crash_of(report)) == (250, "OSError: full")
    assert (report.run.wrote_at, report.run.console.path.name) == (THEN + 250, "train.log")


def test_a_copy_that_has_lost_its_head_adds_its_end(tmp_path, log):
    whole = log(entries(300), TRACEBACK)
    put(tmp_path / "first.log", log(entries(200)), THEN + 200)
    put(tmp_path / "a.log", whole[whole.index(b"\r 15%") :], THEN + 300)
    report = read_one(tmp_path)
    assert (steps(report), crash_of(report)) == (list(range(10, 301, 10)), "OSError: full")


def test_a_copied_event_file_is_no_restart(tmp_path):
    events = write_events(tmp_path, entries(250)).events
    data = events.read_bytes()
    put(events.with_name(f"{events.name}9"), data[: len(data) // 2], THEN + 900)
    report = read_one(tmp_path)
    assert (report.run.step, len(attempts_of(report))) == (250, 1)


def test_a_copy_with_no_bars_is_known_by_its_end(tmp_path):
    put(tmp_path / "train.log", without_bars(entries(170)) + TRACEBACK, THEN)
    put(tmp_path / "z.log", without_bars(entries(170)), THEN + 100)
    assert crash_of(read_one(tmp_path)) == "OSError: full"


def test_a_copy_of_a_log_that_crashed_before_its_first_entry(tmp_path):
    save(tmp_path, [{"eval_loss": 1.0, "step": 0}], at=THEN - 100)
    bar = "***** Running training *****\n\r  0%|          | 3/1000 [00:03<16:00,  1.00it/s]"
    put(tmp_path / "train.log", bar + TRACEBACK, THEN)
    put(tmp_path / "z.log", bar, THEN + 100)
    assert crash_of(read_one(tmp_path)) == "OSError: full"


@pytest.mark.parametrize(
    "differently",
    [
        lambda text: text.replace(b"[00:20<", b"[00:21<"),
        lambda text: text.replace(b"1.00it/s", b"1.01it/s"),
    ],
    ids=["seconds", "speed"],
)
def test_a_rerun_with_the_same_seed_is_another_attempt(tmp_path, log, differently):
    save(tmp_path, entries(100), at=THEN + 100)
    put(tmp_path / "slurm-1.out", log(entries(170), TRACEBACK), THEN + 170)
    put(tmp_path / "slurm-2.out", differently(log(entries(30))), THEN + 900)
    report = read_one(tmp_path, now=THEN + 901)
    assert (report.run.step, report.status.state) == (30, "running")


@pytest.mark.parametrize(("runtime", "runs"), [(2.5, 1), (2.6, 2)])
def test_without_bars_the_evaluations_tell_a_rerun_from_a_copy(tmp_path, runtime, runs):
    for name, seconds in (("a.log", 2.5), ("b.log", runtime)):
        evaluation = {"eval_loss": 1.0, "eval_runtime": seconds, "epoch": 0.05}
        put(tmp_path / name, without_bars([*entries(50), evaluation]), THEN)
    assert len(read_all(tmp_path)) == runs


def test_the_events_and_the_console_of_each_start_are_one_attempt(tmp_path):
    write_events(tmp_path, entries(170))
    write_console(tmp_path, entries(170)).print(TRACEBACK)
    write_events(tmp_path, entries(150, first=110), THEN + 1000)
    write_console(tmp_path, entries(150, first=110), at=THEN + 1050)
    report = read_one(tmp_path)
    assert [attempt[:3] for attempt in attempts_of(report)] == [
        (0, 170, "crashed"),
        (100, 150, "stopped"),
    ]
    assert report.run.read_from == ("tfevents", "console log")


def test_an_evaluation_after_training_has_its_own_event_file_and_is_no_start(tmp_path):
    evaluation = {"eval_loss": 1.0, "epoch": 0.1, "step": 100}
    write_events(tmp_path, [*entries(100), evaluation])
    write_events(tmp_path, [evaluation], THEN + 105)
    write_console(tmp_path, [*entries(100), evaluation], at=THEN + 115)
    assert read_one(tmp_path).run.curves.history.times[0] == THEN + 10


def test_a_traceback_is_no_crash_if_another_log_has_seen_training_go_on(tmp_path, log):
    put(tmp_path / "train.log", log(entries(100), TRACEBACK), THEN + 100)
    write_events(tmp_path, entries(200))
    assert read_one(tmp_path, now=THEN + 201).status.state == "running"
