"""What the real process writes to a terminal and to a pipe."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.builders import SAMPLES, entries, hidden_nan, write_state
from tests.support.terminal import Terminal
from tsmon.model.run import Problem
from tsmon.output.diagnosis import problem_lines
from tsmon.text.lines import plain

TSMON = [sys.executable, "-m", "tsmon"]
MARKUP = "[red]:smile: 12 'x' [link=y]"


def on_a_terminal(command, **variables):
    with Terminal(command, (120, 24), **variables) as terminal:
        terminal.wait_for_exit()
        return terminal.text


@pytest.mark.parametrize("variables", [{}, {"COLUMNS": "0"}])
def test_a_terminal_gets_colour_but_a_name_is_never_markup(tmp_path, variables):
    write_state(tmp_path / MARKUP / "trainer_state.json", entries(300, **hidden_nan(150)))
    text = on_a_terminal([*TSMON, "check", tmp_path], **variables)
    assert f"\x1b[1m{MARKUP}\x1b[0m" in text
    assert "\x1b[31m1 error\x1b[0m\r\n" in text


@pytest.mark.parametrize("variables", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_a_terminal_can_decline_colour(variables):
    text = on_a_terminal([*TSMON, "check", SAMPLES / "nan_hidden"], **variables)
    assert "1 error" in text
    assert "\x1b" not in text


def test_a_terminal_without_unicode_gets_colour_in_ascii():
    text = on_a_terminal([*TSMON, "plot", SAMPLES / "nan_hidden"], LC_ALL="C")
    assert text.isascii()
    assert "\x1b[1;36mloss\x1b[0m" in text


def test_a_pipe_gets_no_colour_even_if_other_programs_are_told_to(tsmon, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    text = tsmon("check", SAMPLES / "nan_hidden").out
    assert "1 error" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("command", [["check", "--json"], ["export"]])
def test_commands_for_programs_do_not_import_rich_even_to_complain_on_a_terminal(command):
    arguments = [*command, str(SAMPLES / "oom_crash"), "missing"]
    script = f"import sys, tsmon.cli.main as m; m.run({arguments}); print('rich' in sys.modules)"
    text = on_a_terminal([sys.executable, "-c", script])
    assert "tsmon: " in text
    assert text.splitlines()[-1] == "False"


@pytest.mark.parametrize("command", ["export", "check", "list"])
def test_a_closed_pipe_is_quiet_and_has_the_status_of_sigpipe(command):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*TSMON, command, SAMPLES], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_long_path_gives_way_to_a_cause_in_wide_characters():
    cause = "模型" * 8
    (row,) = problem_lines(Problem(Path("/", "folder" * 20), cause), 80, most=1)
    assert plain(row).endswith(f": {cause}")
