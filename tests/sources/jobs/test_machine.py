"""A job's memory, and the samples of it."""

import os
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from tsmon.machine import usage
from tsmon.model.evidence.machine import MEMORY, Sample, Samples


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/docker/unseen",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_containers_limit_counts_and_its_cache_is_free(
    tmp_path, monkeypatch, line, folder, files
):
    monkeypatch.setattr(usage, "PROC", tmp_path)
    monkeypatch.setattr(usage, "CGROUPS", tmp_path)
    limit, used, cache = files
    texts = {limit: "1000", used: "900", "memory.stat": f"anon 600\n{cache} 300\n"}
    for name, text in {"7/cgroup": line, **{f"{folder}/{n}": t for n, t in texts.items()}}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usage.tightest_memory(7) == (1000, 400)
    (tmp_path / folder / used).write_text("1400")
    assert usage.tightest_memory(7) == (1000, 0)


def test_a_job_with_no_limit_of_its_own_has_the_hosts_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(usage, "PROC", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=900, available=200))
    assert usage.tightest_memory(7) == (900, 200)


def test_a_process_that_is_gone_has_no_usage():
    assert usage.family_of(os.getpid()).memory_bytes > 10**7
    assert usage.family_of(2**22 + 1) is None


def test_a_week_of_samples_stays_small_and_keeps_its_start():
    samples = Samples()
    week = [Sample(second, {MEMORY: second}) for second in range(3000)]
    for sample in week:
        samples = samples.followed_by(sample)
    assert np.array_equal(Samples().followed_by(*week).times, samples.times)
    assert (len(samples.times) <= 1000, samples.times[0]) == (True, 0)
    assert np.array_equal(samples.times, samples.figures[MEMORY])
