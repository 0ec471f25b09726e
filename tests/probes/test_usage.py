"""The samples of a job's CPU, memory and GPUs, from stand-ins for the machine."""

import threading
import time
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pynvml
import pytest

from tests.support import fake_nvml
from tests.support.builders import THEN, entries, in_memory
from tests.support.fake_nvml import GB, card
from tests.support.watches import Time
from tsmon.machine import nvml
from tsmon.machine.usage import Family, MemoryLimit
from tsmon.model.evidence import Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import CPU, Gpu, Usage, gpu_series
from tsmon.probes import gpus, usage
from tsmon.probes.registry import all_probes
from tsmon.storage.store import Store

RUN = in_memory(entries(20)).run
NAME = "NVIDIA H100 80GB HBM3"
BUSY = Gpu(1, NAME, 90, 60 * GB, 80 * GB, 565.0, 60)
IDLE = Gpu(0, NAME, 0, GB // 2, 80 * GB, 70.0, 30)


@pytest.fixture
def clock(monkeypatch):
    clock = Time()
    family = Family(frozenset({8}), 50.0, 3 * GB)
    fake_nvml.install(monkeypatch.setattr, lambda: [card(0), card(1, [8], load=90, used=60)])
    monkeypatch.setattr(time, "time", clock)
    monkeypatch.setattr(usage, "family_of", lambda pid: family._replace(pids={pid + 1}))
    monkeypatch.setattr(usage, "tightest_memory", lambda pid: MemoryLimit(9 * GB, 5 * GB))
    monkeypatch.setattr(gpus, "open_devices", lambda pid: set())
    return clock


@pytest.fixture
def probe(clock):
    return usage.UsageProbe(Store(), is_single_look=True)


def look(probe, pid=7):
    job = Job("train.py", THEN - 100, pid and Process("host", pid, THEN), ranks=(pid,))
    return probe.look(replace(RUN, evidence=(job,)))


def test_the_first_sample_has_the_jobs_gpus_and_its_mean_cpu(probe):
    (found,) = look(probe)
    assert found == Usage(found.samples, 50.0, 3 * GB, 9 * GB, gpus=(BUSY,))
    assert found.samples.gpu_indexes == [1]
    assert found.samples.figures[gpu_series(1, "power_watts")].tolist() == [565]


def test_each_gpu_of_a_job_has_its_own_figures(probe, monkeypatch):
    fake_nvml.install(monkeypatch.setattr, lambda: [card(0, [8], load=40), card(1, [8], load=90)])
    figures = look(probe)[0].samples.figures
    loads = [figures[gpu_series(index, "utilization_percent")].tolist() for index in (0, 1)]
    assert loads == [[40], [90]]


def test_a_job_on_the_cpu_is_told_of_the_spare_gpus(probe, monkeypatch):
    fake_nvml.install(monkeypatch.setattr, lambda: [card(0), card(1, [8], load=90), card(2)])
    (found,) = look(probe, pid=20)
    assert (found.gpus, found.spare_gpus) == ((), (IDLE, replace(IDLE, index=2)))
    assert "not opened" in found.why_no_gpu


def test_a_job_with_no_process_here_has_no_sample(probe):
    assert (look(probe, pid=None), probe.look(RUN)) == ([], [])


def test_samples_are_three_seconds_apart_and_only_the_latest_jobs_keep_theirs(
    probe, clock, monkeypatch
):
    monkeypatch.setattr(usage, "_MOST_REMEMBERED", 2)
    for seconds, pid in ((0, 5), (0, 6), (0, 7), (2, 7), (3, 7), (3, 6)):
        clock.now = THEN + seconds
        look(probe, pid)
    cpu = [look(probe, pid)[0].samples.figures[CPU].tolist() for pid in (7, 6, 5)]
    assert cpu == [[50, 0], [50, 0], [48.5]]


@pytest.mark.parametrize("is_single_look", [False, True])
def test_only_a_single_look_waits_for_a_driver_that_wakes(monkeypatch, is_single_look):
    waits = []

    class NotedEvent(threading.Event):
        wait = staticmethod(waits.append)

    silent = SimpleNamespace(Event=NotedEvent, Lock=threading.Lock, Thread=lambda **_: Mock())
    monkeypatch.setattr(nvml, "threading", silent)
    monkeypatch.setattr(usage, "family_of", lambda pid: Family(frozenset(), 0.0, 0))
    monkeypatch.setattr(usage, "tightest_memory", lambda pid: MemoryLimit(1, 1))
    probe = all_probes(Store(), attach=True, is_single_look=is_single_look)[-1]
    look(probe, 7)
    look(probe, 8)
    assert (waits, probe.is_single_look) == ([5 if is_single_look else 0.5], is_single_look)


def test_no_attach_leaves_out_the_probes_that_read_processes():
    assert {probe.reads_processes for probe in all_probes(Store(), attach=False)} == {False}


def test_a_host_with_no_driver_has_no_cards_and_is_not_waited_for(monkeypatch):
    def refuse():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_DRIVER_NOT_LOADED)

    monkeypatch.setattr(pynvml, "nvmlInit", refuse)
    monkeypatch.setattr(nvml, "_WAKING_SECONDS", 600)
    driver = nvml.Driver(is_single_look=True)
    assert driver.cards() == driver.cards() == []


def test_each_look_has_the_cards_that_answer_now(monkeypatch):
    cards = [
        card(0, [7, 8], MinorNumber=3),
        card(1, MinorNumber=None, ComputeRunningProcesses=None),
    ]
    fake_nvml.install(monkeypatch.setattr, lambda: cards)
    monkeypatch.setattr(nvml, "_WAKING_SECONDS", 600)
    driver = nvml.Driver(is_single_look=True)
    second = nvml.Card(replace(IDLE, index=1), "GPU-1abc", None, frozenset())
    assert driver.cards() == [nvml.Card(IDLE, "GPU-0abc", "/dev/nvidia3", {7, 8}), second]
    cards[0] = None
    assert driver.cards() == [second]
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: None)
    assert driver.cards() == []
