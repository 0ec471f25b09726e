"""The short forms of a command line, and the help."""

import pytest

from tsmon.cli.parser import parse


@pytest.mark.parametrize("path", ["outputs", "./not-yet", "box:runs"])
def test_a_path_alone_is_watched(tmp_path, monkeypatch, path):
    (tmp_path / "outputs").mkdir()
    monkeypatch.chdir(tmp_path)
    arguments = parse([path, "more", "--no-attach"])
    assert (arguments.command, arguments.paths) == ("watch", [path, "more"])
    assert arguments.no_attach


def test_a_command_comes_before_a_folder_of_its_name(tmp_path, monkeypatch):
    (tmp_path / "list").mkdir()
    monkeypatch.chdir(tmp_path)
    assert parse(["list"]).command == "list"


@pytest.mark.parametrize("words", [["wacth"], ["help", "wacth"]])
def test_a_typo_gets_the_nearest_command(tsmon, words):
    result = tsmon(*words)
    assert result.status == 2
    assert "'wacth' is neither a command nor an existing path; did you mean 'watch'?" in result.err


def test_help_is_a_command_too(tsmon):
    assert tsmon("help") == tsmon("--help") == tsmon("help", "help")
    assert tsmon("help", "check") == tsmon("check", "--help")
    assert tsmon("help", "check").out.startswith("usage: tsmon check ")


def test_the_help_groups_the_commands_and_hides_the_one_that_is_not_for_people(tsmon):
    text = tsmon("--help").out
    assert "print results:\n  list " in text
    assert "stream" not in text
    assert parse(["stream"]).command == "stream"
