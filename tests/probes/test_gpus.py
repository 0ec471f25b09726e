"""A job's GPUs, from a stand-in for the driver."""

import sys
import threading
from types import SimpleNamespace

import pynvml
import pytest

from tests.support import fake_nvml
from tests.support.builders import THEN, wait_for
from tests.support.fake_nvml import card
from tsmon.machine import nvml, processes
from tsmon.model.evidence import Process
from tsmon.model.evidence.job import Job
from tsmon.probes import gpus
from tsmon.recorder import usage

JOB = Job("train.py", THEN, Process("host", 7, THEN, is_sighted=True), ranks=(7,))
CUDA = {"/dev/nvidia-uvm", "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia2"}
SECOND = {"/dev/nvidia-uvm", "/dev/nvidia1"}
BOTH_BUSY = [card(0, [900]), card(1, [901]), card(2)]
MIXED = [card(0, [900], Name="Tesla T4"), card(1, [901])]
SLICED = {"UtilizationRates": None, "MemoryInfo": None, "ComputeRunningProcesses": None}
DOUBT = "does not tell on which GPU"


def visible(value):
    return {"CUDA_VISIBLE_DEVICES": value}


CASES = {
    "own id": ([card(0, [1]), card(1, [7])], set(), {}, [1]),
    "no CUDA": ([card(0, [1]), card(1)], {"/dev/nvidia0", "/dev/nvidiactl"}, {}, "not opened"),
    "container": ([card(0), card(1, [901]), card(2)], CUDA, {}, [1]),
    "beside another job": (BOTH_BUSY, CUDA, {}, DOUBT),
    "by index": (BOTH_BUSY, CUDA, visible("1"), [1]),
    "by UUID": (BOTH_BUSY, CUDA, visible("GPU-0a"), [0]),
    "by several indexes": (BOTH_BUSY, CUDA, visible("0, 1"), [0, 1]),
    "a visible card that is idle": (BOTH_BUSY, CUDA, visible("1,2"), [1]),
    "a visible card that is not open": (BOTH_BUSY, SECOND, visible("GPU-0a,GPU-1a"), [1]),
    "by UUID among mixed cards": (MIXED, CUDA, visible("GPU-1"), [1]),
    "a card with no UUID": ([card(0, [900], UUID=None), *BOTH_BUSY[1:]], CUDA, visible("0"), [0]),
    "an index beside a UUID": (MIXED, CUDA, visible("GPU-1,0"), DOUBT),
    "none visible": (BOTH_BUSY, CUDA, visible(""), DOUBT),
    "by device": (BOTH_BUSY, SECOND, {}, [1]),
    "mixed cards": (MIXED, CUDA, visible("0"), DOUBT),
    "in the bus's order": (MIXED, CUDA, visible("0") | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, [0]),
    "MIG": ([card(0, **SLICED), card(1, **SLICED)], SECOND, visible("MIG-4f42"), [1]),
    "WSL": ([card(0, load=95, MinorNumber=None)], {"/dev/dxg"}, {}, [0]),
    "AMD": ([], {"/dev/kfd", "/dev/null"}, {}, "an AMD GPU"),
    "TPU": ([], {"/dev/accel0"}, {}, "a TPU"),
    "no card": ([], set(), {}, "No NVIDIA GPU"),
}


def cards_of(monkeypatch, described):
    fake_nvml.install(monkeypatch.setattr, lambda: described)
    return nvml.Driver(is_single_look=True).cards()


@pytest.mark.parametrize(("cards", "devices", "variables", "expected"), CASES.values(), ids=CASES)
def test_the_gpus_of_a_job_or_why_none(monkeypatch, cards, devices, variables, expected):
    monkeypatch.setattr(gpus, "open_devices", lambda pid: devices)
    monkeypatch.setattr(processes, "environment", lambda pid: variables)
    found = gpus.gpus_of(JOB, {7}, cards_of(monkeypatch, cards))
    if isinstance(expected, str):
        assert (found.used, expected in found.why_none) == ((), True)
    else:
        assert [gpu.index for gpu in found.used] == expected


@pytest.mark.parametrize(
    ("described", "is_spare"),
    [
        (card(0, load=19, used=7.9), True),
        (card(0, UtilizationRates=None), True),
        (card(0, load=20), False),
        (card(0, used=8), False),
        (card(0, [900]), False),
        (card(0, MemoryInfo=None), False),
    ],
    ids=["a desktop", "unknown load", "busy", "filled", "in use", "unknown memory"],
)
def test_a_gpu_is_spare_if_it_has_no_process_and_little_load_or_memory(
    monkeypatch, described, is_spare
):
    monkeypatch.setattr(gpus, "open_devices", lambda pid: set())
    assert len(gpus.gpus_of(JOB, {7}, cards_of(monkeypatch, [described])).spare) == is_spare


def test_the_bytes_of_an_old_binding_become_text(monkeypatch):
    (found,) = cards_of(monkeypatch, [card(0, Name=b"Tesla T4", UUID=b"GPU-1")])
    assert (found.gpu.name, found.uuid) == ("Tesla T4", "GPU-1")


def test_a_late_answer_is_used_until_it_is_old(monkeypatch):
    answers = threading.Semaphore(0)
    fake_nvml.install(monkeypatch.setattr, lambda: [card(0)])
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: answers.acquire() and 1)
    monkeypatch.setattr(nvml, "_ANSWER_SECONDS", 0)
    driver = nvml.Driver()
    assert "has not answered" in gpus.gpus_of(JOB, {7}, driver.cards()).why_none
    answers.release()
    assert len(wait_for(driver.cards)) == 1
    monkeypatch.setattr(nvml, "_FRESH_SECONDS", 0)
    assert driver.cards() is None


@pytest.mark.parametrize("uuid", ["GPU-abc", "MIG-abc"])
def test_the_recorder_goes_on_while_the_driver_hangs(monkeypatch, uuid):
    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        current_device=lambda: 0,
        get_device_properties=lambda _: SimpleNamespace(uuid="abc"),
        max_memory_allocated=lambda _: 5,
    )
    answers = threading.Event()

    def handle_of(name):
        answers.wait()
        return card(0, load=90) if name.decode() == uuid else None

    fake_nvml.install(monkeypatch.setattr, list)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", handle_of)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetIndex", lambda _: 0)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(usage, "_nvml", lambda: pynvml)
    monkeypatch.setattr(usage, "_ANSWER_SECONDS", 0)
    meter = usage.Meter()
    assert meter.sample().keys() == {"cpu_seconds", "memory_bytes", "peak_gpu_bytes"}
    answers.set()
    gpu = wait_for(lambda: meter.sample().get("gpu"))
    assert (gpu["uuid"], gpu["utilization_percent"]) == (uuid, 90)
