import numpy as np

from tsmon.recorder.inside.updates import survives_rounding


def test_the_estimate_agrees_with_real_16_bit_arithmetic():
    weights = np.random.default_rng(0).normal(0, 0.1, 2000).astype(np.float16)
    update = 2e-5
    moved = (weights + np.sign(weights) * np.float64(update)).astype(np.float16) != weights
    assert 0.2 < moved.mean() < 0.8
    assert [survives_rounding(float(weight), update, 11) for weight in weights] == moved.tolist()
