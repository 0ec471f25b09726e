"""`tsmon run --preflight`, with a stand-in for the Trainer."""

import shutil
import subprocess
import sys

import pytest

from tests.support import stand_in_trainer
from tests.support.shells import user_environment

SOUND, TWO_BOS = [1, 3, 4, 5, 4, 2, 0, 0, 0], [1, 1, 3, 4, 4, 4, 2]
SCRIPT = """
from transformers.trainer import trainer_of
trainer = trainer_of({ids}, steps={steps})
trainer.save_model()
try:
    {action}
finally:
    open("saved", "w")
"""


@pytest.fixture
def project(tmp_path):
    (package := tmp_path / "site" / "transformers").mkdir(parents=True)
    (package / "__init__.py").touch()
    shutil.copy(stand_in_trainer.__file__, package / "trainer.py")
    (folder := tmp_path / "project").mkdir()
    return folder


def preflight(project, ids=SOUND, steps=100, action="trainer.train()"):
    site = project.parent / "site"
    (site / "train.py").write_text(SCRIPT.format(ids=ids, steps=steps, action=action))
    job = ["sh", "-c", '"$0" "$1" && touch pushed', sys.executable, site / "train.py"]
    command = [sys.executable, "-m", "tsmon", "run", "--preflight", "--", *job]
    options = {"cwd": project, "env": user_environment(), "timeout": 50}
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_a_sound_job_passes_and_leaves_nothing(project):
    done = preflight(project)
    assert done.returncode == 0, done.stderr
    assert "<s>ask[[walrus \\x1b[31m walrus</s>]]<pad>×3" in done.stdout
    assert "12 steps" in done.stdout
    assert "Passed: no-eos, double-bos, bad-labels, cut-answers" in done.stdout
    assert "since the weights are quantised: idle-weights, rounded-updates" in done.stdout
    assert list(project.iterdir()) == []


def test_a_fault_fails_it_even_in_a_job_of_two_steps(project):
    done = preflight(project, TWO_BOS, steps=2)
    assert done.returncode == 1
    assert "16 of 16 rows begin with two BOS" in done.stdout
    assert list(project.iterdir()) == []


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        ({"action": "1 / 0"}, "failed with status 1"),
        ({"action": "pass"}, "saw no call of `Trainer.train`"),
        ({"steps": 0}, "made no step"),
    ],
)
def test_a_job_that_does_not_train_is_no_success(project, job, reason):
    done = preflight(project, **job)
    assert (done.returncode, done.stdout) == (2, "")
    assert reason in done.stderr


@pytest.mark.parametrize(
    ("words", "disabled", "reason"),
    [
        (["--", "python", "-I", "train.py"], "", "does not load tsmon's recorder"),
        (["--control", "--", "true"], "", "--control"),
        (["--", "true"], "1", "TSMON_DISABLED"),
    ],
)
def test_a_job_that_could_not_be_ended_is_not_started(tsmon, monkeypatch, words, disabled, reason):
    monkeypatch.setenv("TSMON_DISABLED", disabled)
    result = tsmon("run", "--preflight", *words)
    assert result.status == 2
    assert reason in result.err
