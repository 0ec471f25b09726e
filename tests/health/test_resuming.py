"""What a checkpoint is good for, and when the Trainer will take it away."""

import json

import pytest

from tests.support.builders import (
    THEN,
    entries,
    hidden_nan,
    read_one,
    rules,
    save,
    write_events,
    write_state,
)
from tsmon.sources.checkpoints import sidecars

STOP = {"TrainerControl": {"args": {"should_training_stop": True}}}
ZERO = "global_step{0}/bf16_zero_pp_rank_{1}_mp_rank_00_optim_states.pt"


@pytest.fixture
def arguments(monkeypatch):
    """Stands for the `training_args.bin` of every checkpoint."""
    given = {}
    monkeypatch.setattr(sidecars.Sidecars, "_read_first", lambda *_: given)
    return given


def remove(checkpoint, *names):
    for name in names:
        (checkpoint / name).unlink()


@pytest.mark.parametrize(
    ("best", "limit", "when"),
    [
        (50, 3, "at the next save"),
        (50, 4, "at step 350"),
        (250, 3, "at step 350"),
        (50, 1, "at the next save"),
        (200, 3, None),
    ],
)
def test_the_trainers_best_checkpoint_is_spared_and_takes_a_place(
    tmp_path, arguments, best, limit, when
):
    arguments |= {"save_total_limit": limit, "save_steps": 50}
    history = entries(250, **hidden_nan(210))
    for step in (50, 200, 250):
        named = f"C:\\out\\checkpoint-{best}"
        save(tmp_path, history[: step // 10], at=THEN + step, best_model_checkpoint=named)
    advice = rules(read_one(tmp_path, now=THEN + 251))["zero-loss"].advice
    warning = f"Copy checkpoint-200 now: save_total_limit deletes it {when}. `tsmon keep "
    assert advice.startswith(warning if when else "Stop the run.")


def test_a_model_only_checkpoint_is_offered_with_a_word(tsmon, tmp_path, arguments):
    arguments["save_only_model"] = True
    save(tmp_path, entries(100), at=THEN)
    remove(save(tmp_path, entries(200), at=THEN + 100), "optimizer.pt", "scheduler.pt")
    picked = tsmon("checkpoints", tmp_path, "--resumable")
    assert picked.out == f"{tmp_path}/checkpoint-200\n"
    assert "would restart the optimizer and the schedule" in picked.err
    assert tsmon("checkpoints", tmp_path, "--best").err.count("optimizer") == 0
    assert "model only" in tsmon("checkpoints", tmp_path).out
    (stopped,) = read_one(tmp_path).findings
    assert "checkpoint-200 holds the model only" in stopped.advice


@pytest.mark.parametrize(
    ("name", "outcome"),
    [("optimizer.pt", "restart the optimizer and the schedule."), ("model.safetensors", "fail.")],
)
def test_what_an_automatic_resume_would_do(tmp_path, name, outcome):
    save(tmp_path, entries(100), at=THEN)
    remove(save(tmp_path, entries(200), at=THEN + 100), name)
    assert rules(read_one(tmp_path))["incomplete-checkpoint"].message.endswith(outcome)


@pytest.mark.parametrize(
    ("lost", "step"), [(None, 200), ("latest", 100), (ZERO.format(200, 1), 100)]
)
def test_deepspeed_needs_its_pointer_and_every_ranks_shard(tsmon, tmp_path, arguments, lost, step):
    arguments["world_size"] = 2
    for saved in (100, 200):
        checkpoint = save(tmp_path, entries(saved), at=THEN + saved)
        (checkpoint / f"global_step{saved}").mkdir()
        for name in ("latest", ZERO.format(saved, 0), ZERO.format(saved, 1)):
            (checkpoint / name).write_text("x")
    remove(checkpoint, "optimizer.pt", *filter(None, [lost]))
    assert tsmon("checkpoints", tmp_path, "--resumable").out == f"{tmp_path}/checkpoint-{step}\n"


@pytest.mark.parametrize(("last", "is_fault"), [(300, False), (100, True)])
def test_saves_with_no_state_are_no_fault_if_training_has_gone_on(tsmon, tmp_path, last, is_fault):
    lines = (json.dumps(entry) + "\n" for entry in entries(last))
    (tmp_path / "logging.jsonl").write_text("".join(lines))
    remove(save(tmp_path, entries(100), at=THEN), "trainer_state.json", "optimizer.pt")
    report = read_one(tmp_path)
    assert (bool(report.findings), bool(report.run.problems)) == (is_fault, is_fault)
    assert tsmon("checkpoints", tmp_path, "--resumable").status == 1


def early_stopping(waited):
    attributes = {"early_stopping_patience_counter": waited}
    return {
        "EarlyStoppingCallback": {"args": {"early_stopping_patience": 3}, "attributes": attributes}
    }


@pytest.mark.parametrize(
    ("is_enabled", "step", "callbacks", "state"),
    [
        (True, 110, {}, "stopped"),
        (True, 110, early_stopping(2), "stopped"),
        (True, 110, early_stopping(3), "finished"),
        (True, 1000, {}, "finished"),
        (False, 110, {}, "finished"),
    ],
)
def test_a_save_on_sigterm_is_no_finish(tmp_path, is_enabled, step, callbacks, state):
    summary = {"train_runtime": 9.0, "train_samples_per_second": 1.0, "train_loss": 1.0}
    history = [*entries(step), summary | {"step": min(step + 1, 1000)}]
    write_events(tmp_path, history, arguments={"enable_jit_checkpoint": is_enabled})
    save(tmp_path, entries(step), at=THEN + step, stateful_callbacks=STOP | callbacks)
    report = read_one(tmp_path, now=THEN + step + 5)
    assert report.status.state == state
    assert [flag.checkpoint_before.name for flag in report.flags] == ["checkpoint-110"] * (
        state == "stopped"
    )


@pytest.mark.parametrize(("seed", "kind"), [(0, "gpt2"), (1, None)], ids=["own", "another run's"])
def test_a_finished_run_has_the_arguments_of_its_own_checkpoint(tmp_path, seed, kind):
    checkpoint = save(tmp_path, entries(100, seed=seed), at=THEN)
    (checkpoint / "config.json").write_text('{"model_type": "gpt2"}')
    write_state(tmp_path / "trainer_state.json", entries(200))
    assert read_one(tmp_path).run.arguments.get("model_type") == kind
