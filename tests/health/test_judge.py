"""How the findings of all rules become one diagnosis."""

from dataclasses import replace

from tests.support.builders import (
    NAN,
    THEN,
    entries,
    hidden_nan,
    in_memory,
    read_one,
    rules,
    since,
    with_evals,
    write_events,
)
from tests.support.edges import logs
from tsmon.health.judge import judge
from tsmon.health.rule import CURVE_RULES

NORMAL = [1.0] * 30


def causes(report):
    return [(finding.rule, finding.caused_by) for finding in report.findings]


def replace_check(monkeypatch, name, check):
    monkeypatch.setitem(CURVE_RULES, name, replace(CURVE_RULES[name], check=check))


def test_the_root_cause_leads_and_its_consequences_name_it():
    history = entries(600, learning_rate=since(400, 6e-5), **hidden_nan(400))
    root, *rest = causes(in_memory(with_evals(history, 300, eval_loss=[1.0, NAN])))
    assert root == ("zero-loss", None)
    assert set(rest) == {(rule, "zero-loss") for rule in ("nan-grad", "nan-eval", "stalled-lr")}


def test_a_consequence_of_a_consequence_names_the_root():
    # The NaNs begin after the last evaluation, so they explain it only through the rate.
    training = logs(learning_rate=[0] * 60, grad_norm=NORMAL + [NAN] * 30)
    report = in_memory(with_evals(training, 50, eval_loss=[2, 2, 2]))
    assert dict(causes(report)) == {
        "nan-grad": None,
        "stalled-lr": "nan-grad",
        "frozen-eval": "nan-grad",
    }


def test_a_fault_that_has_passed_does_not_hide_one_that_is_active():
    history = logs(loss=[1, NAN, 1], eval_loss=[1, NAN, NAN])
    assert causes(in_memory(history)) == [("nan-eval", None), ("nan-loss", None)]


def test_a_fault_does_not_explain_one_that_was_over_before_it():
    history = logs(loss=[1, 1, 1, NAN], eval_loss=[2, NAN, 1, 0.9])
    assert causes(in_memory(history)) == [("nan-loss", None), ("nan-eval", None)]


def test_ignoring_a_root_cause_uncovers_its_consequences():
    run = in_memory(entries(600, **hidden_nan(400))).run
    assert causes(judge(run, THEN, ignore=["zero-loss"])) == [("nan-grad", None)]


def test_only_a_running_run_is_urged_to_stop(tmp_path):
    write_events(tmp_path, entries(600, **hidden_nan(400)))
    running = rules(read_one(tmp_path, now=THEN + 610))["zero-loss"]
    stopped = rules(read_one(tmp_path, now=THEN + 9000))["zero-loss"]
    assert running.advice == f"Stop the run. {stopped.advice}"


def test_the_curve_rules_run_once_for_a_version_of_the_curves(monkeypatch):
    judged = []
    replace_check(monkeypatch, "nan-eval", lambda curves: judged.append(curves) or [])
    run = in_memory(entries(100)).run
    judge(run, THEN + 60)
    assert judged == [run.curves]


def test_a_rule_that_raises_is_that_runs_problem_and_the_others_go_on(monkeypatch):
    replace_check(monkeypatch, "nan-eval", lambda curves: 1 / 0)
    report = in_memory(entries(600, **hidden_nan(400)))
    assert report.flags[0].rule == "zero-loss"
    (problem,) = report.run.problems
    assert "internal error in the rule nan-eval: ZeroDivisionError" in problem.message
    assert judge(report.run, 2e9).run.problems == (problem,)


def test_a_fault_does_not_explain_one_that_began_after_it_was_over():
    history = logs(loss=[1, NAN, 1, 1], eval_loss=[2, 1.5, NAN, 1])
    assert causes(in_memory(history)) == [("nan-loss", None), ("nan-eval", None)]
