"""A job's GPUs and memory, and the flags on them. The traces here are made up."""

import os

import numpy as np
import pytest

from tests.support import fake_nvml
from tests.support.builders import THEN, wait_for
from tsmon.machine import processes, usage
from tsmon.machine.nvml import Driver
from tsmon.model.evidence import Process
from tsmon.model.job import Job
from tsmon.model.machine import MEMORY, Sample, Samples
from tsmon.probes import usage as probe

GB = 10**9
JOB = Job("train.py", THEN, Process("host", 7, THEN, is_sighted=True), ranks=(7,))
CUDA = {"/dev/nvidia-uvm", "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia2"}


@pytest.mark.parametrize(
    ("users", "devices", "visible", "indexes"),
    [
        ([[1], [7], []], set(), None, [1]),
        ([[1], [], []], {"/dev/nvidia0", "/dev/nvidiactl"}, None, []),
        ([[], [901], []], CUDA, None, [1]),
        ([[900], [901], []], CUDA, None, None),
        ([[900], [901], []], CUDA, "1", [1]),
        ([[900], [901], []], CUDA, "GPU-0a", [0]),
        ([[900], [901], []], {"/dev/nvidia-uvm", "/dev/nvidia1"}, None, [1]),
    ],
    ids=[
        "own id",
        "no CUDA",
        "container",
        "beside another job",
        "by index",
        "by UUID",
        "by device",
    ],
)
def test_the_gpus_of_a_job(monkeypatch, users, devices, visible, indexes):
    cards = [fake_nvml.card(index, pids) for index, pids in enumerate(users)]
    fake_nvml.install(monkeypatch.setattr, lambda: cards)
    monkeypatch.setattr(probe, "open_devices", lambda pid: devices)
    variables = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    monkeypatch.setattr(processes, "environment", lambda pid: variables)
    driver = Driver()
    found = probe.gpus_of(JOB, {7}, wait_for(driver.cards))
    assert (found if found is None else [gpu.index for gpu in found]) == indexes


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
