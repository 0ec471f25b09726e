"""Measures this process's use of CPU, memory and GPU, for a watcher on another node."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
import threading
import time
from functools import cache
from typing import Any

from .cards import ask, figures_of
from .faults import guarded
from .names import NVML_COPY, NVML_VARIABLE

_ANSWER_SECONDS = 0.5


class Meter:
    """Takes the figures of the `usage` records."""

    def __init__(self) -> None:
        """Note the current GPU. Call this on the training thread, since each has its own."""
        self._cuda = sys.modules["torch"].cuda
        # Asking CUDA anything before the job has would make a context, which takes memory.
        self._device = self._cuda.current_device() if self._cuda.is_initialized() else None
        self._uuid = None
        self._asker: threading.Thread | None = None
        self._gpu: dict[str, Any] | None = None
        if self._device is not None:  # torch has it since 2.5.
            self._uuid = getattr(self._cuda.get_device_properties(self._device), "uuid", None)

    def sample(self) -> dict[str, Any]:
        """Return this process's CPU time and memory, and its GPU's figures, as record fields."""
        fields: dict[str, Any] = {"cpu_seconds": round(time.process_time(), 2)}
        with contextlib.suppress(OSError), open("/proc/self/statm") as pages:
            fields["memory_bytes"] = int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        if self._device is not None:
            fields["peak_gpu_bytes"] = self._cuda.max_memory_allocated(self._device)
        if self._uuid and (gpu := self._latest_gpu()):
            fields["gpu"] = gpu
        return fields

    def _latest_gpu(self) -> dict[str, Any] | None:
        """Return the figures that the driver has given since the last sample, if any.

        A sick driver can hang any call, so it is asked on a thread that no heartbeat depends on.
        """
        if self._asker is None or not self._asker.is_alive():
            self._asker = threading.Thread(target=self._ask, name="tsmon-nvml", daemon=True)
            self._asker.start()
            self._asker.join(_ANSWER_SECONDS)
        gpu, self._gpu = self._gpu, None
        return gpu

    def _ask(self) -> None:
        """Read the GPU's figures from the driver, and keep them for the next sample."""
        with guarded():
            if nvml := _nvml():
                self._gpu = _gpu(nvml, str(self._uuid))


@cache
def _nvml() -> Any:
    """Return the NVML binding, loaded from tsmon's own copy, or None if there is no driver."""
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
    """Return the figures of the card or the MIG slice with the UUID that torch gives."""
    for name in (f"GPU-{uuid}", f"MIG-{uuid}"):
        card = ask(nvml, "HandleByUUID", name.encode())
        if card is not None:
            return {"index": ask(nvml, "Index", card), "uuid": name, **figures_of(nvml, card)}
    return None
