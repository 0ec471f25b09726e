"""Whole stories for all curve rules at once. Each rule's thresholds are tested in rules/."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import NAN, entries, hidden_nan, in_memory, rules, since, with_evals
from tests.support.stories import HEALTHY, RISING, SICK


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
