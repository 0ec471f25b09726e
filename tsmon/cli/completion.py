"""`tsmon completion`. The script is static, so pressing Tab does not start tsmon."""

from argparse import ArgumentParser, Namespace

import shtab

from tsmon.cli import exits
from tsmon.cli.commands import build
from tsmon.health.rules import RULES

_TAKE_A_PATH = {"PATH", "RUN", "FILE", "DIR", "GLOB", "PYTHON", "COMMAND"}


def run(arguments: Namespace) -> int:
    """Run `tsmon completion`: print the script that completes commands in a shell."""
    # The real parser hides its commands from argparse's help, and so from shtab too.
    root = ArgumentParser(prog="tsmon")
    root.add_argument("--version", action="version")
    subparsers = root.add_subparsers()
    _, commands = build()
    for name, command in commands.items():
        _describe_values(command)
        subparsers.add_parser(name, parents=[command], add_help=False, help=command.description)
    print(shtab.complete(root, arguments.shell))
    if arguments.shell == "bash":
        print("compopt -o default tsmon")  # So that `tsmon ./out` is completed as a path.
    return exits.OK


def _describe_values(command: ArgumentParser) -> None:
    """Tell shtab which of a command's arguments take a path, and which take a rule."""
    for action in command._actions:
        if action.metavar in _TAKE_A_PATH:
            vars(action)["complete"] = shtab.FILE
        elif action.metavar == "RULE":
            action.choices = list(RULES)
