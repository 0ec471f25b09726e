"""A log whose end is missing or out of the way gives its true ending, or says that it cannot."""

import gzip
import json
import os
import subprocess
import sys

import pytest

from tests.support.builders import crash_of, read_one, steps
from tests.support.consoles import OOM, Training, traceback
from tests.support.following import following
from tsmon.storage import tail

TRAINED = Training().run(125).text().encode()
CRASH = f"\n{traceback(OOM)}".encode()
PACKED = gzip.compress(TRAINED + CRASH)


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        (PACKED[: len(PACKED) * 6 // 10], "cut short"),
        (PACKED[:-3], "cut short"),
        (gzip.compress(TRAINED) + PACKED[:1], "cut short"),
        (gzip.compress(TRAINED) + PACKED[:10] + b"\xff" * 50, "damaged"),
    ],
    ids=["in the middle", "in its checksum", "in a second stream", "damaged"],
)
def test_a_gzip_log_without_its_end_is_named_and_does_not_pass(tsmon, tmp_path, packed, cause):
    (tmp_path / "train.log.gz").write_bytes(packed)
    report = read_one(tmp_path)
    assert steps(report)[:3] == [10, 20, 30]
    assert f"gzip data is {cause}" in report.run.problems[0].message
    assert tsmon("check", tmp_path).status != 0


@pytest.mark.parametrize("piece_bytes", [50, 256 * 1024])
def test_text_after_the_end_of_gzip_is_read(tmp_path, monkeypatch, piece_bytes):
    monkeypatch.setattr(tail, "_PIECE_BYTES", piece_bytes)
    (path := tmp_path / "train.log.gz").write_bytes(gzip.compress(TRAINED) + CRASH)
    report = read_one(path)
    assert (steps(report)[-1], crash_of(report), report.run.problems) == (120, OOM, ())


def test_a_closed_pipe_is_not_running():
    command = [sys.executable, "-m", "tsmon", "check", "-", "--json"]
    (run,) = json.loads(subprocess.run(command, input=TRAINED, capture_output=True).stdout)["runs"]
    assert (run["state"], run["eta_seconds"]) == ("unfinished", None)


def test_a_followed_pipe_is_running_until_it_is_closed():
    reading, writing = os.pipe()
    name = f"pipe {reading}"
    with following(f"/dev/fd/{reading}") as follower:
        with open(writing, "wb", buffering=0) as pipe:
            pipe.write(TRAINED)
            follower.until_run(name, lambda report: report.status.state == "running")
        follower.until_run(name, lambda report: report.status.state == "unfinished")
