"""Where the time of a recorded rank's latest steps goes."""

from tsmon.model.ranks import Rank, time_series
from tsmon.recorder.names import COMPUTE, DATA, OPTIMIZER, OTHER

_WINDOW_SECONDS = 300
LEAST_SECONDS = 10
_STEP_USES = (DATA, COMPUTE, OPTIMIZER, OTHER)


def step_shares(rank: Rank) -> dict[str, float]:
    """Without evaluations and saves. Empty if too little was seen."""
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
