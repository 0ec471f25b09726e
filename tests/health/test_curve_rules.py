"""Whole stories for all curve rules at once. Each rule's thresholds are tested in rules/."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import NAN, entries, hidden_nan, in_memory, rules, since, with_evals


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
        "came back",
    ),
    "lasting spike": (entries(610, loss=since(600, 6.0)), "loss-spike", "warning", "still high"),
    "flat": (entries(600, loss=flat(11.4)), "not-learning", "warning", "about 11.4"),
    "chance": (
        with_evals(
            entries(600, loss=lambda s, _: math.log(3) + 1 / s), eval_accuracy=[0.3, 0.34, 0.33]
        ),
        "not-learning",
        "warning",
        "or ln 3",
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
    "one reward": (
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


@pytest.mark.parametrize("case", SICK)
def test_a_fault_gets_one_flag_with_its_evidence(case):
    history, rule, severity, evidence = SICK[case]
    (flag,) = in_memory(history).flags
    assert (flag.rule, flag.severity) == (rule, severity)
    assert evidence in flag.message


@pytest.mark.parametrize("case", HEALTHY)
def test_a_look_alike_is_never_flagged_on_the_way(case):
    history = HEALTHY[case]
    for length in range(1, len(history) + 1, 1 + len(history) // 150):
        report = in_memory(history[:length])
        assert (report.flags, report.run.problems) == ([], ()), length


@pytest.mark.parametrize("every", [1, 10, 500])
@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ("zero-loss", lambda at: {"loss": since(at, 0.0), "grad_norm": since(at, 0.0)}),
        ("nan-loss", lambda at: {"loss": since(at, NAN)}),
        ("nan-grad", lambda at: {"grad_norm": since(at, NAN)}),
        ("zero-grad", lambda at: {"grad_norm": since(at, 0.0), "loss": since(at, 1.0)}),
        ("stalled-lr", lambda at: {"learning_rate": since(at, 0.0), "loss": since(at, 1.0)}),
    ],
)
def test_a_plain_fault_is_flagged_within_a_few_entries_and_stays(rule, fault, every):
    onset, total = 40 * every, 100 * every
    history = entries(total, every, total=total, **fault(onset))
    soon = 3 if every == 500 else 6
    for length in range(39 + soon, 101):
        finding = rules(in_memory(history[:length], total))[rule]
        assert (finding.severity, finding.first_step) == ("error", onset)


def test_zero_loss_with_a_nan_gradient_fires_on_its_first_entry_and_names_fp16():
    (flag,) = in_memory(entries(400, **hidden_nan(400)), fp16=True).flags
    assert (flag.rule, flag.first_step) == ("zero-loss", 400)
    assert "fp16" in flag.message
    assert "bf16" in flag.advice


def test_a_flat_rate_is_a_fault_only_if_the_arguments_say_it_decays():
    history = HEALTHY["a constant LR"]
    stalled = rules(in_memory(history, lr_scheduler_type="linear"))["stalled-lr"]
    assert "scheduler in code" in stalled.advice
    assert not in_memory(history, lr_scheduler_type="constant").findings


def test_each_eval_set_is_judged_by_itself():
    sets = {"eval_in_domain_loss": [2, 1.5, 1.2, 1.1, 1, 1, 0.9, 0.9], "eval_held_out_loss": RISING}
    history = with_evals(
        entries(800), **sets, eval_in_domain_runtime=[1] * 8, eval_held_out_runtime=[1] * 8
    )
    assert [(flag.rule, flag.metric) for flag in in_memory(history).flags] == [
        ("overfitting", "eval_held_out_loss")
    ]


METRICS = [
    "loss",
    "grad_norm",
    "learning_rate",
    "eval_loss",
    "eval_accuracy",
    "eval_wer",
    "reward",
    "reward_std",
    "kl",
    "eval_f1",
    "eval_runtime",
    "frac_reward_zero_std",
    "completions/clipped_ratio",
    "completions/mean_length",
    "logps/chosen",
    "mean_token_accuracy",
]
ARGUMENTS = st.dictionaries(
    st.sampled_from(
        [
            *("vocab_size", "num_labels", "gradient_accumulation_steps", "warmup_steps"),
            *("learning_rate", "max_completion_length", "greater_is_better", "peft_type"),
            *("architecture", "metric_for_best_model", "cosine_constant_lr_ratio"),
        ]
    ),
    st.sampled_from(
        [0, 1, 2, -3, 0.5, 1e300, True, "wer", "XForCausalLM", "XForTokenClassification"]
    ),
)
VALUE = st.one_of(st.floats(), st.sampled_from([0.0, 1.0, NAN]), st.floats(0, 10))
STRETCH = st.tuples(
    st.dictionaries(st.sampled_from(METRICS), VALUE), st.integers(1, 15), st.integers(-5, 500)
)


@given(st.lists(STRETCH, max_size=12), st.sampled_from([None, 1, 10_000]), ARGUMENTS)
def test_no_rule_raises_on_any_series(stretches, max_steps, arguments):
    history, step = [], 0
    for values, length, stride in stretches:
        for _ in range(length):
            step = max(0, step + stride)
            history.append(values | {"step": step})
    assert in_memory(history, max_steps, lr_scheduler_type="linear", **arguments).run.problems == ()


@given(
    st.integers(0, 1000),
    st.integers(100, 900),
    st.floats(0.1, 6),
    st.integers(1, 400),
    st.floats(0, 0.3),
)
def test_the_scale_of_the_loss_does_not_change_the_verdict(seed, onset, height, length, drift):
    def with_bump(step, healthy):
        return healthy + height if onset <= step < onset + length else healthy

    def verdict(scale):
        history = entries(1000, seed=seed, loss=lambda s, v: scale * with_bump(s, v))
        evals = [scale * (1 + 1 / n + drift * n) for n in range(1, 11)]
        found = in_memory(with_evals(history, eval_loss=evals)).findings
        return [
            (f.rule, f.severity, f.first_step)
            for f in found
            if f.rule in ("diverging-loss", "loss-spike", "overfitting")
        ]

    assert verdict(1) == verdict(1000)


@pytest.mark.parametrize(
    "case", ["masked labels", "divergence", "lasting spike", "flat", "overfitting"]
)
def test_a_policys_loss_is_not_judged(case):
    history, *_ = SICK[case]
    assert in_memory(history, trainer="GRPOTrainer").findings == ()


@pytest.mark.parametrize(("trainer", "flags"), [("", ["reward-collapse"]), ("RewardConfig", [])])
def test_a_bare_reward_marks_reinforcement_learning_unless_pairs_are_trained_on(trainer, flags):
    history = entries(1000, reward=lambda s, _: 0.02 if s > 700 else s / 1000)
    assert [flag.rule for flag in in_memory(history, trainer=trainer).flags] == flags


@pytest.mark.parametrize(
    "case", ["a plateau after learning", "convergence below the rounding", "a solved RL task"]
)
@pytest.mark.parametrize("lost", [0.3, 0.6, 0.8])
def test_the_log_of_a_resume_is_judged_only_on_what_it_shows(case, lost):
    history = HEALTHY[case]
    assert in_memory(history[int(lost * len(history)) :]).flags == []
