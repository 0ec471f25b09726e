"""The host's NVIDIA GPUs. A sick driver can hang any call, so all are made on one daemon thread."""

from __future__ import annotations

import math
import threading
import time
from typing import Any, NamedTuple

from tsmon.debug import describe_fault
from tsmon.model.evidence.machine import Gpu
from tsmon.recorder.cards import ask, figures_of

# Enough for a driver that a job has already woken.
_ANSWER_SECONDS = 0.5
# Without persistence mode, the first call wakes each idle card.
_WAKING_SECONDS = 5.0
# Older figures would be shown as current though the driver hangs.
_FRESH_SECONDS = 30.0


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

    def __init__(self, *, is_single_look: bool = False) -> None:
        self._patience = _WAKING_SECONDS if is_single_look else _ANSWER_SECONDS
        self._cards: list[Card] = []
        self._answered_at = -math.inf
        self._wanted = threading.Event()
        self._idle = threading.Event()
        self._idle.set()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="tsmon-nvml", daemon=True)
        self._is_absent = False

    def cards(self) -> list[Card] | None:
        """Return all GPUs as of the last finished round, or None if the driver does not answer."""
        with self._lock:
            if self._thread.ident is None:
                self._thread.start()
            if self._idle.is_set() and not self._is_absent:
                self._idle.clear()
                self._wanted.set()
                self._idle.wait(self._patience)
            if self._is_absent:
                return []
            return self._cards if time.monotonic() - self._answered_at < _FRESH_SECONDS else None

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
                self._cards = _all_cards(pynvml)
                self._answered_at = time.monotonic()
                self._idle.set()
        except Exception as error:
            describe_fault(error, "reading the GPUs")
        finally:
            self._is_absent = True
            self._idle.set()


def _all_cards(nvml: Any) -> list[Card]:
    handles = {index: ask(nvml, "HandleByIndex", index) for index in range(ask(nvml, "Count") or 0)}
    return [_card(nvml, index, handle) for index, handle in handles.items() if handle is not None]


def _card(nvml: Any, index: int, handle: object) -> Card:
    minor = ask(nvml, "MinorNumber", handle)
    users = ask(nvml, "ComputeRunningProcesses", handle) or ()
    return Card(
        Gpu(index, **figures_of(nvml, handle)),
        uuid=ask(nvml, "UUID", handle),
        device=None if minor is None else f"/dev/nvidia{minor}",
        pids=frozenset(user.pid for user in users),
    )
