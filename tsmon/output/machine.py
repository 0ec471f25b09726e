"""A job's process and GPUs, in lines of text."""

from tsmon.model.job import Job
from tsmon.model.machine import Gpu, Usage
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


def machine_lines(job: Job, usage: Usage | None, width: int) -> list[Line]:
    facts = [f"{job.name} on {job.process.host}", counted(len(job.ranks), "rank")]
    if job.ended_at is not None:
        facts.append("ended")
    elif usage and usage.memory_bytes is not None and usage.memory_limit_bytes:
        facts.append(f"CPU {usage.cpu_percent:.0f}%")
        facts.append(f"memory {size(usage.memory_bytes)} of {size(usage.memory_limit_bytes)}")
    if not job.certain:
        facts.append("only a guess ties it to this run")
    lines = wrap(" · ".join(facts), width)
    if usage and usage.gpus:
        lines += table(_HEADINGS, [_gpu_cells(gpu) for gpu in usage.gpus], width)
    return lines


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
