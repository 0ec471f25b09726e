"""Each sign that two runs are one experiment, and each that they are not."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import NAN
from tests.support.made_reports import names, points, report_of
from tsmon.model.evidence.remote import Remote
from tsmon.sweeps.rivals import rival_groups

BERT = {"model": "bert"}


def run(name, start=None, *, evaluates="eval_loss", rows=None, epoch=None, **fields):
    """A run of unknown length, unless told. `epoch` is the number of steps in one."""
    losses = start if isinstance(start, list) else [start]
    history = points(filter(None, losses), "loss", every=5)
    history.append(dict.fromkeys(evaluates.split(), 0.5) | {"step": 50})
    if rows:
        seconds = ord(name)  # Each run evaluates at a speed of its own.
        history.append(
            {"eval_runtime": seconds, "eval_samples_per_second": rows / seconds, "step": 50}
        )
    if epoch:
        history.append({"epoch": 1, "step": epoch})
    return report_of(name, history, **{"max_steps": None} | fields)


def are_rivals(first, second):
    """The answer must not depend on which of the two comes first in its folder."""
    together = len(rival_groups([first, second])) == 1
    assert (len(rival_groups([renamed(first, "z"), renamed(second, "y")])) == 1) == together
    return together


def renamed(report, name):
    return report._replace(run=replace(report.run, path=report.run.path.with_name(name)))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"start": 1, "max_steps": 500}, {"start": 1.24, "max_steps": 500}, True),
        ({"start": 1, "max_steps": 500}, {"start": 1.26, "max_steps": 500}, False),
        ({"start": 1, "max_steps": 500}, {"max_steps": 500}, False),
        ({"start": 1, "max_steps": 500}, {"start": 1, "max_steps": 600}, False),
        ({"start": 1}, {"start": 1}, False),
        ({"start": 1, "rows": 100}, {"start": 1, "rows": 100}, True),
        ({"start": 1, "rows": 100}, {"start": 1}, False),
        ({"start": 1, "rows": NAN}, {"start": 1, "rows": NAN}, False),
        ({"start": 1, "rows": -1}, {"start": 1, "rows": -1}, False),
        ({"start": [1, 3, 50], "rows": 100}, {"start": 2, "rows": 100}, True),
        ({"start": 1, "epoch": 100}, {"start": 1}, False),
    ],
    ids=str,
)
def test_it_takes_two_of_a_like_start_a_like_length_and_an_eval_set(first, second, expected):
    assert are_rivals(run("a", **first), run("b", **second)) is expected


@pytest.mark.parametrize(
    ("epoch", "expected"),
    [(102, True), (104, False), (96, False), (198, True), (800, True), (1600, False)],
)
def test_epochs_may_be_up_to_three_doublings_of_the_batch_apart(epoch, expected):
    assert are_rivals(run("a", 1, epoch=100), run("b", 1, epoch=epoch)) is expected


@pytest.mark.parametrize(("rows", "expected"), [(1019, True), (1021, False)])
def test_eval_sets_may_differ_in_size_by_two_percent(rows, expected):
    runs = run("a", rows=1000, arguments=BERT), run("b", rows=rows, arguments=BERT)
    assert are_rivals(*runs) is expected


def numbered(equal, differing, value):
    same = {f"same{number}": 0 for number in range(equal)}
    return same | {f"tried{number}": value for number in range(differing)}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (numbered(2, 2, 0), numbered(2, 2, 1), True),
        (numbered(2, 3, 0), numbered(2, 3, 1), False),
        (numbered(9, 4, 0), numbered(9, 4, 1), True),
        (numbered(9, 5, 0), numbered(9, 5, 1), False),
        (numbered(1, 5, 0), numbered(1, 0, 0), True),
        ({"seed": 1, "save_steps": 5}, {"seed": 1, "save_steps": 5}, False),
        (BERT, {}, False),
        (BERT | numbered(0, 5, 0), BERT | numbered(0, 5, 1), True),
        ({"vocab_size": 9} | numbered(0, 5, 0), {"vocab_size": 9} | numbered(0, 5, 1), True),
        (BERT | {"model_type": "a"}, BERT | {"model_type": "b"}, False),
        (BERT | {"vocab_size": 8}, BERT | {"vocab_size": 9}, False),
        (BERT | {"trainer": "GRPOConfig"}, BERT, False),
    ],
)
def test_like_arguments_or_one_model_make_rivals(first, second, expected):
    assert are_rivals(run("a", arguments=first), run("b", arguments=second)) is expected


def unevaluated(name, start, rate=1e-4, *, max_steps=500, **arguments):
    arguments = BERT | {"learning_rate": rate} | arguments
    return run(name, start, evaluates="", max_steps=max_steps, arguments=arguments)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (unevaluated("b", 1.1), True),
        (unevaluated("b", 2), False),
        (unevaluated("b", 2, rate=1e-3), True),
        (unevaluated("b", 2, rate=1e-3, optim="sgd"), False),
        (unevaluated("b", 2, rate=1e-3, max_steps=600), False),
        (unevaluated("other/b", 2, rate=1e-3), False),
        (unevaluated("b", None), True),
        (unevaluated("b", NAN), True),
        (run("b", 2, arguments=BERT), True),
    ],
    ids=[
        *("a like start", "another start", "another rate", "more than the rate", "another length"),
        *("another folder", "no loss yet", "NaN from the start", "it evaluates"),
    ],
)
def test_with_only_training_losses_another_start_must_be_due_to_the_rate(second, expected):
    assert are_rivals(unevaluated("a", 1), second) is expected


def test_policies_are_rivals_wherever_their_rewards_start():
    runs = [report_of(f"at{start}", points([start], "reward"), arguments=BERT) for start in (1, 2)]
    assert are_rivals(*runs)


@pytest.mark.parametrize(
    ("shared", "expected"), [({}, False), ({"start": 1}, True), ({"max_steps": 500}, True)]
)
def test_runs_in_two_folders_need_more_than_one_model(shared, expected):
    runs = [run(name, arguments=BERT, **shared) for name in ("monday/a", "tuesday/a")]
    assert are_rivals(*runs) is expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("eval_loss eval_f1 eval_recall", "eval_loss eval_f1", True),
        ("eval_loss eval_f1 eval_bleu", "eval_loss eval_f1", True),
        ("eval_loss eval_f1", "eval_f1", False),
        ("eval_loss eval_f1", "eval_loss", False),
        ("eval_loss eval_f1", "", True),
    ],
)
def test_rivals_have_the_same_eval_loss_and_main_score(first, second, expected):
    runs = run("a", evaluates=first, arguments=BERT), run("b", evaluates=second, arguments=BERT)
    assert are_rivals(*runs) is expected


def test_the_score_that_a_trainer_chooses_makes_no_other_experiment():
    chosen = [BERT | {"metric_for_best_model": score} for score in ("f1", "recall")]
    runs = [run(f"by-{at}", evaluates="eval_f1 eval_recall", arguments=chosen[at]) for at in (0, 1)]
    assert are_rivals(*runs)


def test_runs_on_two_hosts_are_no_rivals():
    there = run("b", 1, arguments=BERT, evidence=(Remote("gpu-box"),))
    assert not are_rivals(run("a", 1, arguments=BERT), there)


def test_a_run_that_is_like_two_others_joins_them_and_every_run_has_a_group():
    starts = {"e": 9.0, "d": 1.7, "c": 1.2, "b": 1.4, "a": 1.0}
    runs = [run(name, start, max_steps=500) for name, start in starts.items()]
    job = run("job", kind="slurm", path=Path("/slurm/7"))
    assert list(map(names, rival_groups([job, *runs]))) == [["a", "b", "c", "d"], ["e"], ["job"]]
