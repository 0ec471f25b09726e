"""The short forms of a command line, and the help."""

import pytest

from tsmon.cli.commands import build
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


def test_the_help_lists_every_command_in_its_group(tsmon):
    *groups, last_words = tsmon("--help").out.split("\n\n")[-5:]
    assert [[row.split()[0] for row in group.splitlines()] for group in groups] == [
        ["watch", "watch", "check", "demo", "explain"],
        ["print", "list", "compare", "plot", "checkpoints", "report", "export"],
        ["record", "run", "enable", "disable", "keep", "save", "stop"],
        ["set", "completion"],
    ]
    assert "tsmon help COMMAND" in last_words
    assert "  list         print the table of runs" in groups[1]


def test_no_command_is_bad_usage_and_gets_the_help(tsmon):
    assert tsmon() == (2, "", tsmon("--help").out)


READING = {"paths": ["."], "logs": [], "no_attach": False, "config": None}
SEVERAL = READING | {"mine": False}
JUDGING = {"ignore": [], "flag_if": []}
FOLLOWING = {"interval": None, "notify": [], "exec": []}
FOLLOWING |= {"alert_verdicts": False, "test_alert": False}
SCREEN = {"ascii": False, "theme": None}
DEFAULTS = {
    "watch": SEVERAL | JUDGING | FOLLOWING | SCREEN,
    "check": SEVERAL
    | JUDGING
    | FOLLOWING
    | {"json": False, "fail_on": "error", "follow": False, "until": None, "every": None}
    | {"guard": False, "stop_broken": False},
    "demo": SCREEN,
    "explain": {"rule": None},
    "list": SEVERAL
    | JUDGING
    | {"json": False, "filter": "", "sort": None, "reverse": False, "column": []},
    "compare": SEVERAL | JUDGING | {"metric": [], "json": False, "markdown": False},
    "plot": SEVERAL
    | {"metric": [], "together": False, "x": "step", "y": None, "smooth": "auto", "log": False}
    | {"output": None, "ascii": False},
    "checkpoints": READING | JUDGING | {"pick": None},
    "report -o a": SEVERAL | JUDGING | {"metric": [], "output": "a"},
    "export": SEVERAL | {"format": "csv"},
    "run": {"control": False, "preflight": False, "words": []},
    "enable": {"python": "python", "status": False},
    "disable": {"python": "python"},
    "keep": READING | JUDGING | {"pick": None, "step": None, "to": None},
    "save": READING | JUDGING,
    "stop": READING | JUDGING | {"now": False},
    "completion zsh": {"shell": "zsh"},
}


@pytest.mark.parametrize("words", DEFAULTS)
def test_the_flags_of_a_command_and_their_defaults(words):
    assert vars(parse(words.split())) == DEFAULTS[words] | {"command": words.split()[0]}


@pytest.mark.parametrize(
    "words",
    [
        *("--vers", "stop --no", "stream --he", "report", "completion csh"),
        *("check --fail-on note", "check --until ever", "watch --theme blue", "watch --flag-if >"),
        *("plot --x size", "plot --smooth very", "plot --y", "plot --y 1"),
    ],
)
def test_a_shortened_flag_or_a_wrong_value_is_refused(words):
    with pytest.raises(SystemExit, match="2"):
        parse(words.split())


def test_a_y_range_may_begin_with_a_minus():
    arguments = parse(["plot", "out", "--y", "-1:2", "--log"])
    assert (arguments.paths, arguments.y, arguments.log) == (["out"], (-1, 2), True)
    assert parse(["run", "--", "train", "--y", "-1"]).words[-2:] == ["--y", "-1"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("run", "[--control | --preflight] -- COMMAND..."),
        ("enable", "TSMON_DISABLED=1"),
        ("keep", "the newest complete checkpoint."),
        ("save", "save_total_limit"),
        ("completion", 'eval "$(tsmon completion bash)"'),
        ("check", "--flag-if EXPR"),
        ("plot", "--y LOW:HIGH"),
    ],
)
def test_a_commands_help_has_what_its_flags_do_not_tell(tsmon, command, words):
    assert words in " ".join(tsmon("help", command).out.split())


def test_every_flag_is_explained():
    commands = build()[1]
    assert all(command.description for command in commands.values())
    flags = [flag for command in commands.values() for flag in command._actions]
    assert [flag.dest for flag in flags if not flag.help] == ["shell"]
