"""A job's process and GPUs, in lines of text."""

import math
from itertools import chain

from tsmon.health.time_shares import step_shares, telling_rank
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import Gpu, Usage
from tsmon.model.evidence.ranks import PEAK_GPU_MEMORY, Ranks
from tsmon.model.run import Run
from tsmon.recorder.names import COMPUTE, DATA, OPTIMIZER
from tsmon.text.lines import BLANK, Line, line, wrap
from tsmon.text.numbers import counted, size
from tsmon.text.table import Heading, table

_HEADINGS = (
    Heading("GPU", right=True),
    Heading("NAME", priority=4, shrinks_to=12),
    Heading("LOAD", priority=1, right=True),
    Heading("MEMORY", priority=1, right=True),
    Heading("POWER", priority=2, right=True),
    Heading("TEMP", priority=3, right=True),
)
_NONE_RECORDED = (
    "The recorder has read no GPU. It needs an NVIDIA driver that answers, and torch 2.5 or later."
)


def machine_lines(run: Run, width: int) -> list[Line]:
    """Return lines on a run's job and GPUs, or none without a job here or a recorder."""
    job, ranks, usage = run.find(Job), run.find(Ranks), run.find(Usage)
    if job and job.process:
        facts = [f"{job.name} on {job.process.host}", counted(len(job.ranks), "rank")]
        has_ended = job.ended_at is not None
    elif ranks:
        facts = [f"recorded on {run.host or 'another host'}", counted(ranks.first.ranks, "rank")]
        has_ended = ranks.first.has_ended or run.is_alive is False
    else:
        return []
    facts += ["ended"] if has_ended else _load(usage)
    if job and not job.is_proven:
        facts.append("probably this folder's job: only its losses or steps match")
    lines = wrap(" · ".join(facts), width)
    if ranks:
        lines += _recorded(run, ranks, width)
    if usage and not has_ended:
        lines += _gpu_lines(usage, width)
    return lines


def _gpu_lines(usage: Usage, width: int) -> list[Line]:
    """Return the table of a job's GPUs, or the reason why there is none."""
    if usage.gpus:
        return table(_HEADINGS, [_gpu_cells(gpu) for gpu in usage.gpus], width)
    return wrap(usage.why_no_gpu or _NONE_RECORDED, width)


def _load(usage: Usage | None) -> list[str]:
    """Return the facts on a job's CPU and memory, if they are known."""
    if usage is None or usage.memory_bytes is None or usage.cpu_percent is None:
        return []
    limit = f" of {size(usage.memory_limit_bytes)}" if usage.memory_limit_bytes else ""
    return [f"CPU {usage.cpu_percent:.0f}%", f"memory {size(usage.memory_bytes)}{limit}"]


def _recorded(run: Run, ranks: Ranks, width: int) -> list[Line]:
    """Return lines on where a recorded job's time goes, and on its peak GPU memory."""
    facts = []
    rank = telling_rank(ranks)
    if shares := step_shares(rank):
        if run.arguments.get("deepspeed"):  # Its optimizer runs inside the backward pass.
            both = shares.pop(COMPUTE) + shares.pop(OPTIMIZER)
            shares = {DATA: shares.pop(DATA), f"{COMPUTE} and {OPTIMIZER}": both, **shares}
        parts = (f"{share:.0%} {use}" for use, share in shares.items())
        whose = "" if rank is ranks.first else f" of rank {rank.number}"
        facts.append(f"on average a step{whose} is {', '.join(parts)}")
    # Some frameworks reset the peak at each log, so the last sample need not be the largest.
    series = (member.usage.figures.get(PEAK_GPU_MEMORY, ()) for member in ranks.ranks)
    peaks = chain.from_iterable(series)
    if peak := max(filter(math.isfinite, peaks), default=0):
        facts.append(f"peak GPU memory {size(int(peak))}")
    return wrap(" · ".join(facts), width) if facts else []


def _gpu_cells(gpu: Gpu) -> list[Line]:
    memory = BLANK
    if gpu.memory_used_bytes is not None and gpu.memory_total_bytes:
        memory = line(size(gpu.memory_used_bytes), (f" of {size(gpu.memory_total_bytes)}", "dim"))
    return [
        line(str(gpu.index)),
        line(gpu.name or ""),
        _figure(gpu.utilization_percent, "%"),
        memory,
        _figure(gpu.power_watts, " W"),
        _figure(gpu.temperature_celsius, " C"),
    ]


def _figure(value: float | None, unit: str) -> Line:
    return BLANK if value is None else line(f"{value:.0f}{unit}")
