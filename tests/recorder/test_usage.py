"""A job's own figures, with stand-ins for CUDA and the driver."""

import os
import sys
import threading
from pathlib import Path
from types import SimpleNamespace as Fields

import pynvml
import pytest

from tests.support import fake_nvml
from tests.support.builders import wait_for
from tests.support.fake_nvml import GB
from tsmon.recorder import usage
from tsmon.recorder.cards import figures_of
from tsmon.recorder.usage import Meter

FIGURES = {
    "name": "NVIDIA H100 80GB HBM3",
    "utilization_percent": 60,
    "memory_used_bytes": 7 * GB,
    "memory_total_bytes": 80 * GB,
    "power_watts": 400,
    "temperature_celsius": 50,
}
CARD = fake_nvml.card(3, load=60, used=7)


@pytest.fixture
def cards(monkeypatch):
    """The driver's cards by their UUIDs. The job's has the UUID `abc`."""
    cards = {}

    def find(uuid):
        if uuid not in cards:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return cards[uuid]

    cuda = Fields(is_initialized=lambda: True, current_device=lambda: 0)
    cuda.get_device_properties = {0: Fields(uuid="abc")}.get
    cuda.max_memory_allocated = {0: 5000}.get
    monkeypatch.setitem(sys.modules, "torch", Fields(cuda=cuda))
    fake_nvml.install(monkeypatch.setattr, list)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", find)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetIndex", lambda card: card["MinorNumber"])
    Path("binding.py").write_text("from pynvml import *")
    monkeypatch.setenv("TSMON_NVML_FILE", os.path.abspath("binding.py"))
    monkeypatch.setattr(usage, "_ANSWER_SECONDS", 30)
    usage._nvml.cache_clear()
    yield cards
    usage._nvml.cache_clear()


@pytest.mark.parametrize("uuid", ["GPU-abc", "MIG-abc"])
def test_each_sample_has_the_figures_of_the_jobs_card_or_slice(cards, uuid):
    cards[uuid.encode()], meter = CARD, Meter()
    assert meter.sample()["gpu"] == {"index": 3, "uuid": uuid, **FIGURES}
    cards[uuid.encode()] = CARD | {"Temperature": 51}
    assert meter.sample()["gpu"]["temperature_celsius"] == 51


def test_the_copy_of_an_environment_finds_the_binding_beside_itself(cards, monkeypatch):
    cards[b"GPU-abc"] = CARD
    os.rename("binding.py", "pynvml.py")
    monkeypatch.delenv("TSMON_NVML_FILE")
    monkeypatch.setattr(usage, "__file__", os.path.abspath("usage.py"))
    assert Meter().sample()["gpu"]["index"] == 3


@pytest.mark.parametrize("lack", ["card", "driver", "binding", "uuid"])
def test_a_gpu_that_cannot_be_read_is_left_out_quietly(cards, monkeypatch, capsys, lack):
    cards[b"GPU-other" if lack == "card" else b"GPU-abc"] = cards[b"GPU-None"] = CARD
    if lack == "driver":
        monkeypatch.setattr(pynvml, "nvmlInit", lambda: 1 / 0)
    elif lack == "binding":
        os.unlink("binding.py")
    elif lack == "uuid":
        sys.modules["torch"].cuda.get_device_properties = lambda _: Fields()
    sample = Meter().sample()
    assert (sample["peak_gpu_bytes"], "gpu" in sample, capsys.readouterr().err) == (5000, False, "")


def test_a_driver_that_hangs_is_asked_once_and_leaves_no_stale_figures(cards, monkeypatch):
    cards[b"GPU-abc"], answers, askers = CARD, threading.Event(), []

    def index(_):
        askers.append(threading.current_thread())
        answers.wait(30)

    monkeypatch.setattr(pynvml, "nvmlDeviceGetIndex", index)
    meter = Meter()
    answers.set()
    assert "gpu" in meter.sample()
    answers.clear()
    monkeypatch.setattr(usage, "_ANSWER_SECONDS", 0.01)
    assert ["gpu" in meter.sample() for _ in range(2)] == [False, False]
    wait_for(lambda: len(askers) > 1)
    answers.set()
    askers[-1].join(30)
    assert [asker.daemon for asker in askers] == [True, True]


def test_a_card_gives_the_figures_that_it_has_and_its_name_as_text(cards):
    card = (
        CARD | dict.fromkeys(["UtilizationRates", "MemoryInfo", "PowerUsage"]) | {"Name": b"A\xff"}
    )
    known = {"name": "A\ufffd", "temperature_celsius": 50}
    assert figures_of(pynvml, card) == dict.fromkeys(FIGURES) | known


@pytest.mark.parametrize(
    ("binding_knows", "driver_knows", "used"), [(True, True, 5), (True, False, 6), (False, True, 6)]
)
def test_the_drivers_reserve_is_left_out_if_it_is_known(
    cards, monkeypatch, binding_knows, driver_knows, used
):
    def memory(card, *version):
        if version and not driver_knows:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)
        return Fields(used=5 if version else 6, total=80)

    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", memory)
    if not binding_knows:
        monkeypatch.delattr(pynvml, "nvmlMemory_v2")
    assert figures_of(pynvml, CARD)["memory_used_bytes"] == used
