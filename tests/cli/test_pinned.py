"""What programs read from `sample_runs/`, pinned whole."""

import hashlib
import os
import shutil
import time

import pytest

from tests.support.builders import SAMPLES
from tests.support.golden import assert_golden

# An hour after the samples' last event, as if they had been copied then.
COPIED_AT = 1_798_200_400


@pytest.fixture
def samples(tmp_path, monkeypatch):
    folder = shutil.copytree(SAMPLES, tmp_path / "samples").resolve()
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (COPIED_AT, COPIED_AT))
    monkeypatch.setattr(time, "time", lambda: COPIED_AT + 600.0)
    return folder


def test_the_json_of_the_samples(tsmon, samples):
    checked, listed = tsmon("check", samples, "--json"), tsmon("list", samples, "--json")
    assert (checked.status, listed.status, listed.out) == (1, 0, checked.out)
    assert_golden("samples.json", checked.out.replace(str(samples), "SAMPLES"))


@pytest.mark.parametrize("layout", ["csv", "jsonl"])
def test_the_export_of_the_samples(tsmon, samples, layout):
    """All points by their checksum, and each run's ends in the clear to show what changed."""
    lines = []
    for run in sorted(path for path in samples.iterdir() if path.is_dir()):
        text = tsmon("export", run, "--format", layout).out
        rows = text.splitlines()
        checksum = hashlib.sha256(text.encode()).hexdigest()
        lines += [f"# {run.name}: {len(rows)} rows, {checksum}", *rows[:2], rows[-1]]
    assert_golden(f"samples.{layout}.txt", "\n".join(lines) + "\n")
