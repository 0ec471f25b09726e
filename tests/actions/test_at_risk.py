"""Which checkpoints a requested save would cost."""

from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries, with_evals
from tests.support.stated_reports import FAULT, curves_of, kept_at, recorded, report_at, saved_at
from tsmon.actions.at_risk import at_risk
from tsmon.model.checkpoint import Flaw, Lineage

# The best is at step 200.
HISTORY = with_evals(entries(400), eval_loss=[2, 1, 3, 4])
SAVES = [saved_at(step) for step in (100, 200, 300, 400)]
FIRST, SECOND, THIRD = SAVES[:3]
BEST, HEALTHY = "checkpoint-200 (the best)", "checkpoint-100 (the last healthy one)"
RANKS = recorded()
CUT = (Flaw("weights", "model.safetensors", "it is cut"),)
RISKS = {
    "no recorder": (1, SAVES, (), []),
    "no limit": (None, SAVES, (RANKS,), []),
    "far from the limit": (7, SAVES, (RANKS, FAULT), []),
    "only a worthless one goes": (4, SAVES, (RANKS,), []),
    "the best goes": (3, SAVES, (RANKS,), [BEST]),
    "a save of its own may come first": (4, SAVES, (recorded(phase="evaluating"),), [BEST]),
    "or come during the copy": (4, SAVES, (RANKS, FAULT), [HEALTHY, BEST]),
    "the best is spared": (1, [FIRST, SECOND._replace(is_spared=True), THIRD], (RANKS,), []),
    "the best is the oldest by time": (
        3,
        [FIRST, SECOND._replace(written_at=THEN), THIRD],
        (RANKS,),
        [BEST],
    ),
    "the best is the oldest by step": (
        2,
        [SECOND, THIRD._replace(written_at=THEN)],
        (RANKS,),
        [BEST],
    ),
    "a copy does not count for the limit": (3, [kept_at(100), SECOND, THIRD], (RANKS,), []),
    "it has been kept": (1, [SECOND, kept_at(200)], (RANKS,), []),
    "its copy is cut": (1, [SECOND, kept_at(200, flaws=CUT)], (RANKS,), [BEST]),
    "the copy is another run's": (
        1,
        [SECOND, kept_at(200, lineage=Lineage.FOREIGN)],
        (RANKS,),
        [BEST],
    ),
    "the next save may be NaN": (
        1,
        [SECOND, THIRD],
        (recorded(checks_weights=False),),
        [BEST, "checkpoint-300 (the last healthy one)"],
    ),
    "a fault that is over": (4, SAVES, (RANKS, replace(FAULT, active=False)), []),
}


@pytest.mark.parametrize(("limit", "checkpoints", "facts", "texts"), RISKS.values(), ids=RISKS)
def test_only_the_best_and_the_last_healthy_one_are_worth_keeping(limit, checkpoints, facts, texts):
    curves = curves_of(HISTORY, save_total_limit=limit)
    report = report_at(400, *facts, curves=curves, checkpoints=tuple(checkpoints))
    assert [risk.text for risk in at_risk(report)] == texts
