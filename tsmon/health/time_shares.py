"""Where the time of a recorded rank's latest steps goes."""

from tsmon.model.evidence.ranks import Rank, Ranks, time_series
from tsmon.recorder.names import COMPUTE, DATA, OPTIMIZER, OTHER

_WINDOW_SECONDS = 300
LEAST_SECONDS = 10
# Ranks are sampled at other times, so their shares always differ a little.
_CLEARLY_MORE = 0.15
_STEP_USES = (DATA, COMPUTE, OPTIMIZER, OTHER)


def step_shares(rank: Rank) -> dict[str, float]:
    """Return the share of a step that goes to each use, or nothing if too little was seen.

    Evaluations and saves are left out.
    """
    samples = rank.time_spent
    if not len(samples.times):
        return {}
    # The first steps fill caches and start the loader's workers.
    settled = samples.times[min(1, len(samples.times) - 1)]
    figures = samples.since(max(settled, samples.times[-1] - _WINDOW_SECONDS)).figures
    spent = {use: figures[time_series(use)] for use in _STEP_USES}
    seconds = {use: float(so_far[-1] - so_far[0]) for use, so_far in spent.items()}
    total = sum(seconds.values())
    return {use: part / total for use, part in seconds.items()} if total >= LEAST_SECONDS else {}


def data_share(rank: Rank) -> float:
    """Return the share of a rank's steps that goes to waiting for data."""
    return step_shares(rank).get(DATA, 0)


def telling_rank(ranks: Ranks) -> Rank:
    """Return the first rank, or one whose loader is clearly slower.

    The first rank counts its wait for a slower one as computing.
    """
    slowest = max(ranks.ranks, key=data_share)
    is_slower = data_share(slowest) - data_share(ranks.first) > _CLEARLY_MORE
    return slowest if is_slower else ranks.first
