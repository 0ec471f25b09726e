from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Detection, run_rule
from tsmon.health.time_shares import LEAST_SECONDS, data_share
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import STEP, Usage, gpu_series
from tsmon.model.evidence.ranks import Rank, Ranks
from tsmon.model.history import Floats, Mask
from tsmon.model.report import State, Status
from tsmon.model.run import Run

# Utilisation is the share of up to a second in which a kernel ran, so one sample says little.
WINDOW_SECONDS = 300
LEAST_SAMPLES = 30
# A GPU that waits for data stands still and then works hard. Under a tiny model it is evenly low.
IDLE_PERCENT = 10
IDLE_SHARE = 0.5
BUSY_PERCENT = 60
BUSY_SHARE = 0.05
# Under `tsmon run` the share is measured. Even a tiny model on the CPU stays well below this.
DATA_SHARE = 0.4
# If no step waits for the GPU, the copy of the next batch does, and that counts as data.
FULL_LOAD_PERCENT = 80

PAGE = f"""
The job's GPUs stand idle for most of each step.

Why it matters: The run could be several times faster.

Fires on: At least {LEAST_SAMPLES} samples of the last {WINDOW_SECONDS / 60:g} minutes, taken while
the step was rising. In {IDLE_SHARE:.0%} of them the GPUs were under {IDLE_PERCENT}% busy, and in
{BUSY_SHARE:.0%} over {BUSY_PERCENT}%. In a recorded job, with or without a GPU: {DATA_SHARE:.0%} of
the time of the latest steps went to fetching data, over at least {LEAST_SECONDS} seconds.

Stays quiet on: Evaluations and saves, a tiny model, and a model whose layers are spread over more
cards than the job has ranks. In a recorded job, a GPU whose mean load is over {FULL_LOAD_PERCENT}%.

What to do: Raise `dataloader_num_workers`, and tokenise or decode ahead of training. In
reinforcement learning, speed up the generation and the rewards.
"""


@run_rule("gpu-starved", "note", PAGE)
def gpu_starved(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a running job whose GPU mostly waits, by the recorder's times or else by its load."""
    if status.state is not State.RUNNING:
        return
    if ranks := run.find(Ranks):
        yield from _by_the_recorder(run, ranks)
    else:
        yield from _by_the_load(run)


def _by_the_recorder(run: Run, ranks: Ranks) -> Iterator[Detection]:
    """Yield a detection if the recorder measures a long wait for data."""
    slowest = max(ranks.ranks, key=data_share)  # Its loader sets the pace of all ranks.
    share = data_share(slowest)
    if share >= DATA_SHARE and not _has_a_full_load(slowest):
        message = f"{share:.0%} of each step goes to waiting for data."
        yield Detection.at(run.step, message, _advice(run))


def _has_a_full_load(rank: Rank) -> bool:
    """Return whether a rank's GPU has lately been busy nearly all the time."""
    if rank.gpu is None:
        return False
    samples = rank.usage.since(rank.usage.times[-1] - WINDOW_SECONDS)
    load = samples.figures[gpu_series(rank.gpu.index, "utilization_percent")]
    known = load[np.isfinite(load)]
    return bool(len(known) and known.mean() > FULL_LOAD_PERCENT)


def _advice(run: Run) -> str:
    if run.curves.reinforcement:
        return "In RL the data are the rollouts: speed up the generation, or the reward functions."
    return "Raise `dataloader_num_workers`, or prepare the data ahead of training."


def _by_the_load(run: Run) -> Iterator[Detection]:
    """Yield a detection if the GPUs work only in bursts."""
    usage, job = run.find(Usage), run.find(Job)
    if usage is None or job is None:
        return
    if not 0 < len(usage.gpus) <= len(job.ranks):
        return
    load = _load_in_training(usage)
    if len(load) < LEAST_SAMPLES:
        return
    idle_share = (load < IDLE_PERCENT).mean()
    if idle_share >= IDLE_SHARE and (load > BUSY_PERCENT).mean() >= BUSY_SHARE:
        message = f"The GPU is idle {idle_share:.0%} of the time: it probably waits for data."
        yield Detection.at(run.step, message, _advice(run))


def _load_in_training(usage: Usage) -> Floats:
    """Return the mean load of the job's GPUs in each recent sample between two steps."""
    samples = usage.samples.since(usage.samples.times[-1] - WINDOW_SECONDS)
    names = [gpu_series(gpu.index, "utilization_percent") for gpu in usage.gpus]
    load: Floats = np.mean([samples.figures[name] for name in names], axis=0)
    has_risen = np.diff(samples.figures[STEP]) > 0
    is_training = np.append([False], has_risen) & np.append(has_risen, [False])
    kept: Mask = is_training & np.isfinite(load)
    return load[kept]
