"""What a job takes of its machine, now and over time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tsmon.model.evidence import Evidence
from tsmon.model.history import Floats, Ints

STEP = "step"
CPU = "CPU %"
MEMORY = "memory"
FREE_MEMORY = "free memory"
# A week of samples stays this small, since the older half is thinned whenever it is reached.
MOST_SAMPLES = 1000


def gpu_series(index: int, figure: str) -> str:
    """Return the name under which a field of `Gpu` is sampled."""
    return f"GPU {index} {figure}"


@dataclass(frozen=True)
class Gpu:
    """One GPU's figures, named as in the JSON. Each can be unknown."""

    index: int
    name: str | None = None
    utilization_percent: int | None = None
    memory_used_bytes: int | None = None
    memory_total_bytes: int | None = None
    power_watts: float | None = None
    temperature_celsius: int | None = None


class Sample(NamedTuple):
    time: float
    figures: Mapping[str, float | None]


@dataclass(frozen=True, eq=False)
class Samples:
    """Figures against time. They have no step of their own, so they are no part of a history."""

    times: Floats = field(default_factory=lambda: np.zeros(0))
    figures: Mapping[str, Floats] = field(default_factory=dict)
    """One value for each time, NaN where it was unknown."""

    @property
    def gpu_indexes(self) -> list[int]:
        """The indexes of the GPUs that have ever been sampled."""
        words = (name.split() for name in self.figures)
        return sorted({int(parts[1]) for parts in words if parts[0] == "GPU"})

    def followed_by(self, *new: Sample) -> Samples:
        """Return these samples with new ones at their end, and older ones thinned if need be."""
        if not new:
            return self
        count = len(self.times)
        kept = _thinned(count, len(new))
        new_names = {name: None for sample in new for name in sample.figures}
        figures = {}
        for name in {**self.figures, **new_names}:
            earlier = self.figures.get(name, np.full(count, np.nan))
            later = np.array([sample.figures.get(name) for sample in new], np.float64)
            figures[name] = np.append(earlier, later)[kept]
        return Samples(np.append(self.times, [sample.time for sample in new])[kept], figures)

    def since(self, time: float) -> Samples:
        """Return the samples from a time on."""
        first = np.searchsorted(self.times, time)
        return Samples(self.times[first:], {name: v[first:] for name, v in self.figures.items()})


def _thinned(count: int, added: int) -> Ints:
    """Return the indexes of the samples that stay, the same as if the new ones came one by one."""
    kept = list(range(count))
    for place in range(count, count + added):
        if len(kept) >= MOST_SAMPLES:
            del kept[1 : MOST_SAMPLES // 2 : 2]
        kept.append(place)
    return np.array(kept)


@dataclass(frozen=True)
class Usage(Evidence):
    """What a job takes of its machine. Once it has ended, only `samples` is left."""

    samples: Samples
    cpu_percent: float | None = None
    memory_bytes: int | None = None
    memory_limit_bytes: int | None = None
    """The host's memory, or its container's limit if that is nearer to being reached."""
    gpus: tuple[Gpu, ...] = ()
    """The GPUs that the job uses."""
    spare_gpus: tuple[Gpu, ...] = ()
    """The GPUs that nobody uses, if the job is known to use none."""
    why_no_gpu: str = ""
    """A sentence on why `gpus` is empty."""
