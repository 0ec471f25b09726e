from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tsmon.health.gpu_memory import (
    LEAST_LOGGED_GROWTH,
    LEAST_SAMPLES,
    LEAST_SHARE_OF_A_RISE,
    PARTS,
    logged_climb,
    steady_growth,
)
from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.machine import FREE_MEMORY, MEMORY, STEP, Samples, Usage, gpu_series
from tsmon.model.report import Severity, State, Status
from tsmon.model.run import Run
from tsmon.text.numbers import duration, size

# What is further off than this needs a longer look before it is worth a word.
SOON_SECONDS = 3600
LONG_LOOK_SECONDS = 600
# For a run with no ETA.
HORIZON_SECONDS = 86400

PAGE = f"""
The job's memory climbs towards its limit, and will get there before the run ends.

Why it matters: The job then dies, and if it is the host's memory, with no traceback.

Fires on: Memory that rises steadily, over at least {LEAST_SAMPLES} samples taken during training.
The later half of the samples is split into {PARTS} parts, and each must rise by at least
{LEAST_SHARE_OF_A_RISE:.0%} of their mean rise. It is a warning if the memory of the host or
container will be full within {SOON_SECONDS / 60:g} minutes. If it will be full later, it is a note,
once tsmon has watched for {LONG_LOOK_SECONDS / 60:g} minutes. For a GPU's memory it is always a
note. With no ETA, the run is assumed to last {HORIZON_SECONDS / 3600:g} more hours.

As a note: A figure of memory in the log entries, as ms-swift and Axolotl write, that rises in the
same way and by {LEAST_LOGGED_GROWTH:.0%} over those parts. Its limit is not known.

Stays quiet on: A card that is nearly full but level, torch's cache as it grows and levels off, and
the peaks of evaluations and saves.

What to do: Look for a list that keeps tensors, batches or losses from each step, and detach what it
keeps. Make sure that a save comes before the time given.
"""

_ADVICE = (
    "Look for a memory leak, such as a list that keeps tensors from each step. Make sure that a "
    "checkpoint is saved before the memory is full."
)


class _Growth(NamedTuple):
    """How fast some memory grows, and how long it will last."""

    bytes_per_second: float
    seconds_left: float
    seconds_seen: float


@run_rule("memory-filling", "warning", PAGE)
def memory_filling(run: Run, status: Status) -> Iterator[Detection]:
    """Flag measured memory that will soon be full, or else note logged memory that grows."""
    if status.state not in (State.RUNNING, State.UNFINISHED):
        return
    measured = list(_of_the_machine(run, status))
    yield from measured
    if not measured and (climb := logged_climb(run.curves)):
        yield Detection.at(run.step, f"The logged memory grows: {climb}.", _ADVICE, "note")


def _of_the_machine(run: Run, status: Status) -> Iterator[Detection]:
    """Yield what the samples of the host's memory and of the GPUs' show."""
    usage = run.find(Usage)
    if usage is None or usage.memory_bytes is None or status.state is not State.RUNNING:
        return
    samples = _of_training(usage.samples)
    if len(samples.times) < LEAST_SAMPLES:
        return
    horizon = status.ends_at - samples.times[-1] if status.ends_at else HORIZON_SECONDS
    host = None
    if FREE_MEMORY in samples.figures:  # A recording from another node lacks it.
        host = _growth(samples, MEMORY, samples.figures[FREE_MEMORY][-1])
    if host and _is_worth_reporting(host, horizon):
        is_soon = host.seconds_left <= SOON_SECONDS
        yield _detection(run, "Host memory", host, "warning" if is_soon else "note")
    for gpu in usage.gpus:
        free = (gpu.memory_total_bytes or np.nan) - (gpu.memory_used_bytes or np.nan)
        card = _growth(samples, gpu_series(gpu.index, "memory_used_bytes"), free)
        if card and _is_worth_reporting(card, horizon):
            yield _detection(run, f"The memory of GPU {gpu.index}", card, "note")
            return


def _of_training(samples: Samples) -> Samples:
    """Return the samples from the first step on, since loading a model takes memory too."""
    rises = np.flatnonzero(np.diff(samples.figures[STEP]) > 0)
    return samples.since(samples.times[rises[0] + 1] if len(rises) else np.inf)


def _growth(samples: Samples, name: str, free: float) -> _Growth | None:
    """Return the growth of one figure of memory, or None unless it is lasting."""
    rate = steady_growth(samples.figures[name], samples.times)
    if rate is None:
        return None
    return _Growth(rate, free / rate, float(samples.times[-1] - samples.times[0]))


def _is_worth_reporting(growth: _Growth, horizon: float) -> bool:
    """Return whether memory will be full within the horizon, and that is known well enough."""
    is_known_well = growth.seconds_left <= SOON_SECONDS or growth.seconds_seen >= LONG_LOOK_SECONDS
    return growth.seconds_left < horizon and is_known_well


def _detection(run: Run, what: str, growth: _Growth, severity: Severity) -> Detection:
    message = (
        f"{what} grows by {size(growth.bytes_per_second * 60)} a minute, and will be full in "
        f"{duration(growth.seconds_left)}."
    )
    return Detection.at(run.step, message, _ADVICE, severity)
