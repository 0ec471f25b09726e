"""The host's NVIDIA GPUs. A sick driver can hang any call, so all are made on one daemon thread."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from tsmon.debug import describe_fault
from tsmon.model.machine import Gpu

# Enough for a driver that a job has already woken.
_ANSWER_SECONDS = 0.5
_MILLIWATTS = 1000


class Card(NamedTuple):
    """One GPU's figures, with what tells whose job runs on it."""

    gpu: Gpu
    uuid: str | None
    device: str | None
    """Its file, such as `/dev/nvidia0`. That number need not be its index."""
    pids: frozenset[int]
    """The processes that compute on it. In a container they are often the host's ids."""


class Driver:
    """Asks NVML about the GPUs on a thread of its own, and never waits long for it."""

    def __init__(self) -> None:
        self._cards: list[Card] = []
        self._wanted = threading.Event()
        self._answered = threading.Event()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="tsmon-nvml", daemon=True)
        self._is_absent = False

    def cards(self) -> list[Card]:
        """Return all GPUs, or none if there is no driver or it does not answer."""
        with self._lock:
            if self._thread.ident is None:
                self._thread.start()
            elif self._is_absent or not self._answered.is_set():
                return []
            self._answered.clear()
            self._wanted.set()
            return self._cards if self._answered.wait(_ANSWER_SECONDS) else []

    def _run(self) -> None:
        self._wanted.wait()
        try:
            import pynvml

            try:
                pynvml.nvmlInit()
            except pynvml.NVMLError:  # No library, no driver or no permission: all are normal.
                return
            while self._wanted.wait():
                self._wanted.clear()
                self._cards = _Reader(pynvml).cards()
                self._answered.set()
        except Exception as error:
            describe_fault(error, "reading the GPUs")
        finally:
            self._cards, self._is_absent = [], True
            self._answered.set()


class _Reader:
    def __init__(self, nvml: Any) -> None:
        self._nvml = nvml

    def cards(self) -> list[Card]:
        nvml = self._nvml
        indexes = range(self._ask(nvml.nvmlDeviceGetCount) or 0)
        handles = {index: self._ask(nvml.nvmlDeviceGetHandleByIndex, index) for index in indexes}
        return [
            self._card(index, handle) for index, handle in handles.items() if handle is not None
        ]

    def _card(self, index: int, handle: object) -> Card:
        nvml, ask = self._nvml, self._ask
        rates = ask(nvml.nvmlDeviceGetUtilizationRates, handle)
        memory = ask(nvml.nvmlDeviceGetMemoryInfo, handle)
        power = ask(nvml.nvmlDeviceGetPowerUsage, handle)
        minor = ask(nvml.nvmlDeviceGetMinorNumber, handle)
        users = ask(nvml.nvmlDeviceGetComputeRunningProcesses, handle) or ()
        gpu = Gpu(
            index=index,
            name=ask(nvml.nvmlDeviceGetName, handle),
            utilization_percent=rates and rates.gpu,
            memory_used_bytes=memory and memory.used,
            memory_total_bytes=memory and memory.total,
            power_watts=None if power is None else power / _MILLIWATTS,
            temperature_celsius=ask(
                nvml.nvmlDeviceGetTemperature, handle, nvml.NVML_TEMPERATURE_GPU
            ),
        )
        device = None if minor is None else f"/dev/nvidia{minor}"
        uuid = ask(nvml.nvmlDeviceGetUUID, handle)
        return Card(gpu, uuid, device, frozenset(user.pid for user in users))

    def _ask(self, call: Callable[..., Any], *arguments: object) -> Any:
        """Return what an NVML call gives, or None if it fails.

        Each figure can be missing by itself: utilisation under MIG, memory on unified cards.
        """
        try:
            return call(*arguments)
        except self._nvml.NVMLError:
            return None
