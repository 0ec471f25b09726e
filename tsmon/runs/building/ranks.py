"""The recorder writes a file for each rank. This makes one recording of each start."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from tsmon.formats.recorder_file import ending_in
from tsmon.model.curves import NanSteps
from tsmon.model.history import Floats
from tsmon.model.machine import CPU, MEMORY, STEP, Gpu, Samples, Usage, gpu_series
from tsmon.model.ranks import Rank, Ranks
from tsmon.model.recording import Recording


def with_ranks_joined(recordings: Iterable[Recording]) -> list[Recording]:
    """The first rank's recording stands for the start, and holds the other ranks too."""
    recordings = list(recordings)
    recorded = sorted((one for one in recordings if one.ranks), key=_began_at)
    if not recorded:
        return recordings
    # It is not 0 where the nodes share no disk.
    lowest = min(one.ranks[0].number for one in recorded)
    starts = [[one] for one in recorded if one.ranks[0].number == lowest]
    beginnings = np.array([_began_at(start[0]) for start in starts])
    for one in recorded:
        if one.ranks[0].number != lowest:  # Ranks call `train()` at about the same time.
            start = starts[np.abs(beginnings - _began_at(one)).argmin()]
            if one.ranks[0].number < start[0].ranks[0].ranks and _overlap(one, start[0]):
                start.append(one)
    return [*(one for one in recordings if not one.ranks), *map(_joined, starts)]


def _began_at(recording: Recording) -> float:
    return recording.began_at or 0.0


def _overlap(one: Recording, other: Recording) -> bool:
    """A rank that has not ended may have lived on after it was last heard."""
    earlier, later = sorted((one, other), key=_began_at)
    rank = earlier.ranks[0]
    return not rank.has_ended or rank.heard_at >= _began_at(later)


def _joined(files: Sequence[Recording]) -> Recording:
    first = files[0]
    by_number = {one.ranks[0].number: one.ranks[0] for one in files}
    ranks = [by_number[number] for number in sorted(by_number)]
    failed = sorted((rank for rank in ranks if rank.traceback), key=lambda rank: rank.moved_at)
    if all(rank is ranks[0] for rank in failed):
        return replace(first, ranks=tuple(ranks))
    # One rank's failure ends the start, whether or not the first has noticed.
    ranks[0] = replace(ranks[0], moved_at=max(ranks[0].moved_at, failed[0].moved_at))
    ending = ending_in("\n".join(rank.traceback for rank in failed))
    return replace(first, ranks=tuple(ranks), ending=ending)


def nan_steps(ranks: Ranks) -> NanSteps | None:
    """Those of the rank that is worst off."""
    found = [
        rank.nans._replace(is_ongoing=rank.nans.last >= rank.step)
        for rank in ranks.ranks
        if rank.nans
    ]
    return max(found, key=lambda nans: (nans.is_ongoing, nans.steps), default=None)


def usage_of(ranks: Ranks) -> Usage | None:
    """For a job that cannot be seen from here. It lacks what loader workers take."""
    times = ranks.first.usage.times
    if not len(times):
        return None
    sampled = [rank for rank in ranks.ranks if len(rank.usage.times)]
    figures = {STEP: ranks.first.usage.figures[STEP]}
    for name in (CPU, MEMORY):
        figures[name] = np.sum([_at(times, rank, name) for rank in sampled], axis=0)
    gpus = _gpus(sampled)
    for index, rank in gpus.items():
        figures |= _gpu_figures(times, rank, index)
    samples = Samples(times, figures)
    if ranks.first.has_ended:
        return Usage(samples)
    cpu, memory = figures[CPU][-1], figures[MEMORY][-1]
    return Usage(
        samples,
        cpu_percent=round(float(cpu), 1) if np.isfinite(cpu) else None,
        memory_bytes=int(memory) if np.isfinite(memory) else None,
        gpus=tuple(replace(rank.gpu or Gpu(0), index=index) for index, rank in gpus.items()),
    )


def _gpus(ranks: Sequence[Rank]) -> dict[int, Rank]:
    """By the card's index. Each node counts from 0, so over several they go by their ranks."""
    has_one_host = len({rank.process.host for rank in ranks if rank.process}) <= 1
    return {rank.gpu.index if has_one_host else rank.number: rank for rank in ranks if rank.gpu}


def _gpu_figures(times: Floats, rank: Rank, index: int) -> dict[str, Floats]:
    """Those of a rank's card, which is to go by `index`."""
    own = gpu_series(rank.gpu.index if rank.gpu else 0, "")
    names = [name for name in rank.usage.figures if name.startswith(own)]
    return {gpu_series(index, name.removeprefix(own)): _at(times, rank, name) for name in names}


def _at(times: Floats, rank: Rank, name: str) -> Floats:
    return np.interp(times, rank.usage.times, rank.usage.figures[name])
