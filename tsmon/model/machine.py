"""What a job takes of its machine, now and over time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tsmon.model.evidence import Evidence
from tsmon.model.history import Floats

STEP = "step"
CPU = "CPU %"
MEMORY = "memory"
FREE_MEMORY = "free memory"
# A week of samples stays this small, since the older half is thinned whenever it is reached.
MOST_SAMPLES = 1000


def gpu_series(index: int, figure: str) -> str:
    """The name under which a field of `Gpu` is sampled."""
    return f"GPU {index} {figure}"


@dataclass(frozen=True)
class Gpu:
    """The fields are those of the JSON. Each can be unknown."""

    index: int
    name: str | None = None
    utilization_percent: int | None = None
    memory_used_bytes: int | None = None
    memory_total_bytes: int | None = None
    power_watts: float | None = None
    temperature_celsius: int | None = None


@dataclass(frozen=True, eq=False)
class Samples:
    """Figures against time. They have no step of their own, so they are no part of a history."""

    times: Floats = field(default_factory=lambda: np.zeros(0))
    figures: Mapping[str, Floats] = field(default_factory=dict)
    """One value for each time, NaN where it was unknown."""

    @property
    def gpu_indexes(self) -> list[int]:
        """Of the GPUs that have ever been sampled."""
        words = (name.split() for name in self.figures)
        return sorted({int(parts[1]) for parts in words if parts[0] == "GPU"})

    def with_sample(self, time: float, values: Mapping[str, float | None]) -> Samples:
        count = len(self.times)
        kept = np.arange(count)
        if count >= MOST_SAMPLES:
            kept = np.concatenate((kept[: count // 2 : 2], kept[count // 2 :]))
        figures = {}
        for name in {**self.figures, **values}:
            earlier = (
                self.figures[name][kept] if name in self.figures else np.full(len(kept), np.nan)
            )
            figures[name] = np.append(earlier, np.array(values.get(name), np.float64))
        return Samples(np.append(self.times[kept], time), figures)

    def since(self, time: float) -> Samples:
        first = np.searchsorted(self.times, time)
        return Samples(self.times[first:], {name: v[first:] for name, v in self.figures.items()})


@dataclass(frozen=True)
class Usage(Evidence):
    """The latest figures are None, and `gpus` is empty, once the job has ended."""

    samples: Samples
    cpu_percent: float | None = None
    memory_bytes: int | None = None
    memory_limit_bytes: int | None = None
    """That of the host, or of its container if that is nearer to being reached."""
    gpus: tuple[Gpu, ...] = ()
    """Those that the job uses."""
    spare_gpus: tuple[Gpu, ...] = ()
    """Those that nobody uses, if the job is known to use none."""
