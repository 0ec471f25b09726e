from collections.abc import Iterator

from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stretch import Stretch
from tsmon.model.curves import Curves
from tsmon.model.metrics import Role
from tsmon.text.numbers import counted

_NO_RESULTS = (Role.TIMING, Role.COUNTER)

PAGE = """
Evaluations run, but log only their speed.

Why it matters: Their time is wasted, and neither early stopping nor the choice of the best model
can work.

Fires on: An evaluation that logs its runtime, in a run where none logs a loss or a metric.

Stays quiet on: Evaluations that log scores but no loss, as in question answering.

What to do: Set `label_names=["labels"]`, since the Trainer cannot see through a PEFT wrapper that
the model takes labels. Check that the eval rows have that column.
"""


@curve_rule("empty-eval", "note", PAGE, spoils=False)
def empty_eval(curves: Curves) -> Iterator[Detection]:
    """Flag evaluations that log their runtime, but no loss and no metric."""
    meanings = {name: curves.meaning(name) for name in curves.history}
    if any(means.is_eval and means.role not in _NO_RESULTS for means in meanings.values()):
        return
    timed = [name for name, means in meanings.items() if means.is_eval and means.base == "runtime"]
    runtime = curves.first_of(*(name for name in timed if name.startswith("eval")))
    if runtime is None:
        return
    message = f"{counted(len(runtime), 'evaluation')} logged a runtime, but no loss and no metric."
    advice = (
        'The Trainer probably finds no labels. Set `label_names=["labels"]`, and check that the '
        "eval rows have that column."
    )
    yield Detection.over(Stretch.to_the_end(runtime), message, advice)
