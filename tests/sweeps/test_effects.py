"""Where each run's dot lies on the axis of a hyperparameter."""

import math

import pytest

from tests.support.builders import NAN
from tests.support.made_reports import scored
from tsmon.sweeps.effects import effects
from tsmon.sweeps.ranking import ranked


def effects_of(*reports):
    return effects(ranked(reports, "eval_loss"))


@pytest.mark.parametrize(
    ("name", "values", "shares", "is_log"),
    [
        ("lora_r", [8, 16, 40], [0, 0.25, 1], False),
        ("lora_r", [2, 4, 128], [0, 1 / 6, 1], True),
        ("lora_r", [0, 25, 100], [0, 0.25, 1], False),
        ("learning_rate", [1e-4, 2e-4, 8e-4], [0, 1 / 3, 1], True),
        ("seed", [2, 10, 1000], [0, 0.5, 1], False),
        ("optim", ["adam", "lion", "sgd"], [0, 0.5, 1], False),
        ("batch", [2, 10, "auto"], [0, 0.5, 1], False),
        ("max_grad_norm", [0, 1, math.inf], [0, 0.5, 1], False),
        ("bf16", [False, True], [0, 1], False),
    ],
    ids=str,
)
def test_numbers_lie_on_a_scale_and_all_else_is_spaced_evenly(name, values, shares, is_log):
    reports = [scored(f"try-{at}", 9.0 - at, **{name: value}) for at, value in enumerate(values)]
    (effect,) = effects_of(*reports)
    assert (effect.name, effect.is_log, list(effect.ticks.values())) == (name, is_log, values)
    assert list(effect.ticks) == pytest.approx(shares)


def test_only_runs_with_a_score_and_a_value_have_a_dot():
    unscored = scored("unscored", NAN, lora_r=4, optim="sgd")
    worse, better = scored("worse", 2, lora_r=8, optim="adam"), scored("better", 1, lora_r=16)
    (effect,) = effects_of(unscored, worse, better, scored("unknown", 3))
    dots = [(dot.entry.report, dot.value, dot.share, dot.score) for dot in effect.dots]
    assert dots == [(better, 16, 1, 1), (worse, 8, 0, 2)]
