"""Which runs are one experiment, which are repeats, and what they are ranked by."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import entries, hidden_nan, in_memory, with_evals
from tests.support.edges import either_side
from tests.support.sweeps import history, losses, member, verdicts_of, winners_of, write_run
from tsmon.sweeps.outlooks import Outlooks
from tsmon.sweeps.ranking import ranked
from tsmon.sweeps.remarks import remarks
from tsmon.sweeps.repeats import repeat_groups
from tsmon.sweeps.rivals import rival_groups


def are_rivals(first, second):
    return len(rival_groups([first, second])) == 1


def changed(report, **fields):
    return report._replace(run=replace(report.run, **fields))


def evaluated(name, start=1.0, total=1000, rows=None, arguments=None, **scores):
    """A run whose training loss is `start` times the usual one."""
    if rows:
        scores |= {"eval_runtime": [2.0] * 12, "eval_samples_per_second": [rows / 2] * 12}
    trained = entries(600, total=total, loss=lambda _, loss: start * loss)
    logged = with_evals(trained, 50, **{"eval_loss": losses(start, 600)} | scores)
    return in_memory(logged, total, name, **arguments or {})


def test_one_folder_is_not_enough_but_a_like_start_and_length_are():
    assert are_rivals(evaluated("a"), evaluated("b", start=1.1))
    assert are_rivals(evaluated("a"), evaluated("b", total=2000))
    assert not are_rivals(evaluated("a"), evaluated("b", start=1.5))
    assert not are_rivals(evaluated("a"), evaluated("b", total=1500))


@either_side("rows", {1010: True, 1030: False})
def test_eval_sets_must_be_of_one_size(rows, expected):
    assert are_rivals(evaluated("a", rows=1000), evaluated("b", rows=rows)) == expected


def test_the_size_of_the_eval_set_needs_a_second_sign():
    assert are_rivals(evaluated("a", rows=100), evaluated("b", 2, rows=100))
    assert not are_rivals(evaluated("a", rows=100), evaluated("b", 2, 1500, rows=100))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"model": "bert"}, {"model": "bert"}, True),
        ({"optim": "adam", "beta": 1}, {"optim": "adam", "beta": 2}, True),
        ({"optim": "adam", "beta": 1}, {"optim": "sgd", "beta": 2}, False),
    ],
)
def test_a_known_model_or_like_arguments_are_enough(first, second, expected):
    runs = evaluated("a", arguments=first), evaluated("b", 2, 1500, arguments=second)
    assert are_rivals(*runs) == expected


def test_other_metrics_or_another_kind_of_training_rule_it_out():
    assert not are_rivals(evaluated("a", eval_f1=[0.5] * 12), evaluated("b", eval_wer=[0.5] * 12))
    assert not are_rivals(member("a", 1), member("b", 1, trainer="DPOConfig"))


def test_folders_may_be_nested_if_the_runs_start_alike_or_are_as_long():
    def nested(name, *shape):
        return evaluated(f"{name}/model", *shape, arguments={"model": "bert"})

    assert are_rivals(nested("monday"), nested("tuesday", 2))
    assert not are_rivals(nested("code"), nested("chat", 2, 1500))


def test_jobs_with_no_folder_are_no_rivals():
    jobs = (changed(member(n, 1), kind="slurm", path=Path("/slurm", n)) for n in ("100", "101"))
    assert not are_rivals(*jobs)


def test_a_loss_ranks_only_runs_that_define_it_alike():
    runs = [member("a", 1, beta=0.5), member("b", 2, beta=0.1), member("c", 3, beta=0.1)]
    assert verdicts_of(*runs) == {"a": None, "b": "leading", "c": "stop"}
    assert remarks(ranked(runs, "eval_loss"))[0].startswith("These runs seem to be 2 experiments")


def test_a_task_score_ranks_before_a_loss_and_is_the_one_shown():
    runs = [evaluated("focal", 0.9, eval_f1=[0.2] * 12), evaluated("plain", eval_f1=[0.7] * 12)]
    focal, plain = Outlooks().added_to(runs)
    assert plain.is_winner and not focal.is_winner
    assert focal.best[:2] == ("eval_f1", 0.2)


def test_rate_advice_is_only_from_rivals():
    rates = {"a": (1.7, 2e-3), "b": (1.5, 4e-3), "c": (1.6, 8e-3)}
    runs = [member(name, floor, learning_rate=rate) for name, (floor, rate) in rates.items()]
    runs.append(member("dpo", 0.3, learning_rate=1e-3, trainer="DPOConfig"))
    assert "tried" not in " ".join(remarks(ranked(runs, "eval_loss")))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (("fold0", "fold1"), True),
        (("lora_seed-1", "lora_seed-22"), True),
        (("cv/0", "cv/1"), True),
        (("2026-01-01/23-59-59/out", "2026-01-02/00-10-00/out"), True),
        (("drop0.1", "drop0.3"), False),
        (("layers2", "layers4"), False),
    ],
)
def test_runs_with_equal_arguments_are_repeats_unless_their_names_tell_a_setting(names, expected):
    assert (len(repeat_groups([member(name, 1, seed=42) for name in names])) == 1) == expected


def test_a_seed_of_its_own_makes_a_repeat_under_any_name_unless_more_differs():
    assert len(repeat_groups([member("brisk", 1, seed=1), member("calm", 2, seed=2)])) == 1
    assert len(repeat_groups([member("seed1", 1, lora_r=8), member("seed2", 2, lora_r=16)])) == 2


def test_repeats_get_a_mean_and_no_verdict_and_folds_no_star():
    folds = [member("fold0", 1.0), member("fold1", 3.0)]
    assert set(verdicts_of(*folds).values()) == {None} and winners_of(*folds) == []
    assert "eval_loss is 2.408 ±1.4 over 2 runs" in remarks(ranked(folds, "eval_loss"))[0]


def seeds(name, *floors):
    return [member(f"{name}-seed{n}", floor, seed=n, optim=name) for n, floor in enumerate(floors)]


def test_the_best_mean_wins_and_not_the_luckiest_seed():
    runs = [*seeds("lucky", 0.9, 2.5), *seeds("steady", 1.1, 1.0)]
    assert winners_of(*runs) == ["steady-seed1"]
    assert ranked(runs, "eval_loss").winner.report.run.name == "steady-seed1"


def test_repeats_stop_together_or_not_at_all():
    found = verdicts_of(*seeds("good", 1, 1.1), *seeds("mixed", 1, 3), *seeds("poor", 2, 2.1))
    assert list(found.values()) == ["leading"] * 2 + ["continue"] * 2 + ["stop"] * 2


def test_a_broken_repeat_counts_towards_no_mean():
    broken = in_memory(history(9, **hidden_nan(300)), name="a-seed2", seed=2, optim="a")
    first, _, last = ranked([broken, *seeds("a", 1, 2)], "eval_loss").entries
    assert first.repeats == pytest.approx((2, 1.908, 0.707), abs=1e-3) and last.repeats is None


def test_the_gap_to_a_repeat_that_learns_nothing_is_not_called_noise():
    flat = entries(1000, loss=lambda step, _: 3 + step % 30 / 1000)
    stuck = in_memory(with_evals(flat, 50, eval_loss=[9.0] * 20), name="a-seed2", seed=2, optim="a")
    assert stuck.worst == "warning"
    sound = [member(f"a-seed{seed}", 1 + seed, 1000, seed=seed, optim="a") for seed in (0, 1)]
    first, _, last = ranked([stuck, *sound], "eval_loss").entries
    assert (first.repeats.runs, last.report, last.repeats) == (2, stuck, None)


def test_the_json_has_the_mean_of_repeats(tsmon, tmp_path):
    for seed in (1, 2):
        write_run(tmp_path / f"seed{seed}", history(seed), seed=seed)
    (run, _) = json.loads(tsmon("compare", tmp_path, "--json").out)["runs"]
    assert run["repeats"] == pytest.approx({"runs": 2, "mean": 1.908, "spread": 0.707}, abs=1e-3)


def test_the_star_and_the_best_checkpoint_agree(tsmon, tmp_path):
    for name, floor, beta in (("a", 1.0, 0.1), ("b", 2.0, 0.5)):
        write_run(tmp_path / name, history(floor), beta=beta)
    assert "★" not in tsmon("list", tmp_path).out
    assert tsmon("checkpoints", tmp_path, "--best").status == 2
    assert "experiments" in tsmon("compare", tmp_path).out.splitlines()[1]
