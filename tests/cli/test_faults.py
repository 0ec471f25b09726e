"""Errors in tsmon itself, and the debug log."""

import gc
from pathlib import Path

import pytest

from tsmon.cli import explain
from tsmon.debug import describe_fault


def fail(_):
    raise LookupError("no \x1b[2J such thing")


def survive_a_fault(arguments):
    try:
        fail(arguments)
    except LookupError as error:
        describe_fault(error)
    return 0


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Where the debug log belongs."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("TSMON_DEBUG", "1")
    return tmp_path / "state/tsmon/debug.log"


def test_a_fault_is_one_line_that_tells_how_to_get_more(tsmon, monkeypatch, log):
    monkeypatch.setattr(explain, "run", fail)
    monkeypatch.delenv("TSMON_DEBUG")
    result = tsmon("explain")
    assert result.status == 70
    assert result.err == (
        "tsmon: internal error: LookupError: no \\x1b[2J such thing. "
        "Set TSMON_DEBUG=1 for a traceback and a debug log.\n"
    )
    assert not log.parent.exists()


def test_when_debugging_a_fault_that_ends_the_command_is_raised_and_logged(
    tsmon, monkeypatch, capfd, log
):
    monkeypatch.setattr(explain, "run", fail)
    with pytest.raises(LookupError):
        tsmon("explain")
    assert capfd.readouterr().err.endswith(f"The debug log is {log}\n")
    assert "in fail\n" in log.read_text()
    assert "\x1b" not in log.read_text()


def test_each_fault_that_is_survived_leaves_one_traceback(tsmon, monkeypatch, log):
    monkeypatch.setattr(explain, "run", survive_a_fault)
    assert tsmon("explain") == tsmon("explain") == (0, "", "")
    assert log.read_text().count("Traceback") == 2


@pytest.mark.parametrize("setting", ["", "runs"])
def test_the_log_never_lands_in_the_current_folder(tsmon, monkeypatch, tmp_path, log, setting):
    monkeypatch.setattr(explain, "run", survive_a_fault)
    monkeypatch.setenv("XDG_STATE_HOME", setting)
    tsmon("explain")
    assert "Traceback" in (tmp_path / "home/.local/state/tsmon/debug.log").read_text()
    assert not Path(setting, "tsmon").exists()


def test_a_log_that_cannot_be_written_does_not_stop_the_command(tsmon, log):
    log.mkdir(parents=True)
    result = tsmon("explain")
    assert (result.status, "zero-loss" in result.out) == (0, True)
    assert "cannot write the debug log" in result.err


def test_the_garbage_collector_runs_again_once_the_command_has_started(tsmon, monkeypatch):
    seen = []
    monkeypatch.setattr(explain, "run", lambda _: seen.append(gc.isenabled()))
    tsmon("explain")
    assert seen == [True]


def test_the_log_keeps_no_secret(tsmon, monkeypatch, log):
    secret = "hunter2"
    monkeypatch.setattr(explain, "run", lambda _: int(f"https://me:{secret}@proxy"))
    with pytest.raises(ValueError, match="invalid literal"):
        tsmon("explain")
    assert "invalid literal" in log.read_text() and secret not in log.read_text()
