"""Made-up evidence of a live job, for the rules that judge the process and its machine."""

from dataclasses import replace

import numpy as np

from tests.support.builders import THEN
from tests.support.edges import findings_with
from tsmon.model.evidence import Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import FREE_MEMORY, MEMORY, STEP, Samples, Usage, gpu_series
from tsmon.model.run import Timeline

GB = 10**9
JOB = Job("train.py", THEN, Process("host", 7, THEN, is_sighted=True), ranks=(7,))
ALIVE = Life(JOB.process, alive=True, seen=True)


def of_a_job(*evidence, silence=0, gap=10, life=ALIVE, job=None, **fields):
    """The findings of a run whose job logs every `gap` seconds, and has now been silent.

    `job` holds the fields in which the job differs from the usual one.
    """
    steps = np.arange(0, 101, 10)
    timeline = Timeline(steps, steps * gap / 10, from_saves=False, longest_gap=gap)
    wrote_at = THEN + 10 * gap
    facts = replace(JOB, **job or {}), life, *evidence
    return findings_with(
        *facts, now=wrote_at + silence, wrote_at=wrote_at, timeline=timeline, **fields
    )


def of_a_machine(count, gpus=(), spare=(), step=lambda seconds: seconds, **traces):
    """The findings of a run with samples every 3 s. Each trace is a function of their times."""
    seconds = 3.0 * np.arange(count)
    names = {"load": gpu_series(0, "utilization_percent"), "free": FREE_MEMORY, "memory": MEMORY}
    names["card"] = gpu_series(0, "memory_used_bytes")
    figures = {name: np.full(count, 1.0 * GB) for name in names.values()} | {STEP: step(seconds)}
    figures |= {names[name]: trace(seconds) + 0 * seconds for name, trace in traces.items()}
    figures |= {gpu_series(1, "utilization_percent"): figures[names["load"]]}
    figures |= {gpu_series(1, "memory_used_bytes"): figures[names["card"]]}
    taken = Usage(Samples(THEN + seconds, figures), 100.0, GB, 64 * GB, gpus, spare)
    now = THEN + 3 * count
    return findings_with(JOB, taken, ALIVE, now=now, wrote_at=now)
