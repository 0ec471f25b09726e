"""Measures this process's use of CPU, memory and GPU, for a watcher on another node."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
import time
from functools import cache
from typing import Any

from .names import NVML_COPY, NVML_VARIABLE

_MILLIWATTS = 1000


class Meter:
    """Takes the figures of the `usage` records."""

    def __init__(self) -> None:
        """Note the current GPU. Call this on the training thread, since each has its own."""
        self._cuda = sys.modules["torch"].cuda
        # Asking CUDA anything before the job has would make a context, which takes memory.
        self._device = self._cuda.current_device() if self._cuda.is_initialized() else None
        self._uuid = None
        if self._device is not None:  # torch has it since 2.5.
            self._uuid = getattr(self._cuda.get_device_properties(self._device), "uuid", None)

    def sample(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"cpu_seconds": round(time.process_time(), 2)}
        with contextlib.suppress(OSError), open("/proc/self/statm") as pages:
            fields["memory_bytes"] = int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        if self._device is not None:
            fields["peak_gpu_bytes"] = self._cuda.max_memory_allocated(self._device)
        nvml = _nvml() if self._uuid else None
        if nvml:
            fields["gpu"] = _gpu(nvml, f"GPU-{self._uuid}")
        return fields


@cache
def _nvml() -> Any:
    """The NVML binding, loaded from tsmon's own copy, or None if there is no driver."""
    path = os.environ.get(NVML_VARIABLE) or os.path.join(os.path.dirname(__file__), NVML_COPY)
    spec = importlib.util.spec_from_file_location("_tsmon_nvml", path)
    if spec is None or spec.loader is None:
        return None
    nvml = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(nvml)
        nvml.nvmlInit()
    except Exception:  # Another node may have neither the file nor a driver, and that is normal.
        return None
    return nvml


def _gpu(nvml: Any, uuid: str) -> dict[str, Any] | None:
    def ask(question: str, *arguments: object) -> Any:
        """One figure of the card, or None if the driver does not give it."""
        with contextlib.suppress(nvml.NVMLError):
            return getattr(nvml, f"nvmlDeviceGet{question}")(*arguments)
        return None

    card = ask("HandleByUUID", uuid)
    if card is None:
        return None
    rates, memory = ask("UtilizationRates", card), ask("MemoryInfo", card)
    power = ask("PowerUsage", card)
    return {
        "index": ask("Index", card),
        "name": ask("Name", card),
        "utilization_percent": rates and rates.gpu,
        "memory_used_bytes": memory and memory.used,
        "memory_total_bytes": memory and memory.total,
        "power_watts": power and power / _MILLIWATTS,
        "temperature_celsius": ask("Temperature", card, nvml.NVML_TEMPERATURE_GPU),
    }
