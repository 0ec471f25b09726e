import pytest

from tests.support.builders import entries, read_one, rules, save, with_evals, write_console
from tests.support.edges import either_side, finding, level, logs
from tests.support.findings import facts_of

WERS = [60, 40, 30]


@pytest.mark.parametrize(
    ("metric", "values", "greater", "expected"),
    [
        ("wer", WERS, True, "warning"),
        ("wer", WERS, False, None),
        ("loss", WERS, True, "warning"),
        ("accuracy", WERS[::-1], False, "warning"),
        ("accuracy", WERS[::-1], True, None),
        ("forget_accuracy", WERS, False, None),
        ("score", WERS[::-1], False, None),
        ("wer", [-30, -40, -60], True, None),
        ("wer", [60], True, None),
    ],
)
def test_the_arguments_must_contradict_the_name(metric, values, greater, expected):
    history = logs(**{f"eval_{metric}": values})
    choice = {"metric_for_best_model": metric, "greater_is_better": greater}
    assert level("inverted-best", history, **choice) == expected


def test_both_checkpoints_are_named():
    choice = {"metric_for_best_model": "wer", "greater_is_better": True}
    found = finding("inverted-best", logs(eval_wer=WERS), **choice)
    assert "60 at step 10, though lower is better" in found.message
    assert "`greater_is_better=False`. The true best is 30, at step 30" in found.advice


@either_side("saved", {100: None, 200: None, 300: "note"})
def test_without_them_the_state_must_have_seen_three_evaluations(tmp_path, saved, expected):
    history = with_evals(entries(300), eval_wer=WERS)
    save(tmp_path, [entry for entry in history if entry["step"] <= saved], best_metric=60)
    write_console(tmp_path, history)
    found = rules(read_one(tmp_path)).get("inverted-best")
    assert (found and found.severity) == expected


def test_the_users_own_direction_wins(tmp_path):
    save(tmp_path, with_evals(entries(300), eval_wer=WERS), best_metric=60)
    assert "inverted-best" not in rules(read_one(tmp_path, directions={"eval_wer": 1}))


def test_it_spans_the_evaluations():
    choice = {"metric_for_best_model": "wer", "greater_is_better": True}
    found = finding("inverted-best", logs(eval_wer=WERS), **choice)
    assert facts_of(found) == ("warning", "eval_wer", 10, 30, "60 10")


def test_logs_that_are_ahead_of_the_state_are_not_held_against_its_best(tmp_path):
    history = with_evals(entries(450), eval_wer=[*WERS, 20])
    save(tmp_path, [entry for entry in history if entry["step"] <= 300], best_metric=60)
    write_console(tmp_path, history)
    assert rules(read_one(tmp_path))["inverted-best"].severity == "note"
