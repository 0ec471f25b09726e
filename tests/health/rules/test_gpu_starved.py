import numpy as np
import pytest

from tests.support.builders import NAN, THEN
from tests.support.edges import findings_with, policy_logs
from tests.support.findings import facts_of
from tests.support.live_runs import of_a_machine
from tests.support.stated_reports import ALIVE
from tsmon.model.evidence.machine import Gpu, Samples, gpu_series
from tsmon.model.evidence.ranks import Rank, Ranks, time_series
from tsmon.recorder.names import TIME_USES


def pattern(*loads):
    return lambda seconds: np.resize(loads, len(seconds))


@pytest.mark.parametrize(
    ("count", "load", "fires"),
    [
        (32, pattern(0, 0, 95), True),
        (31, pattern(0, 0, 95), False),
        (42, pattern(9, 61), True),
        (42, pattern(10, 61), False),
        (42, pattern(9, 60), False),
        (42, pattern(0, 95, 0, 95, 95), False),
        (42, pattern(95, *[0] * 19), True),
        (42, pattern(95, *[0] * 24), False),
        (300, lambda seconds: np.where(seconds < 700, pattern(0, 0, 95)(seconds), 95), False),
    ],
)
def test_gpu_starved(count, load, fires):
    assert ("gpu-starved" in of_a_machine(count, (Gpu(0),), load=load)) is fires


def test_a_gpu_that_idles_between_steps_or_in_a_pipeline_is_not_starved():
    bursts = pattern(0, 0, 95)
    assert (
        of_a_machine(100, (Gpu(0),), load=bursts, step=lambda seconds: np.minimum(seconds, 30))
        == {}
    )
    assert of_a_machine(100, (Gpu(0), Gpu(1)), load=bursts) == {}


def rank_waiting(share, loads=None):
    """A rank that has spent a share of 400 s on data. `loads` are its GPU's, the oldest first."""
    times = np.array([1000.0, 1200, 1300, 1400])
    spent = dict.fromkeys(TIME_USES, 0) | {"data": share, "compute": 1 - share}
    time_spent = Samples(times, {time_series(use): part * times for use, part in spent.items()})
    if loads is None:
        return Rank(time_spent=time_spent)
    usage = Samples(times, {gpu_series(3, "utilization_percent"): np.array(loads, float)})
    return Rank(time_spent=time_spent, gpu=Gpu(3), usage=usage)


def of_ranks(*ranks, history=None):
    facts = Ranks(ranks, THEN), ALIVE
    return findings_with(*facts, history=history, wrote_at=THEN).get("gpu-starved")


@pytest.mark.parametrize(
    ("ranks", "share"),
    [
        ([rank_waiting(0.39)], None),
        ([rank_waiting(0.1), rank_waiting(0.41)], "41%"),
        ([rank_waiting(0.5, [99, 0, 99, 99])], "50%"),
        ([rank_waiting(0.5, [0, 81, NAN, 81])], None),
        ([rank_waiting(0.5, [NAN] * 4)], "50%"),
    ],
    ids=["a short wait", "the slowest rank", "a light load", "a full load", "an unknown load"],
)
def test_a_measured_wait_for_data_counts_unless_the_gpu_is_busy(ranks, share):
    found = of_ranks(*ranks)
    assert (found and facts_of(found)) == (share and ("note", None, 100, 100, share))


def test_in_rl_the_wait_is_for_rollouts():
    assert "rollouts" in of_ranks(rank_waiting(0.5), history=policy_logs(kl=[0] * 3)).advice
    assert "Raise `dataloader_num_workers`" in of_ranks(rank_waiting(0.5)).advice
