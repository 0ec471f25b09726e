"""The rules, one to a module. Importing a module registers its rule."""

from importlib import import_module

from tsmon.health.rule import CURVE_RULES, RUN_RULES, CurveCheck, Rule, RunCheck

# In the order of the manual, which also orders findings that are equally urgent.
MODULES = (
    "zero_loss",
    "nan_loss",
    "nan_grad",
    "nan_eval",
    "stalled_lr",
    "lr_jump",
    "zero_grad",
    "exploding_grad",
    "diverging_loss",
    "loss_spike",
    "not_learning",
    "no_reward_signal",
    "reward_collapse",
    "overfitting",
    "eval_regression",
    "frozen_eval",
    "run_crashed",
    "run_hung",
    "run_stopped",
    "run_silent",
    "console_hidden",
    "slowdown",
    "gpu_unused",
    "gpu_starved",
    "memory_filling",
    "incomplete_checkpoint",
    "mixed_runs",
    "disk_filling",
)

for _module in MODULES:
    import_module(f"{__name__}.{_module}")

RULES: dict[str, Rule[CurveCheck] | Rule[RunCheck]] = {**CURVE_RULES, **RUN_RULES}
