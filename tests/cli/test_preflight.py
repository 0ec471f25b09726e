"""`tsmon run --preflight`, with a stand-in for the Trainer."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import stand_in_trainer
from tests.support.shells import user_environment
from tsmon.recorder.inside.notes import ALL_RULES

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


@pytest.fixture
def handlers(monkeypatch):
    """Those that a command sets for signals, which do not take effect."""
    by_signal = {}
    monkeypatch.setattr(signal, "signal", by_signal.__setitem__)
    return by_signal


@pytest.fixture
def sending(tsmon, monkeypatch, handlers):
    """Runs a shell command in place of a job. `$PIPE` is where that sends its result."""
    monkeypatch.setattr("tsmon.cli.preflight._POLL_SECONDS", 0.005)
    monkeypatch.setattr(
        "tsmon.cli.preflight.preflight_environment",
        lambda environment, pipe: {**environment, "PIPE": pipe},
    )

    def run(command, **inside):
        result = json.dumps({"steps": 3, "inside": inside, "row": []})
        return tsmon("run", "--preflight", "--", "sh", "-c", command, result)

    return run


SEND = 'echo "$0" > "$PIPE"; exec sleep 60'
TWO_BOS_ROWS = {"rows": 16, "rows_with_two_bos": 16}


@pytest.mark.parametrize(
    ("inside", "status", "passed"),
    [
        ({}, 0, list(ALL_RULES)),
        (TWO_BOS_ROWS, 1, [rule for rule in ALL_RULES if rule != "double-bos"]),
        ({"skipped": dict.fromkeys(ALL_RULES[1:], "it is odd")}, 0, ["no-eos"]),
        ({"skipped": dict.fromkeys(ALL_RULES, "it is odd")}, 2, []),
    ],
    ids=["sound", "a fault", "one check", "no check"],
)
def test_it_passes_if_something_was_checked_and_nothing_found(sending, inside, status, passed):
    result = sending(SEND, **inside)
    listed = result.out.partition("Passed: ")[2].partition("\n")[0]
    assert (result.status, listed) == (status, ", ".join(passed))
    assert ("3 steps" in result.out, result.err) == (True, "\n")


def test_a_rule_that_the_settings_ignore_neither_fails_nor_passes(sending):
    Path("tsmon.toml").write_text("ignore = 'double-bos'")
    status, out, _ = sending(SEND, **TWO_BOS_ROWS)
    assert (status, out.count("double-bos"), "ignores it: double-bos" in out) == (0, 1, True)


def test_the_job_is_ended_once_it_has_sent_its_result_or_at_a_signal(sending, handlers):
    sending(f"echo $$ > pid; {SEND}")
    assert handlers == dict.fromkeys((signal.SIGTERM, signal.SIGHUP), signal.default_int_handler)
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("kill -9 $$", "signal 9 "),
        ("exit 3", "status 3 "),
        ("true", "no call of `Trainer.train`"),
        ("""echo '{"refusal": "it is odd"}' > "$PIPE" """, "it is odd"),
    ],
)
def test_a_job_with_no_result_says_how_it_ended(sending, command, reason):
    status, out, err = sending(command)
    assert (status, out, reason in err) == (2, "", True)


@pytest.mark.parametrize(
    ("program", "status", "why"), [("./none", 127, "command not found"), ("/", 126, "denied")]
)
def test_a_job_that_cannot_start_has_the_status_of_a_shell(tsmon, handlers, program, status, why):
    result = tsmon("run", "--preflight", "--", program, "train.py")
    assert (result.status, f"{program}: " in result.err, why in result.err) == (status, True, True)


@pytest.mark.parametrize("flags", [[], ["--control"]])
def test_a_plain_run_is_started_even_if_it_cannot_be_recorded(tsmon, handlers, flags):
    status, _, err = tsmon("run", *flags, "--", "./python", "-I", "train.py")
    assert (status, "will not be recorded" in err, "./python: " in err) == (127, True, True)


def test_each_of_several_faults_is_told_and_none_is_said_to_have_passed(sending):
    status, out, _ = sending(SEND, **TWO_BOS_ROWS, whole_rows=16, rows_with_masked_eos=16)
    told, _, passed = out.partition("Passed: ")
    assert (status, "double-bos" in told, "no-eos" in told) == (1, True, True)
    assert ("double-bos" in passed, "no-eos" in passed) == (False, False)
