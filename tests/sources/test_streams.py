"""Logs that are packed, piped, or split into two files."""

import gzip
import json
import os
import subprocess
import sys

import pytest

from tests.support.builders import SAMPLES, crash_of, read_all, read_one, steps
from tests.support.consoles import OOM, Training, traceback
from tests.support.following import following
from tsmon.storage import tail

CRASHED = Training(buffered=True).run(125).error(traceback(OOM)).exit()
LOG = CRASHED.text().encode()
TRUTH = list(range(10, 121, 10)), 125, OOM


def told(report):
    return steps(report), report.run.step, crash_of(report)


@pytest.mark.parametrize(
    ("output", "errors"),
    [
        ("train.log", "train.err"),
        ("slurm-1.out", "slurm-1.err"),
        ("stdout.log", "stderr.log"),
        ("job.out.gz", "job.err.gz"),
    ],
)
def test_stdout_and_stderr_are_one_run_by_whichever_name(tmp_path, output, errors):
    for name, stream in ((output, "out"), (errors, "err")):
        data = CRASHED.text(stream).encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    for path in (tmp_path, tmp_path / output, tmp_path / errors):
        assert told(read_one(path)) == TRUTH


def test_an_err_goes_with_its_out_and_not_with_a_loggers_file(tmp_path):
    (tmp_path / "a.out").write_text(CRASHED.text("out"))
    (tmp_path / "a.err").write_text(CRASHED.text("err"))
    (tmp_path / "a.log").write_text("loading the data\n")
    report = read_one(tmp_path)
    assert (report.run.console.path.name, told(report)) == ("a.out", TRUTH)


@pytest.mark.parametrize("piece_bytes", [50, 256 * 1024])
@pytest.mark.parametrize(
    "packed",
    [
        gzip.compress(LOG),
        gzip.compress(LOG[:999]) + gzip.compress(LOG[999:]) + bytes(9),
        gzip.compress(LOG.decode().encode("utf-16")),
    ],
    ids=["plain", "appended", "UTF-16"],
)
def test_gzip_is_unpacked_under_any_name(tmp_path, monkeypatch, packed, piece_bytes):
    monkeypatch.setattr(tail, "_PIECE_BYTES", piece_bytes)
    (path := tmp_path / "train.log.1").write_bytes(packed)
    assert told(read_one(path)) == TRUTH


def test_a_packed_state_is_refused_with_the_cause(tsmon, tmp_path):
    (path := tmp_path / "state.gz").write_bytes(gzip.compress(b'{"log_history": []}'))
    result = tsmon("list", path)
    assert (result.status, "compressed with gzip; unpack it" in result.err) == (2, True)


def piped(data, *arguments):
    command = [sys.executable, "-m", "tsmon", *arguments]
    return subprocess.run(command, input=data, capture_output=True, timeout=60)


@pytest.mark.parametrize(
    ("data", "step"),
    [
        (LOG, 125),
        (gzip.compress(LOG), 125),
        ((SAMPLES / "oom_crash/checkpoint-100/trainer_state.json").read_bytes(), 100),
    ],
    ids=["log", "gzip", "state"],
)
def test_a_dash_reads_a_pipe(data, step):
    (run,) = json.loads(piped(data, "check", "-", "--json").stdout)["runs"]
    assert (run["name"], run["step"], run["problems"]) == ("stdin", step, [])


def test_an_empty_pipe_is_named():
    result = piped(b"", "check", "-")
    assert (result.returncode, result.stderr) == (2, b"tsmon: /dev/stdin: the file is empty\n")


def test_a_pipe_is_followed_as_it_fills():
    reading, writing = os.pipe()
    name = f"pipe {reading}"
    with open(writing, "wb", buffering=0) as pipe, following(f"/dev/fd/{reading}") as follower:
        pipe.write(LOG[: len(LOG) // 4])
        follower.until_run(name, lambda report: 0 < report.run.step < 125)
        pipe.write(LOG[len(LOG) // 4 :])
        follower.until_run(name, lambda report: report.status.state == "crashed")


def test_a_named_pipe_is_never_read(tsmon, tmp_path):
    os.mkfifo(path := tmp_path / "train.log")
    assert (read_all(tmp_path), "a FIFO" in tsmon("list", path).err) == ({}, True)
