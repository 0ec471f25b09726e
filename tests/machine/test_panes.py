"""Which tmux is asked for a pane. No tmux runs here: the commands are only noted."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.watches import made
from tsmon.machine import panes

TERMINAL = Path("/dev/pts/5")


@pytest.fixture
def commands(tmp_path, monkeypatch):
    def run(command, **_):
        noted.append(command)
        is_listing = "list-panes" in command
        return SimpleNamespace(stdout=b"/dev/pts/4 %1\n/dev/pts/5 %2\n" if is_listing else b"a\nb")

    noted = []
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(panes, "PROC", tmp_path)
    for pid, program in (("41", "/opt/tmux-3.5"), ("42", "/bin/vim")):
        (made(tmp_path / pid) / "exe").symlink_to(program)
    return noted


@pytest.mark.parametrize(
    ("variable", "socket", "is_the_servers"),
    [
        ("/no/a,b,41,0", "/no/a,b", True),
        ("/no/socket,42,0", "/no/socket", False),
        ("/no/socket,43,0", "/no/socket", False),
        ("/no/socket,./41,0", "/no/socket", False),
        ("/no/socket", "/no/socket", False),
    ],
    ids=["its server", "another program", "no process", "no number", "only a socket"],
)
def test_a_pane_is_read_with_its_servers_program_if_that_is_a_tmux(
    tmp_path, commands, variable, socket, is_the_servers
):
    assert panes.pane_of(TERMINAL, {"TMUX": variable}).lines(whole=True) == ["a", "b"]
    client = [str(tmp_path / "41/exe") if is_the_servers else "tmux", "-u", "-S", socket]
    assert commands == [
        [*client, "list-panes", "-a", "-F", "#{pane_tty} #{pane_id}"],
        [*client, "capture-pane", "-p", "-J", "-t", "%2", "-S", "-"],
    ]


def test_the_program_of_another_users_process_is_not_run(commands, monkeypatch):
    another_user = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: another_user)
    panes.pane_of(TERMINAL, {"TMUX": "/no/socket,41,0"})
    assert commands[0][0] == "tmux"


def test_a_screen_that_never_writes_its_window_is_an_error(commands, monkeypatch):
    monkeypatch.setattr(panes, "_ANSWER_SECONDS", 0)
    with pytest.raises(panes.PaneError):
        panes.pane_of(TERMINAL, {"STY": "none", "WINDOW": "0"}).lines(whole=True)
