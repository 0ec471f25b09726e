"""Which files are taken for a training job's console."""

import json

import pytest

from tests.support.builders import read_all, read_one
from tests.support.consoles import OOM, Training, bar, traceback
from tests.support.following import following
from tsmon.monitor.load import load
from tsmon.settings import Settings

UNSLOTH = "==((====))==  Unsloth 2026.1.1: Fast Qwen2 patching.\n"
LOADING = "transformers/modeling_utils.py:from_pretrained"
NO_FILE = "FileNotFoundError: rows.json"


@pytest.mark.parametrize(
    ("opening", "frames", "error"),
    [
        (UNSLOTH, ["main.py:<module>"], NO_FILE),
        ("", ["main.py:<module>", "transformers/training_args.py:__post_init__"], "ValueError: x"),
        ("", ["main.py:<module>"], "TypeError: SFTConfig.__init__() got an unexpected keyword"),
        ("", ["finetune.py:<module>", LOADING], OOM),
        ("", ["train.py:<module>"], "ModuleNotFoundError: No module named 'trl'"),
    ],
)
@pytest.mark.parametrize("stderr", ["job.out", "job.err"])
def test_a_job_that_dies_while_it_loads_is_listed(tmp_path, opening, frames, error, stderr):
    (tmp_path / "job.out").write_text(opening)
    with (tmp_path / stderr).open("a") as file:
        file.write(traceback(error, frames))
    (finding,) = read_one(tmp_path).findings
    assert finding.message.startswith(f"Crashed before its first step: {error}")


@pytest.mark.parametrize(
    "text",
    [
        traceback(NO_FILE, ["train.py:<module>"]),
        traceback(OOM, ["main.py:<module>", LOADING]),
        traceback(OOM, ["eval_sft.py:<module>", LOADING]),
        UNSLOTH,
        UNSLOTH + "Killed\n",
        UNSLOTH + traceback(OOM, ["inference.py:<module>"]),
        UNSLOTH + bar(0, 90) + bar(40, 90) + traceback(OOM, ["main.py:<module>"]),
        UNSLOTH + traceback(NO_FILE, ["hub.py:fetch"]),
    ],
    ids=range(8),
)
def test_another_programs_failure_is_no_run(tmp_path, text):
    (tmp_path / "job.out").write_text(text)
    assert not read_all(tmp_path)


@pytest.mark.parametrize(
    ("name", "count"),
    [("log.txt", 1), ("sft_log.txt", 1), ("log-3.txt", 1), ("stdout.txt", 1), ("dialog.txt", 0)],
)
def test_a_console_in_a_text_file_is_found_by_its_name(tmp_path, name, count):
    (tmp_path / name).write_text(Training().run(30).text())
    assert len(read_all(tmp_path)) == count


def notebook(folder, text, indent=1):
    cell = {"outputs": [{"text": text.splitlines(keepends=True)}]}
    (path := folder / "a.ipynb").write_text(json.dumps({"cells": [cell]}, indent=indent))
    return path


@pytest.mark.parametrize("indent", [1, None])
def test_a_notebook_with_no_entries_is_refused(tmp_path, indent):
    summary = "TrainOutput(metrics={'train_runtime': 9.0, 'train_loss': 1.0, 'epoch': 1.0})"
    text = f"***** Running training *****\n{bar(570, 570)}\n{summary}"
    runs, (problem,) = load([notebook(tmp_path, text, indent)], Settings())
    assert not runs
    assert problem.path.name == "a.ipynb"
    assert problem.message.startswith("a saved notebook with no printed log entries")


def test_a_notebook_with_printed_entries_is_read(tmp_path):
    report = read_one(notebook(tmp_path, Training(draws_every=0).run(30).text()))
    assert len(report.run.metrics["loss"]) == 3


def test_a_rotated_log_is_followed_under_its_new_name(tmp_path):
    log = tmp_path / "train.log"
    with log.open("w", buffering=1) as job:
        job.write(Training().run(30).text())
        with following(tmp_path) as follower:
            log.rename(tmp_path / "train.log.1")
            log.touch()
            job.write(traceback(OOM))
            follower.until_run(tmp_path.name, lambda report: report.status.state == "crashed")
    log.write_text(Training().run(10).text())
    assert read_one(tmp_path).run.step == 10


@pytest.mark.parametrize(
    ("frame", "severity"),
    [("transformers/trainer.py:save_model", "error"), ("plots.py:draw", "warning")],
)
def test_a_failure_after_training_is_an_error_if_it_loses_the_model(tmp_path, frame, severity):
    failure = traceback("OSError: [Errno 28] No space left", ["train.py:<module>", frame])
    (tmp_path / "train.log").write_text(Training().run().finish().text() + failure)
    report = read_one(tmp_path)
    assert report.status.state == "finished"
    assert [(flag.rule, flag.severity) for flag in report.flags] == [("run-crashed", severity)]
