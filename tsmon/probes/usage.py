"""What a job takes of its machine: CPU, memory and GPUs, sampled over time."""

import time
from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import NamedTuple

from tsmon.machine import processes
from tsmon.machine.nvml import Card, Driver
from tsmon.machine.streams import open_devices
from tsmon.machine.usage import Family, family_of, tightest_memory
from tsmon.model.evidence import Evidence, Process
from tsmon.model.job import Job
from tsmon.model.machine import (
    CPU,
    FREE_MEMORY,
    MEMORY,
    STEP,
    Gpu,
    Sample,
    Samples,
    Usage,
    gpu_series,
)
from tsmon.model.run import Run
from tsmon.probes.probe import Probe
from tsmon.storage.store import Store

SAMPLE_SECONDS = 3.0
# A card that holds less has nothing on it but the driver's own share, or a desktop.
_SPARE_MEMORY_SHARE = 0.1
# CUDA opens this, and a mere query of the driver does not.
_CUDA_DEVICE = "/dev/nvidia-uvm"
_MOST_REMEMBERED = 200
_LABELS = ("index", "name")


class _LastSample(NamedTuple):
    """A job's latest sample."""

    time: float
    cpu_seconds: float
    usage: Usage


class UsageProbe(Probe):
    """Samples a job's CPU, memory and GPUs every few seconds."""

    reads_processes = True

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._driver = Driver()
        self._last: dict[Process, _LastSample] = {}
        """By job and not by run, since a job can move from a row of its own to its folder's."""

    def concerns(self, run: Run) -> bool:
        return run.find(Job) is not None

    def look(self, run: Run) -> Sequence[Evidence]:
        job, now = run.find(Job), time.time()
        if job is None or job.process is None:
            return []
        # The first figure for the CPU is the mean since the job's start.
        last = self._last.get(job.process) or _LastSample(job.started_at, 0.0, Usage(Samples()))
        is_sampled = job.process in self._last
        family = family_of(job.process.pid) if self._is_due(job, last, now) else None
        if family:
            usage = self._sampled(job, family, last, now, run.step)
            self._remember(job.process, _LastSample(now, family.cpu_seconds, usage))
            return [usage]
        if not is_sampled:
            return []
        return [last.usage if job.ended_at is None else Usage(last.usage.samples)]

    def _is_due(self, job: Job, last: _LastSample, now: float) -> bool:
        """Whether a job is alive and has no recent sample."""
        is_recent = job.process in self._last and now - last.time < SAMPLE_SECONDS
        return job.ended_at is None and not is_recent

    def _remember(self, process: Process, last: _LastSample) -> None:
        self._last[process] = last
        for oldest in list(self._last)[:-_MOST_REMEMBERED]:
            self._last.pop(oldest, None)

    def _sampled(self, job: Job, family: Family, last: _LastSample, now: float, step: int) -> Usage:
        """Return a job's usage with one more sample, taken now."""
        seconds = max(now - last.time, SAMPLE_SECONDS / 10)
        cpu_percent = round(100 * max(0.0, family.cpu_seconds - last.cpu_seconds) / seconds, 1)
        assert job.process
        memory = tightest_memory(job.process.pid)
        cards = self._driver.cards()
        gpus = gpus_of(job, family.pids, cards)
        figures: dict[str, float | None] = {STEP: step, CPU: cpu_percent}
        figures |= {MEMORY: family.memory_bytes, FREE_MEMORY: memory.free}
        for gpu in gpus or ():
            measured = {name: value for name, value in asdict(gpu).items() if name not in _LABELS}
            figures |= {gpu_series(gpu.index, name): value for name, value in measured.items()}
        return Usage(
            last.usage.samples.followed_by(Sample(now, figures)),
            cpu_percent=cpu_percent,
            memory_bytes=family.memory_bytes,
            memory_limit_bytes=memory.limit,
            gpus=gpus or (),
            spare_gpus=tuple(card.gpu for card in cards if _is_spare(card)) if gpus == () else (),
        )


def gpus_of(job: Job, pids: Collection[int], cards: Sequence[Card]) -> tuple[Gpu, ...] | None:
    """Return the GPUs that a job uses, or None if it uses CUDA on cards that cannot be told."""
    if not cards:
        return ()
    named = tuple(card.gpu for card in cards if not card.pids.isdisjoint(pids))
    return named or _gpus_by_devices(job, cards)


def _gpus_by_devices(job: Job, cards: Sequence[Card]) -> tuple[Gpu, ...] | None:
    """Return a job's GPUs by the device files that it has open, or None if unsure.

    This is for containers, where the driver knows the processes by other ids.
    """
    devices = {device for rank in job.ranks for device in open_devices(rank)}
    if _CUDA_DEVICE not in devices:
        return ()
    visible = processes.environment(job.ranks[0]).get("CUDA_VISIBLE_DEVICES")
    possible = [card for card in cards if card.device in devices and _is_visible(card, visible)]
    in_use = [card for card in possible if not _is_spare(card)]
    # Each rank has a card of its own, so any further card that is in use could be another job's.
    if not in_use or (len(in_use) > len(job.ranks) and visible is None):
        return None
    return tuple(card.gpu for card in in_use)


def _is_visible(card: Card, variable: str | None) -> bool:
    """Whether a value of `CUDA_VISIBLE_DEVICES` lets a job see a card."""
    if variable is None:
        return True
    words = [word.strip() for word in variable.split(",") if word.strip()]
    by_uuid = (word for word in words if word.startswith("GPU-"))
    return str(card.gpu.index) in words or any(
        (card.uuid or "").startswith(prefix) for prefix in by_uuid
    )


def _is_spare(card: Card) -> bool:
    """Whether a card has no process on it and next to nothing in its memory."""
    used, total = card.gpu.memory_used_bytes, card.gpu.memory_total_bytes
    if card.pids or used is None or not total:
        return False
    return used < _SPARE_MEMORY_SHARE * total
