"""The rules, a module for each family. Importing a module registers its rules."""

from importlib import import_module

from tsmon.health.rule import CURVE_RULES, RUN_RULES, CurveCheck, Rule, RunCheck

# In the order of the manual.
for _family in (
    "values",
    "schedule",
    "gradients",
    "loss",
    "learning",
    "evaluation",
    "process",
    "storage",
):
    import_module(f"{__name__}.{_family}")

RULES: dict[str, Rule[CurveCheck] | Rule[RunCheck]] = {**CURVE_RULES, **RUN_RULES}
