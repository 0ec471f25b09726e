import numpy as np
import pytest

from tests.support.live_runs import of_a_machine
from tsmon.model.evidence.machine import Gpu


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
