"""The rules, one to a module. Importing a module registers its rule."""

from importlib import import_module
from typing import Any

from tsmon.health.rule import CURVE_RULES, RUN_RULES, THRESHOLD_RULES, Rule

# In the order of the manual, which also orders findings that are equally urgent.
MODULES = (
    "zero_loss",
    "nan_loss",
    "nan_grad",
    "nan_eval",
    "stalled_lr",
    "absurd_rate",
    "long_warmup",
    "lr_jump",
    "zero_grad",
    "exploding_grad",
    "diverging_loss",
    "back_at_chance",
    "rising_loss",
    "loss_spike",
    "absurd_loss",
    "negative_loss",
    "scaled_loss",
    "untrained_start",
    "printed_warning",
    "not_learning",
    "no_eos",
    "double_bos",
    "bad_labels",
    "cut_answers",
    "eval_in_train",
    "idle_weights",
    "rounded_updates",
    "exploding_kl",
    "negative_kl",
    "cut_completions",
    "empty_completions",
    "no_reward_signal",
    "reward_collapse",
    "likelihood_collapse",
    "overfitting",
    "eval_regression",
    "stuck_score",
    "frozen_eval",
    "empty_eval",
    "inverted_best",
    "ended_early",
    "run_crashed",
    "run_hung",
    "run_stopped",
    "run_silent",
    "time_limit",
    "job_stalled",
    "host_lost",
    "console_hidden",
    "not_recorded",
    "slowdown",
    "gpu_unused",
    "gpu_starved",
    "memory_filling",
    "incomplete_checkpoint",
    "mixed_runs",
    "disk_filling",
    "threshold",
)

for _module in MODULES:
    import_module(f"{__name__}.{_module}")

RULES: dict[str, Rule[Any]] = {**CURVE_RULES, **RUN_RULES, **THRESHOLD_RULES}
