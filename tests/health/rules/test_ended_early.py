from dataclasses import replace

from tests.support.builders import THEN, entries, in_memory, rules, with_evals
from tests.support.edges import either_side
from tsmon.health.judge import judge


def is_noted(history, *, finished=True, **arguments):
    run = replace(in_memory(history, **arguments).run, finished=finished)
    return "ended-early" in rules(judge(run, THEN))


@either_side("step", {890: True, 900: False})
def test_short_is_under_nine_tenths(step, expected):
    assert is_noted(entries(step)) == expected


def test_a_run_that_is_under_way_has_not_ended():
    assert not is_noted(entries(300), finished=False)


@either_side("step", {300: False, 310: True})
def test_an_end_at_an_evaluation_may_be_early_stopping(step, expected):
    assert is_noted(with_evals(entries(step), eval_loss=[3, 2, 1])) == expected


@either_side("choice", {(): True, (("metric_for_best_model", "loss"),): False})
def test_unless_the_arguments_track_no_best(choice, expected):
    history = with_evals(entries(300), eval_loss=[3, 2, 1])
    assert is_noted(history, trainer="TrainingArguments", **dict(choice)) == expected
