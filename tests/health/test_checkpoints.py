import json
import time

import pytest

from tests.support.builders import (
    NAN,
    SAMPLES,
    THEN,
    entries,
    hidden_nan,
    read_one,
    rules,
    save,
    since,
    with_evals,
    write_events,
    write_state,
)
from tsmon.demo.writer import model_file_bytes

TRAINING = ["optimizer.pt", "scheduler.pt"]
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]


@pytest.mark.parametrize(
    ("files", "layout", "missing"),
    [
        (["model.safetensors", *TRAINING], "full", ()),
        (["pytorch_model.bin"], "full", ("optimizer", "scheduler")),
        (["model.safetensors.index.json", *SHARDS, *TRAINING], "sharded", ()),
        (["model.safetensors.index.json", SHARDS[0], *TRAINING], "sharded", ("weights",)),
        ([*SHARDS, *TRAINING], "sharded", ("weights",)),
        (["default/adapter_model.safetensors", *TRAINING], "PEFT", ()),
        (
            [
                "global_step9/mp_rank_00_model_states.pt",
                "global_step9/zero_pp_rank_0_optim_states.pt",
                "latest",
            ],
            "DeepSpeed",
            (),
        ),
        (
            ["pytorch_model_fsdp_0/__0_0.distcp", "optimizer_0/__0_0.distcp", "scheduler.pt"],
            "FSDP",
            (),
        ),
        (
            ["model.safetensors", *TRAINING, "checkpoint-is-incomplete.txt"],
            "full",
            ("the end of its save",),
        ),
    ],
)
def test_each_layout_is_known(tmp_path, files, layout, missing):
    folder = write_state(tmp_path / "checkpoint-100/trainer_state.json", entries(100)).parent
    for name in files:
        (folder / name).parent.mkdir(exist_ok=True)
        index = json.dumps({"weight_map": dict(enumerate(SHARDS))}).encode()
        (folder / name).write_bytes(index if name.endswith(".json") else model_file_bytes(name))
    later = time.time() + 3600  # No save is still in progress.
    (checkpoint,) = read_one(tmp_path, now=later).run.checkpoints
    assert (checkpoint.layout, checkpoint.missing, checkpoint.flaws) == (layout, missing, ())


@pytest.fixture
def broken(tmp_path):
    """NaN from step 250, the best evaluation at step 100, and a last save that failed."""
    history = with_evals(entries(400, **hidden_nan(250)), eval_loss=[1.0, 1.02, NAN, NAN])
    for step in (100, 200, 300, 400):
        last = save(tmp_path, [entry for entry in history if entry["step"] <= step], at=THEN + step)
    for name in ("trainer_state.json", "optimizer.pt"):
        (last / name).unlink()
    return tmp_path


@pytest.mark.parametrize(
    ("flag", "step"), [("--best", 100), ("--healthy", 200), ("--resumable", 300)]
)
def test_each_flag_prints_one_path(tsmon, broken, flag, step):
    assert tsmon("checkpoints", broken, flag) == (0, f"{broken}/checkpoint-{step}\n", "")


def test_the_table_and_the_findings_say_where_to_resume(tsmon, broken):
    rows = tsmon("checkpoints", broken).out.splitlines()
    assert "★ best, before zero-loss" in rows[1]
    assert "after zero-loss" in rows[3]
    assert "no optimizer, state" in rows[4]
    found = rules(read_one(broken))
    assert found["zero-loss"].advice.endswith(
        f'trainer.train(resume_from_checkpoint="{broken}/checkpoint-200")'
    )
    assert found["run-stopped"].checkpoint_before == broken / "checkpoint-200"
    assert found["incomplete-checkpoint"].message.startswith(
        "checkpoint-400 lacks its optimizer, state"
    )


def test_with_no_checkpoint_from_before_the_fault_the_status_is_1(tsmon, tmp_path):
    save(tmp_path, entries(300, **hidden_nan(250)))
    assert tsmon("checkpoints", tmp_path, "--healthy")[:2] == (1, "")


def test_a_checkpoint_whose_own_update_was_nan_is_not_healthy(tmp_path):
    history = entries(300, loss=since(210, 0.0), grad_norm=since(200, NAN))
    for step in (100, 200, 300):
        save(tmp_path, history[: step // 10])
    assert read_one(tmp_path).flags[0].checkpoint_before.name == "checkpoint-100"


def test_a_save_in_progress_and_a_copy_without_weights_are_not_incomplete(tmp_path):
    save(tmp_path, entries(100), at=THEN)
    (save(tmp_path, entries(200)) / "trainer_state.json").unlink()
    assert read_one(tmp_path).run.checkpoints[-1].saving
    assert not read_one(tmp_path).findings
    assert not read_one(SAMPLES / "linear_warmup").findings


@pytest.mark.parametrize(
    ("limit", "max_steps", "beginning"),
    [
        (2, 1000, "Copy checkpoint-100 now: save_total_limit deletes it at the next save."),
        (3, 1000, "Copy checkpoint-100 now: save_total_limit deletes it at step 400."),
        (3, 301, "Copy checkpoint-100 now"),
        (3, 300, "Stop the run."),
        (None, 1000, "Stop the run."),
    ],
)
def test_rotation_is_announced_before_it_deletes_the_last_good_checkpoint(
    tmp_path, limit, max_steps, beginning
):
    history = entries(250, **hidden_nan(170))
    arguments = {"save_total_limit": limit, "save_steps": 100}
    write_events(tmp_path, history, arguments=arguments, max_steps=max_steps)
    for step in (100, 200):
        save(tmp_path, history[: step // 10], max_steps, at=THEN + step)
    assert read_one(tmp_path, now=THEN + 260).flags[0].advice.startswith(beginning)


def test_an_overfitted_run_is_told_its_best_checkpoint_but_not_to_resume(tmp_path):
    history = with_evals(entries(500), eval_loss=[2, 1, 1.5, 1.6, 1.7])
    for step in (100, 200, 500):
        save(tmp_path, [entry for entry in history if entry["step"] <= step])
    overfitting = rules(read_one(tmp_path))["overfitting"]
    assert overfitting.checkpoint_before == tmp_path / "checkpoint-200"
    assert "resume" not in overfitting.advice


def save_every_100(folder, history, **fields):
    for step in range(100, history[-1]["step"] + 1, 100):
        saved = [entry for entry in history if entry["step"] <= step]
        save(folder, saved, at=THEN + step, **fields)


def test_only_the_root_cause_says_how_to_resume(tmp_path):
    save_every_100(tmp_path, entries(300, **hidden_nan(250)))
    found = rules(read_one(tmp_path))
    assert found["nan-grad"].checkpoint_before == tmp_path / "checkpoint-200"
    assert "To resume" in found["zero-loss"].advice
    assert "To resume" not in found["nan-grad"].advice


@pytest.mark.parametrize(
    ("history", "step"),
    [
        (with_evals(entries(400), eval_loss=[2, 1, 1.1, 1.1]), 400),
        (with_evals(entries(400), eval_loss=[2, 1, NAN, NAN]), 400),
        (entries(400, loss=lambda step, healthy: NAN if step == 250 else healthy), 400),
        (entries(400, loss=since(210, NAN), grad_norm=lambda *_: None), 200),
    ],
    ids=["a note", "a fault of the evaluation", "a fault that passed", "a fault that lasts"],
)
def test_only_a_fault_that_still_harms_the_weights_spoils_checkpoints(
    tsmon, tmp_path, history, step
):
    save_every_100(tmp_path, history)
    assert len(read_one(tmp_path, now=THEN + 410).findings) == 1
    assert tsmon("checkpoints", tmp_path, "--healthy").out == f"{tmp_path}/checkpoint-{step}\n"


@pytest.mark.parametrize(
    ("fields", "silence", "announced"),
    [({}, 10, True), ({"best_metric": 1.0}, 10, False), ({}, 9000, False)],
    ids=["running", "the Trainer's best", "stopped"],
)
def test_rotation_spares_the_best_and_ends_with_the_run(tmp_path, fields, silence, announced):
    history = with_evals(entries(250, **hidden_nan(170)), eval_loss=[1.0])
    write_events(tmp_path, history, arguments={"save_total_limit": 2, "save_steps": 100})
    save_every_100(tmp_path, history, **fields)
    advice = rules(read_one(tmp_path, now=THEN + 250 + silence))["zero-loss"].advice
    assert advice.startswith("Copy checkpoint-100 now") == announced


def test_a_checkpoint_of_another_run_is_flagged_and_never_offered(tsmon, tmp_path):
    save(tmp_path, entries(500, seed=1), at=THEN)
    save(tmp_path, entries(100), at=THEN + 5000)
    assert rules(read_one(tmp_path))["mixed-runs"].message.startswith("checkpoint-500 belongs to")
    assert tsmon("checkpoints", tmp_path, "--resumable").out == f"{tmp_path}/checkpoint-100\n"


def test_a_missing_shard_is_not_taken_for_a_copy_without_weights(tmp_path):
    checkpoint = save(tmp_path, entries(100), at=THEN)
    (checkpoint / "model.safetensors").rename(checkpoint / SHARDS[0])
    found = rules(read_one(tmp_path, now=time.time() + 3600))
    assert "lacks its weights" in found["incomplete-checkpoint"].message
