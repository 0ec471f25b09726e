"""A job's GPUs and memory, and the flags on them. The traces here are made up."""

import os
from dataclasses import replace

import numpy as np
import pytest

from tests.support import fake_nvml
from tests.support.builders import THEN, entries, in_memory, rules, wait_for
from tsmon.health.judge import judge
from tsmon.machine import processes, usage
from tsmon.machine.nvml import Driver
from tsmon.model.evidence import Life, Process
from tsmon.model.job import Job
from tsmon.model.machine import FREE_MEMORY, MEMORY, STEP, Gpu, Sample, Samples, Usage, gpu_series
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


def flags(count, gpus=(), spare=(), step=lambda seconds: seconds, **traces):
    """Of a live run with samples every 3 s. Each trace is a function of their times."""
    seconds = 3.0 * np.arange(count)
    names = {"load": gpu_series(0, "utilization_percent"), "free": FREE_MEMORY, "memory": MEMORY}
    names["card"] = gpu_series(0, "memory_used_bytes")
    figures = {name: np.full(count, 1.0 * GB) for name in names.values()} | {STEP: step(seconds)}
    figures |= {names[name]: trace(seconds) + 0 * seconds for name, trace in traces.items()}
    figures |= {gpu_series(1, "utilization_percent"): figures[names["load"]]}
    figures |= {gpu_series(1, "memory_used_bytes"): figures[names["card"]]}
    taken = Usage(Samples(THEN + seconds, figures), 100.0, GB, 64 * GB, gpus, spare)
    evidence = JOB, taken, Life(JOB.process, alive=True, seen=True)
    now = THEN + 3 * count
    run = replace(in_memory(entries(100)).run, evidence=evidence, wrote_at=now)
    return rules(judge(run, now))


def leak(seconds):
    return seconds * 10**6


@pytest.mark.parametrize(
    ("count", "memory", "free", "level"),
    [
        (25, leak, 3.5 * GB, "warning"),
        (24, leak, 3.5 * GB, None),
        (25, leak, 3.7 * GB, None),
        (201, leak, 3.7 * GB, None),
        (202, leak, 3.7 * GB, "note"),
        (202, leak, 86 * GB, "note"),
        (202, leak, 87 * GB, None),
        (100, lambda seconds: GB * (1 - np.exp(-seconds / 60)), 0.001 * GB, None),
        (100, lambda seconds: GB * (seconds > 200), 0.001 * GB, None),
        (100, lambda seconds: leak(seconds) * (seconds % 15 > 0), 0.001 * GB, None),
    ],
)
def test_host_memory_filling(count, memory, free, level):
    found = flags(count, memory=memory, free=lambda _: free).get("memory-filling")
    assert (found and found.severity) == level


def test_memory_that_grows_while_loading_is_no_leak():
    assert flags(100, memory=leak, step=lambda seconds: 0 * seconds) == {}


def test_a_leak_says_when_the_card_will_be_full_and_a_level_full_card_is_quiet():
    gpu = Gpu(0, memory_used_bytes=79 * GB, memory_total_bytes=80 * GB)
    note = flags(100, (gpu,), card=leak)["memory-filling"]
    assert note.message == "The memory of GPU 0 grows by 60 MB a minute, and will be full in 16m."
    assert (note.severity, flags(100, (gpu,))) == ("note", {})


def pattern(*loads):
    return lambda seconds: np.resize(loads, len(seconds))


@pytest.mark.parametrize(
    ("count", "load", "fires"),
    [
        (32, pattern(0, 0, 95), True),
        (31, pattern(0, 0, 95), False),
        (42, pattern(9, 61), True),
        (42, pattern(10, 61), False),
        (42, pattern(9, 60), False),
        (42, pattern(0, 95, 0, 95, 95), False),
        (42, pattern(95, *[0] * 19), True),
        (42, pattern(95, *[0] * 24), False),
        (300, lambda seconds: np.where(seconds < 700, pattern(0, 0, 95)(seconds), 95), False),
    ],
)
def test_gpu_starved(count, load, fires):
    assert ("gpu-starved" in flags(count, (Gpu(0),), load=load)) is fires


def test_a_gpu_that_idles_between_steps_or_in_a_pipeline_is_not_starved():
    bursts = pattern(0, 0, 95)
    assert flags(100, (Gpu(0),), load=bursts, step=lambda seconds: np.minimum(seconds, 30)) == {}
    assert flags(100, (Gpu(0), Gpu(1)), load=bursts) == {}


def test_training_beside_a_free_gpu():
    assert flags(1, spare=(Gpu(3),))["gpu-unused"].message.endswith("while GPU 3 is free.")
    assert flags(1) == {}
