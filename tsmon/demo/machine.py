"""A job and GPUs for each simulated run, since there are no real ones for the probes to find."""

import math
import random
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from tsmon.model.evidence import Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import CPU, MEMORY, STEP, Gpu, Sample, Samples, Usage, gpu_series
from tsmon.model.report import Report, Snapshot, State
from tsmon.monitor.monitor import Monitor
from tsmon.settings import Settings

_GPUS_OF_A_RUN = 2
_SAMPLE_SECONDS = 2.0
# The charts of the machine begin with this many samples, as if tsmon had watched for a while.
_EARLIER_SAMPLES = 60
_GIGABYTE = 10**9
_FIRST_PID = 4100


class SimulatedMonitor(Monitor):
    """Reads the runs as any others, and adds the machine to what it publishes."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        super().__init__([folder], replace(settings, finds_jobs=False))
        self._random = random.Random(0)
        self._jobs: dict[Path, tuple[Job, Usage]] = {}

    def start(
        self,
        publish: Callable[[Snapshot], None],
        fail: Callable[[Exception], None],
        *,
        hold: bool = False,
    ) -> None:
        """Start to publish snapshots in which the runs have simulated machines."""

        def with_machines(snapshot: Snapshot) -> None:
            publish(snapshot._replace(reports=tuple(map(self._with_machine, snapshot.reports))))

        super().start(with_machines, fail, hold=hold)

    def _with_machine(self, report: Report) -> Report:
        """Return a running run's report with a simulated job and its usage."""
        if report.status.state is not State.RUNNING:
            return report
        run, now = report.run, self.clock()
        job, usage = self._jobs.get(run.path) or self._new_job(report, now)
        if now - usage.samples.times[-1] >= _SAMPLE_SECONDS:
            usage = self._sampled(job, usage.samples, now, run.step)
        self._jobs[run.path] = job, usage
        life = Life(job.process, alive=True, seen=True)
        # These come first, since a real probe finds no such process and would say that it is gone.
        return report._replace(run=replace(run, evidence=(job, usage, life, *run.evidence)))

    def _new_job(self, report: Report, now: float) -> tuple[Job, Usage]:
        """Make up a job for a run, with two minutes of earlier samples."""
        pid = _FIRST_PID + len(self._jobs) * _GPUS_OF_A_RUN
        began = now - _EARLIER_SAMPLES * _SAMPLE_SECONDS
        ranks = tuple(range(pid, pid + _GPUS_OF_A_RUN))
        job = Job("train.py", began, Process("simulated-host", pid, began), ranks=ranks)
        usage, pace = Usage(Samples()), report.status.steps_per_second or 0.0
        for ago in range(_EARLIER_SAMPLES, -1, -1):
            seconds = ago * _SAMPLE_SECONDS
            step = max(0.0, report.run.step - pace * seconds)
            usage = self._sampled(job, usage.samples, now - seconds, step)
        return job, usage

    def _sampled(self, job: Job, samples: Samples, time: float, step: float) -> Usage:
        """Return a job's usage with one more made-up sample."""
        gpus = tuple(self._gpu(rank - _FIRST_PID, time) for rank in job.ranks)
        cpu_percent, memory = round(self._random.gauss(210, 8)), 19 * _GIGABYTE
        figures: dict[str, float | None] = {STEP: step, CPU: cpu_percent, MEMORY: memory}
        for gpu in gpus:
            fields = asdict(gpu).items()
            numbers = {name: value for name, value in fields if not isinstance(value, str)}
            figures |= {gpu_series(gpu.index, name): value for name, value in numbers.items()}
        samples = samples.followed_by(Sample(time, figures))
        return Usage(samples, cpu_percent, memory, 512 * _GIGABYTE, gpus)

    def _gpu(self, index: int, time: float) -> Gpu:
        """Make up the figures of a busy GPU. They only have to look real."""
        load = min(100, round(self._random.gauss(94 + 2 * math.sin(time / 20 + index), 1.5)))
        return Gpu(
            index,
            "H100 (simulated)",
            utilization_percent=load,
            memory_used_bytes=(56 + index % 5 * 3) * _GIGABYTE,
            memory_total_bytes=80 * _GIGABYTE,
            power_watts=6.5 * load,
            temperature_celsius=30 + load * 2 // 5,
        )
