"""Checkpoints whose files are all there, but cannot be loaded."""

import io
import os
import random
import zipfile
from contextlib import suppress

import pytest

from tests.support.builders import THEN, entries, read_one, rules, save, with_evals, write_console
from tests.support.following import following
from tsmon.demo.writer import model_file_bytes, safetensors_bytes
from tsmon.formats.checkpoint import tensor_files
from tsmon.storage.errors import FormatError

WEIGHTS, ADAPTER = "model.safetensors", "adapter_model.safetensors"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


def adapter(*b_values):
    layers = {f"{n}.lora_B.weight": [value] * 3 for n, value in enumerate(b_values)}
    return safetensors_bytes({"0.lora_A.weight": [0.5], **layers})


def zip_without_tensors():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("adapter_model/data.pkl", b"\x80\x02}.")
    return buffer.getvalue()


def run_with(folder, files, step=200):
    """Checkpoints 100 and 200, of which the later is the best. One gets these files."""
    history = with_evals(entries(200), eval_loss=[2.0, 1.0])
    for saved in (100, 200):
        save(folder, [entry for entry in history if entry["step"] <= saved], at=THEN + saved)
    for name, data in files.items():
        path = folder / f"checkpoint-{step}" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        os.utime(path, (THEN, THEN))
    return folder


FLAWS = [
    (WEIGHTS, model_file_bytes(WEIGHTS)[:-1], "cut short"),
    (WEIGHTS, model_file_bytes(WEIGHTS)[:20], "cut short"),
    (WEIGHTS, model_file_bytes(WEIGHTS) + b"x", "longer than its header"),
    (WEIGHTS, model_file_bytes(WEIGHTS).replace(b"shape", b"shade"), "header is damaged"),
    (WEIGHTS, POINTER, "Git LFS pointer"),
    (WEIGHTS, bytes(600), "only NUL bytes"),
    (WEIGHTS, safetensors_bytes({"a.bias": [1.0], "a.weight": []}), "size 0"),
    ("model-00002-of-00002.safetensors", b"", "empty"),
    (ADAPTER, safetensors_bytes({}), "no tensors"),
    (ADAPTER, adapter(0.0, 0.0), "every lora_B is zero"),
    ("adapter_model.bin", zip_without_tensors(), "no tensors"),
    ("pytorch_model.bin", POINTER, "Git LFS pointer"),
    ("optimizer.pt", model_file_bytes("optimizer.pt")[:-9], "cut short"),
    ("rng_state_1.pth", model_file_bytes("rng_state_1.pth")[:-9], "cut short"),
]


@pytest.mark.parametrize(("name", "data", "cause"), FLAWS, ids=range(len(FLAWS)))
def test_a_flawed_checkpoint_is_flagged_and_never_offered(tmp_path, tsmon, name, data, cause):
    found = rules(read_one(run_with(tmp_path, {name: data})))
    assert f"checkpoint-200 cannot be used. {name}: " in found["incomplete-checkpoint"].message
    assert cause in found["incomplete-checkpoint"].message
    assert not any("checkpoint-200" in finding.advice for finding in found.values())
    for flag in ("--best", "--healthy", "--resumable"):
        assert tsmon("checkpoints", tmp_path, flag).out == f"{tmp_path}/checkpoint-100\n"


@pytest.mark.parametrize(
    "files",
    [
        {ADAPTER: adapter(0.0, 1e-9)},
        {ADAPTER: adapter(0.1), f"ref/{ADAPTER}": adapter(0.0)},
        {WEIGHTS: safetensors_bytes({"a.weight": [1.0], "a._extra_state": []})},
        {"pytorch_model.bin": b"\x80\x02\x8a\x0a a pickle of torch 1.5"},
        {"adapter_model.bin": model_file_bytes("adapter_model.bin")},
        {"tokens.bin": bytes(600)},
    ],
)
def test_unusual_but_sound_files_are_no_flaw(tmp_path, files):
    assert "incomplete-checkpoint" not in rules(read_one(run_with(tmp_path, files)))


def test_an_older_checkpoint_is_flagged_too_and_the_table_says_why(tmp_path, tsmon):
    run_with(tmp_path, {WEIGHTS: POINTER}, step=100)
    assert rules(read_one(tmp_path))["incomplete-checkpoint"].first_step == 100
    assert "damaged weights" in tsmon("checkpoints", tmp_path).out.splitlines()[1]


def test_a_watched_file_that_still_grows_is_looked_at_again(tmp_path):
    weights = save(tmp_path / "run", entries(100)) / WEIGHTS
    weights.write_bytes(model_file_bytes(WEIGHTS)[:-1])
    with following(tmp_path / "run") as follower:
        follower.until_run("run", lambda report: any(c.saving for c in report.run.checkpoints))
        weights.write_bytes(model_file_bytes(WEIGHTS))
        follower.until_run("run", lambda report: not report.run.checkpoints[0].saving)
        assert follower.reports["run"].run.checkpoints[0].flaws == ()


@pytest.mark.parametrize(
    ("check", "whole"),
    [
        (tensor_files.check_safetensors, adapter(0.0, 0.1)),
        (tensor_files.check_torch_adapter, model_file_bytes("adapter_model.bin")),
    ],
    ids=["safetensors", "zip"],
)
def test_every_cut_is_found_and_no_damage_raises_another_error(check, whole):
    for length in range(len(whole)):
        with pytest.raises(FormatError):
            check(io.BytesIO(whole[:length]))
    rng = random.Random(0)
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(256)
        with suppress(FormatError):
            check(io.BytesIO(damaged))


def test_advice_gives_no_line_to_resume_without_weights(tmp_path):
    for weights in run_with(tmp_path, {}).glob(f"*/{WEIGHTS}"):
        weights.unlink()
    (stopped,) = read_one(tmp_path).findings
    assert "you need the weights of checkpoint-200" in stopped.advice
    assert "resume_from_checkpoint" not in stopped.advice


@pytest.mark.parametrize("has_saved", [False, True])
def test_after_ctrl_c_a_checkpoint_is_promised_only_if_there_is_one(tmp_path, has_saved):
    if has_saved:
        save(tmp_path, entries(100), at=THEN)
    traceback = 'Traceback (most recent call last):\n  File "t.py", line 1\nKeyboardInterrupt\n'
    write_console(tmp_path, entries(150)).print(f"\n{traceback}")
    advice = rules(read_one(tmp_path))["run-stopped"].advice
    assert ("can resume from its last checkpoint" in advice) == has_saved
