"""What is made of an interpreter's answer. Shell scripts stand in for interpreters."""

import os
from pathlib import Path

import pytest

from tsmon.enable import environment
from tsmon.enable.environment import Environment, environment_of, run_python
from tsmon.settings import UsageError

ANSWER = '[[3, 10], "/site", true, false]'


def python_of(script, first_line="#!/bin/sh"):
    path = Path("program").absolute()
    path.write_text(f"{first_line}\n{script}\n")
    path.chmod(0o700)
    return path


@pytest.mark.parametrize("given", ["./python", "~/python"])
def test_the_answer_is_read_among_other_output_and_the_link_is_kept(monkeypatch, given):
    monkeypatch.setenv("HOME", os.getcwd())
    os.symlink(python_of(f"printf 'tsmon: \\377\\ntsmon:{ANSWER}\\nbye'; exit 1"), "python")
    facts = {"has_transformers": True, "is_hooked": False}
    assert environment_of(given) == Environment(
        Path("python").absolute(), (3, 10), Path("/site"), **facts
    )


def test_a_python_is_run_outside_the_current_folder_and_reads_no_input():
    assert run_python(python_of('pwd; echo "$@"; cat'), "-c", "pass") == "/\n-c pass\n"


@pytest.mark.parametrize(
    ("script", "cause"),
    [((f"echo '{ANSWER}'",), "does not seem to be a Python"), (("", "#!/gone"), "No such file")],
    ids=["another program", "a moved environment"],
)
def test_a_program_that_is_no_working_python_is_named(script, cause):
    with pytest.raises(UsageError, match=f"program:? {cause}"):
        environment_of(str(python_of(*script)))


def test_a_python_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(environment, "_PATIENCE_SECONDS", 0.01)
    with pytest.raises(UsageError, match="program gave no answer in 0\\.01 s"):
        run_python(python_of("exec sleep 5"))


def test_a_missing_python_is_named():
    with pytest.raises(UsageError, match="gone/python: no such program"):
        environment_of("gone/python")
