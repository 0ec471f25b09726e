"""What a job takes of its machine: CPU, memory and GPUs, sampled over time."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from tsmon.machine.nvml import Driver
from tsmon.machine.usage import Family, family_of, tightest_memory
from tsmon.model.evidence import Evidence, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import (
    CPU,
    FREE_MEMORY,
    MEMORY,
    STEP,
    Sample,
    Samples,
    Usage,
    gpu_series,
)
from tsmon.model.run import Run
from tsmon.probes.gpus import gpus_of
from tsmon.probes.probe import Probe
from tsmon.storage.store import Store

SAMPLE_SECONDS = 3.0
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

    def __init__(self, store: Store, *, is_single_look: bool = False) -> None:
        super().__init__(store, is_single_look=is_single_look)
        self._driver = Driver(is_single_look=is_single_look)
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
        gpus = gpus_of(job, family.pids, self._driver.cards())
        figures: dict[str, float | None] = {STEP: step, CPU: cpu_percent}
        figures |= {MEMORY: family.memory_bytes, FREE_MEMORY: memory.free}
        for gpu in gpus.used:
            measured = {name: value for name, value in asdict(gpu).items() if name not in _LABELS}
            figures |= {gpu_series(gpu.index, name): value for name, value in measured.items()}
        return Usage(
            last.usage.samples.followed_by(Sample(now, figures)),
            cpu_percent=cpu_percent,
            memory_bytes=family.memory_bytes,
            memory_limit_bytes=memory.limit,
            gpus=gpus.used,
            spare_gpus=gpus.spare,
            why_no_gpu=gpus.why_none,
        )
