"""Which metrics share a chart, and which charts come first."""

import pytest

from tests.support.staged import finding, staged
from tsmon.charts.layouts import ChartPlan, chart_of, headline, headline_of, plans

LENGTH, CLIPPED = "completions/mean_length", "completions/clipped_ratio"


def logging(*names, **fields):
    return staged([dict.fromkeys(names, 0.5) | {"step": 1}], **fields)


def curves_of(*names):
    return logging(*names).run.curves


def test_a_metric_is_found_on_the_chart_of_its_family():
    curves = curves_of("loss", "eval_loss", "grad_norm")
    found = [chart_of(curves, name) for name in ("eval_loss", "grad_norm", "kl", None)]
    assert found == ["loss", "grad_norm", None, None]


def test_the_sides_of_a_preference_share_a_chart_only_if_both_are_logged():
    pair = ("eval_logps/chosen", "eval_logps/rejected")
    assert plans(curves_of(*pair, "rewards/chosen", "logits/rejected")) == {
        pair[0]: ChartPlan(pair, {pair[1]: "rejected"}),
        "rewards/chosen": ChartPlan(("rewards/chosen",)),
        "logits/rejected": ChartPlan(("logits/rejected",)),
    }


@pytest.mark.parametrize(
    ("parts", "labels"),
    [
        (["rewards/only/mean"], []),
        (["rewards/reward/mean", "rewards/format_reward/mean"], ["reward", "format"]),
        ([f"rewards/{name}" for name in "abcdef"], list("abcde")),
        (["objective/non_score_reward"], ["KL term"]),
    ],
)
def test_a_reward_is_drawn_with_up_to_five_parts_under_short_names(parts, labels):
    plan = plans(curves_of("reward", *parts))["reward"]
    shown = dict(zip(parts, labels, strict=False))
    assert plan == ChartPlan(("reward", *shown), shown)


def test_the_clipped_share_stands_at_the_right_of_a_policy_s_length():
    labels = {LENGTH: "length", CLIPPED: "clipped"}
    both = ChartPlan((LENGTH, CLIPPED), labels, share=CLIPPED, at_right=(CLIPPED,))
    assert plans(curves_of("reward", LENGTH, CLIPPED))[LENGTH] == both
    assert plans(curves_of("reward_std", LENGTH))[LENGTH] == ChartPlan((LENGTH,))
    assert plans(curves_of("reward", CLIPPED))[CLIPPED] == ChartPlan((CLIPPED,))
    assert plans(curves_of(LENGTH, CLIPPED))[LENGTH] == ChartPlan((LENGTH,))


@pytest.mark.parametrize(
    "order",
    [
        "loss grad_norm eval_f1 learning_rate accuracy",
        "loss grad_norm accuracy learning_rate",
        "loss grad_norm rewards/accuracies rewards/margins learning_rate",
        "eval_loss grad_norm learning_rate",
        "rewards/chosen loss rewards/accuracies margin grad_norm learning_rate logps/chosen",
        f"reward kl {LENGTH} frac_reward_zero_std eval_f1 entropy grad_norm learning_rate loss",
    ],
)
def test_each_kind_of_training_has_its_order_of_charts(order):
    assert headline(curves_of("step_time", *sorted(order.split()))) == order.split()


def test_a_run_with_only_timings_shows_those():
    assert headline(curves_of("step_time")) == ["step_time"]


@pytest.mark.parametrize(
    ("flagged", "order"),
    [
        (None, "loss mine grad_norm eval_f1 learning_rate"),
        ("eval_f1", "eval_f1 mine loss grad_norm learning_rate"),
        ("learning_rate", "loss mine learning_rate grad_norm eval_f1"),
    ],
)
def test_a_flagged_metric_leads_unless_the_loss_tells_more_and_pinned_ones_follow(flagged, order):
    findings = [finding("slight", "note", "mine"), finding("fault", metric=flagged)]
    report = logging(*sorted(order.split()), findings=findings)
    assert headline_of(report, ["absent", "mine"]) == order.split()
