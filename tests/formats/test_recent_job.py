"""A remembered job comes back from its file as it was, without the pane's text."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support.builders import NAN, THEN
from tsmon.formats.entries import to_history
from tsmon.formats.recent_job import RememberedJob, attempts_in, job_file, job_in
from tsmon.model.evidence import Conclusion, Crash, Interruption, Process, Pruning, Termination
from tsmon.model.evidence.job import Job, NoConsoleReason
from tsmon.model.history import Precision
from tsmon.model.recording import Clock, Kind, Origin, Recording
from tsmon.storage.errors import FormatError

FILE = Path("/state/box-7.jsonl")
PANE = Kind("tmux pane", Precision.DIGITS)
BARE_JOB = Job(
    "train.py", THEN, Process("box", 7, THEN, is_sighted=True), working_folder=Path("/project")
)
FULL_JOB = replace(
    BARE_JOB,
    ranks=(8, 9),
    slurm_id="41",
    arguments={"logging_steps": 5, "learning_rate": 0.1},
    ended_at=THEN + 50,
    output_dir=Path("/project/out"),
    new_folders=(Path("/project/out/a"), Path("/project/out/b")),
    logs=(Path("/project/train.log"),),
    no_console_reason=NoConsoleReason.NO_ANSWER,
    is_a_trainers=False,
)
ENTRIES = [
    {"step": 10, "epoch": 0.5, "loss": 2.5},
    {"step": 20, "epoch": 1.0, "loss": 2.0},
    {"step": 20, "epoch": 1.0, "eval_loss": 1.5},
]
HISTORY = to_history(ENTRIES, Precision.DIGITS)
ATTEMPT = Recording(
    PANE,
    HISTORY.with_steps(HISTORY.steps, guessed=np.array([False, True, True])),
    Origin(Path("/dev/pts/3"), THEN + 40, THEN + 30, last_bytes=(b"a private row",)),
    Clock(np.array([3, 25]), np.array([1.5, 12.0]), np.array([2.0, 2.5])),
    reported_step=25,
    first_bar_step=3,
    max_steps=100,
)


def stored(job=BARE_JOB, *attempts):
    return job_file(RememberedJob(job, THEN + 60, ()), attempts)


def edited(line, **fields):
    records = [json.loads(text) for text in stored(FULL_JOB, ATTEMPT).splitlines()]
    records[line] |= fields
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


@pytest.mark.parametrize("job", [BARE_JOB, FULL_JOB], ids=["bare", "full"])
def test_a_job_comes_back_whole(job):
    remembered = RememberedJob(job, THEN + 60, job.new_folders[:1])
    assert job_in(job_file(remembered, [])) == remembered


def test_attempts_come_back_whole_and_all_but_the_last_are_superseded():
    content = stored(BARE_JOB, ATTEMPT, Recording(PANE))
    first, last = attempts_in(content, FILE)
    origin = Origin(FILE, THEN + 40, THEN + 30, superseded=True)
    assert first == replace(ATTEMPT, origin=origin, history=first.history)
    assert first.history.has_the_entries_of(ATTEMPT.history)
    assert (first.history.epochs.tolist(), first.clock.speeds.tolist()) == ([0.5, 1, 1], [2, 2.5])
    assert last == Recording(PANE, last.history, Origin(FILE))
    assert b"private" not in content


@pytest.mark.parametrize(
    "ending",
    [
        Crash("OSError: x"),
        Crash("OSError: x", maybe_caught=True, other_errors=("KeyError: y",), in_save=True),
        Crash("Killed", in_evaluation=True, before_summary=True),
        Interruption(),
        Termination(saved=True),
        Termination(saved=False),
        Pruning(),
        Conclusion(out_of_patience=True),
    ],
    ids=repr,
)
def test_an_ending_comes_back_whole(ending):
    (attempt,) = attempts_in(stored(BARE_JOB, replace(ATTEMPT, ending=ending)), FILE)
    assert attempt.ending == ending


def test_texts_are_stored_short_and_masked_and_arguments_only_if_they_are_numbers():
    arguments = {"save_steps": 5, "hub_token": "s3cret", "learning_rate": NAN}
    job = replace(BARE_JOB, script="token='s3cret'", arguments=arguments)
    crash = Crash("token='s3cret'", other_errors=("x " * 500, "2", "3", "4"))
    first, second = map(json.loads, stored(job, replace(ATTEMPT, ending=crash)).splitlines())
    assert (first["script"], first["arguments"]) == ("token='***'", {"save_steps": 5})
    assert second["ending"]["cause"] == "token='***'"
    assert second["ending"]["other_errors"] == ["x " * 150, "2", "3"]


def test_an_argument_that_is_no_number_is_not_read():
    line = edited(0, arguments={"save_steps": 5, "eval_steps": "x"}).splitlines()[0]
    assert job_in(line).job.arguments == {"save_steps": 5}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"pid": "seven"}, "damaged"),
        ({"logs": ["train.log"]}, "damaged"),
        ({"output_dir": "/a\0b"}, "damaged"),
        ({"no_console": "lost"}, "damaged"),
        ({"arguments": {"save_steps": 10**400}}, "damaged"),
    ],
    ids=["version", "pid", "relative path", "NUL", "reason", "huge number"],
)
def test_a_job_that_cannot_be_read_is_refused_with_the_cause(fields, cause):
    with pytest.raises(FormatError, match=cause):
        job_in(edited(0, **fields).splitlines()[0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (edited(1)[:-1], "cut short"),
        (edited(1, speeds=[1.0]), "damaged"),
        (edited(1, step=None), "damaged"),
        (edited(1, ending={"kind": "other"}), "damaged"),
    ],
    ids=["cut", "speeds", "step", "ending"],
)
def test_attempts_that_cannot_be_read_are_refused_with_the_cause(content, cause):
    with pytest.raises(FormatError, match=cause):
        attempts_in(content, FILE)


def test_bars_need_no_speeds():
    (attempt,) = attempts_in(edited(1, speeds=[]), FILE)
    assert (attempt.clock, len(attempt.clock.speeds)) == (ATTEMPT.clock, 0)
