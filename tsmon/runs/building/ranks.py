"""Joins the recorder's files, one for each rank, into one recording for each attempt."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from tsmon.formats.recorder_file import ending_in
from tsmon.model.curves import NanSteps
from tsmon.model.evidence.machine import CPU, MEMORY, STEP, Gpu, Samples, Usage, gpu_series
from tsmon.model.evidence.ranks import Rank, Ranks
from tsmon.model.history import Floats
from tsmon.model.recording import Recording


def with_ranks_joined(recordings: Iterable[Recording]) -> list[Recording]:
    """Return the recordings with each rank's put into that of the first rank of its attempt."""
    recordings = list(recordings)
    recorded = sorted((file for file in recordings if file.ranks), key=_began_at)
    if not recorded:
        return recordings
    # It is not 0 where the nodes share no disk.
    lowest = min(file.ranks[0].number for file in recorded)
    attempts = [[file] for file in recorded if file.ranks[0].number == lowest]
    beginnings = np.array([_began_at(attempt[0]) for attempt in attempts])
    for file in recorded:
        if file.ranks[0].number != lowest:  # Ranks call `train()` at about the same time.
            attempt = attempts[np.abs(beginnings - _began_at(file)).argmin()]
            if file.ranks[0].number < attempt[0].ranks[0].ranks and _overlap(file, attempt[0]):
                attempt.append(file)
    return [*(file for file in recordings if not file.ranks), *map(_joined, attempts)]


def _began_at(recording: Recording) -> float:
    return recording.began_at or 0.0


def _overlap(first: Recording, second: Recording) -> bool:
    """Return whether two ranks lived at the same time. One that has not ended may have."""
    earlier, later = sorted((first, second), key=_began_at)
    rank = earlier.ranks[0]
    return not rank.has_ended or rank.heard_at >= _began_at(later)


def _joined(files: Sequence[Recording]) -> Recording:
    """Return the first rank's recording with all ranks in it, and with the first failure of any."""
    first = files[0]
    by_number = {file.ranks[0].number: file.ranks[0] for file in files}
    ranks = [by_number[number] for number in sorted(by_number)]
    failed = sorted((rank for rank in ranks if rank.traceback), key=lambda rank: rank.moved_at)
    if all(rank is ranks[0] for rank in failed):
        return replace(first, ranks=tuple(ranks))
    # One rank's failure ends the attempt, whether or not the first has noticed.
    ranks[0] = replace(ranks[0], moved_at=max(ranks[0].moved_at, failed[0].moved_at))
    ending = ending_in("\n".join(rank.traceback for rank in failed))
    return replace(first, ranks=tuple(ranks), ending=ending)


def nan_steps(ranks: Ranks) -> NanSteps | None:
    """Return the steps with a NaN loss of the rank that is worst off."""
    found = [
        rank.nans._replace(is_ongoing=rank.nans.last >= rank.step)
        for rank in ranks.ranks
        if rank.nans
    ]
    return max(found, key=lambda nans: (nans.is_ongoing, nans.steps), default=None)


def usage_of(ranks: Ranks) -> Usage | None:
    """Return the ranks' use of CPU, memory and GPUs, for a job that cannot be seen from here.

    It lacks what loader workers take.
    """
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
    """Return the rank of each card by its index, or by the rank's number if that is ambiguous.

    Each node counts its cards from 0, and under `srun --gpus-per-task` so does each task.
    """
    by_card = {rank.gpu_uuid or rank.number: rank for rank in reversed(ranks) if rank.gpu}
    holders = list(by_card.values())[::-1]
    by_index = {rank.gpu.index: rank for rank in holders if rank.gpu}
    return by_index if len(by_index) == len(holders) else {rank.number: rank for rank in holders}


def _gpu_figures(times: Floats, rank: Rank, index: int) -> dict[str, Floats]:
    """Return the series of a rank's card, named as those of the card `index`."""
    prefix = gpu_series(rank.gpu.index if rank.gpu else 0, "")
    names = [name for name in rank.usage.figures if name.startswith(prefix)]
    return {gpu_series(index, name.removeprefix(prefix)): _at(times, rank, name) for name in names}


def _at(times: Floats, rank: Rank, name: str) -> Floats:
    """Return a rank's series at some times."""
    return np.interp(times, rank.usage.times, rank.usage.figures[name])
