"""Histories with one fault each, and healthy ones that look like a fault."""

import math
import random

from tests.support.builders import NAN, entries, hidden_nan, since, with_evals


def flat(level, scatter=0.002):
    return lambda step, _: level * random.Random(step).lognormvariate(0, scatter)


def grpo(**overrides):
    usual = {
        "loss": lambda step, _: 0.0,
        "reward": lambda step, _: step / 1000,
        "reward_std": flat(0.3),
    }
    return entries(1000, **(usual | {"frac_reward_zero_std": flat(0.2)} | overrides))


def nothing(step, _):
    return 0.0


def where(condition, value):
    """A value at the steps that meet a condition, and the healthy one at the others."""
    return lambda step, healthy: value if condition(step) else healthy


def zero_every_70_steps(step, healthy):
    return 0.0 if step % 70 == 0 else healthy


RISING = [2.0, 1.5, 1.2, 1.3, 1.5, 1.6, 1.7, 1.8]
# A history, its one flag's rule and severity, and some words of its message.
SICK = {
    "hidden NaN": (
        entries(600, **hidden_nan(400)),
        "zero-loss",
        "error",
        "weights are probably NaN",
    ),
    "masked labels": (
        entries(300, loss=nothing, grad_norm=nothing),
        "zero-loss",
        "error",
        "labels are probably masked",
    ),
    "nothing to learn": (
        entries(300, loss=nothing, grad_norm=flat(1e-7)),
        "zero-loss",
        "error",
        "nothing to learn",
    ),
    "DeepSpeed's marker": (
        entries(600, loss=since(400, 0.0), grad_norm=since(400, 2**0.5)),
        "zero-loss",
        "error",
        "DeepSpeed",
    ),
    "zero with no grad norm": (
        entries(600, loss=since(400, 0.0), grad_norm=lambda *_: None),
        "zero-loss",
        "error",
        "a NaN loss",
    ),
    "some labels masked": (
        entries(600, loss=zero_every_70_steps, grad_norm=zero_every_70_steps),
        "zero-loss",
        "warning",
        "8 of 60 logs",
    ),
    "visible NaN": (
        entries(600, loss=since(400, NAN), grad_norm=since(400, NAN)),
        "nan-loss",
        "error",
        "since step 400",
    ),
    "NaN KL": (grpo(kl=lambda s, _: NAN if s % 20 else 0.1), "nan-loss", "error", "50 of 100"),
    "NaN gradients": (
        entries(600, grad_norm=since(400, math.inf)),
        "nan-grad",
        "error",
        "since step 400",
    ),
    "NaN eval": (
        with_evals(entries(200), eval_loss=[NAN, NAN]),
        "nan-eval",
        "warning",
        "2 evaluations",
    ),
    "dead LR": (
        entries(600, learning_rate=since(500, 0.0), loss=flat(1, 0.1)),
        "stalled-lr",
        "error",
        "last 500 steps",
    ),
    "LR frozen in mid-decay": (
        entries(600, learning_rate=since(300, 7e-5)),
        "stalled-lr",
        "warning",
        "mid-decay",
    ),
    "frozen model": (
        entries(300, grad_norm=nothing, loss=flat(5)),
        "zero-grad",
        "error",
        "Grad norm is 0",
    ),
    "explosion": (
        entries(900, grad_norm=since(600, 5000.0)),
        "exploding-grad",
        "warning",
        "since step 600",
    ),
    "divergence": (
        entries(900, loss=since(600, 6.0)),
        "diverging-loss",
        "error",
        "to 6 since step 600",
    ),
    "recovered": (
        entries(900, loss=where(lambda s: 400 < s < 600, 6)),
        "diverging-loss",
        "warning",
        "then recovered",
    ),
    "lasting spike": (entries(610, loss=since(600, 6.0)), "loss-spike", "warning", "still high"),
    "flat": (entries(600, loss=flat(11.4)), "not-learning", "warning", "about 11.4"),
    "chance": (
        with_evals(
            entries(600, loss=lambda s, _: math.log(3) + 1 / s), eval_accuracy=[0.3, 0.34, 0.33]
        ),
        "not-learning",
        "warning",
        "= ln 3",
    ),
    "down to chance": (
        with_evals(
            entries(600, loss=lambda s, _: 6.303 if s < 40 else 2.303), eval_accuracy=[0.1] * 6
        ),
        "not-learning",
        "warning",
        "ln 10",
    ),
    "three epochs at chance": (
        entries(900, 300, loss=flat(0.693)),
        "not-learning",
        "warning",
        "ln 2",
    ),
    "reward collapse": (
        grpo(reward=lambda s, _: 0.02 if s > 700 else s / 1000),
        "reward-collapse",
        "warning",
        "to 0.02",
    ),
    "DeepSpeed overflow": (
        entries(300, grad_norm=flat(2**0.5, 0)),
        "nan-grad",
        "error",
        "DeepSpeed",
    ),
    "NaN score": (
        with_evals(entries(200), eval_pearson=[NAN, NAN]),
        "nan-eval",
        "warning",
        "eval_pearson",
    ),
    "quick overfitting": (
        with_evals(entries(300), eval_loss=[1.1, 1.35, 1.9]),
        "overfitting",
        "warning",
        "73%",
    ),
    "overfitting": (
        with_evals(entries(800), eval_loss=RISING),
        "overfitting",
        "warning",
        "1.2 at step 300",
    ),
    "collapsed score": (
        with_evals(entries(500), eval_f1=[0.5, 0.8, 0.83, 0.1, 0.0]),
        "eval-regression",
        "warning",
        "0.83",
    ),
    "doubled WER": (
        with_evals(entries(500), eval_wer=[60, 30, 20, 90, 99]),
        "eval-regression",
        "warning",
        "since step 400",
    ),
    "identical eval": (
        with_evals(entries(400), eval_loss=[2.5] * 4),
        "frozen-eval",
        "warning",
        "exactly 2.5",
    ),
    "one class": (
        with_evals(entries(500), eval_accuracy=[0.88, 0.88, 0.12, 0.88]),
        "frozen-eval",
        "warning",
        "one class",
    ),
    "the same reward": (
        grpo(reward=nothing, frac_reward_zero_std=flat(1, 0)),
        "no-reward-signal",
        "warning",
        "100% of groups",
    ),
}
# These look like a fault, and no prefix of them may be flagged.
HEALTHY = {
    "ordinary": with_evals(entries(1000), eval_loss=[2.0, 1.4, 1.1, 1.0, 1.2, 0.9, 0.9, 0.88]),
    "convergence below the rounding": entries(
        1000, loss=lambda s, _: round(3 * math.exp(-s / 40), 4)
    ),
    "a lone fp16 skip at convergence": entries(
        900, loss=lambda s, _: round(3 * math.exp(-s / 40), 4), grad_norm=since(900, NAN)
    ),
    "the fp16 scaler settling": entries(
        200,
        1,
        grad_norm=where(lambda s: s < 15 or s % 50 == 0, NAN),
        learning_rate=where(lambda s: s <= 15, 0.0),
    ),
    "saturated DPO": entries(600, loss=since(300, 0.0), **{"rewards/margins": lambda s, _: s / 25}),
    "GRPO": grpo(),
    "a solved RL task": grpo(frac_reward_zero_std=since(300, 1.0), grad_norm=since(300, 0.0)),
    "a constant LR": entries(1000, learning_rate=flat(1e-4, 0)),
    "an LR floor": entries(1000, learning_rate=lambda s, _: max(1e-5, 1e-4 * (1 - s / 500))),
    "a rate of 0 for the first group only": entries(1000, learning_rate=nothing),
    "a lone gradient peak": entries(900, grad_norm=where(lambda s: s == 500, 1e4)),
    "group_by_length": entries(
        600, 1, loss=lambda s, _: (1.2 + 1 / (1 + s / 100)) * (1.5 - s % 50 / 60)
    ),
    "a harder data mix": with_evals(
        entries(900, loss=since(600, 2.0)), eval_loss=[1 + 1 / n for n in range(1, 10)]
    ),
    "a passing spike": entries(900, loss=where(lambda s: s == 500, 9)),
    "small noisy batches": entries(
        1000, 1, loss=lambda s, v: v * random.Random(s).lognormvariate(0, 0.5)
    ),
    "a plateau after learning": entries(1000, loss=lambda s, _: 1 + 4 * math.exp(-s / 15)),
    "eval loss up while the score improves": with_evals(
        entries(800), eval_loss=RISING, eval_f1=[0.5 + n / 50 for n in range(8)]
    ),
    "a score at its ceiling": with_evals(entries(500), eval_accuracy=[1.0] * 5),
}
