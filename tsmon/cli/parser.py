"""Turns a command line, with its short forms, into the arguments of one command."""

import os
from argparse import Namespace
from collections.abc import Collection, Sequence

from tsmon.cli import exits
from tsmon.cli.commands import HIDDEN_COMMAND, build
from tsmon.text.choices import suggestion


def parse(words: Sequence[str]) -> Namespace:
    """Return the arguments of a command line, or exit with the help or with what is wrong.

    Each command is run by the module of its name in this package.
    """
    parser, commands = build()
    known_names = {*commands, HIDDEN_COMMAND}
    words = _spelled_out(words, known_names)
    if words and not words[0].startswith("-") and words[0] not in known_names:
        hint = suggestion(words[0], ["help", *commands])
        parser.error(f"'{words[0]}' is neither a command nor an existing path{hint}")
    arguments = parser.parse_args(words)
    if arguments.command is None:
        parser.exit(exits.UNUSABLE, parser.format_help())
    return arguments


def _spelled_out(words: Sequence[str], commands: Collection[str]) -> list[str]:
    """Return a command line with `help` as `--help`, and with `watch` before a leading PATH."""
    first = words[0] if words else ""
    if first == "help":
        return [*(word for word in words[1:2] if word != "help"), "--help"]
    if first == "plot" and "--y" in words[:-1]:  # Or argparse would take -1:1 for a flag.
        place = words.index("--y")
        return [*words[:place], f"--y={words[place + 1]}", *words[place + 2 :]]
    if first in commands or first.startswith("-"):
        return list(words)
    is_path = "/" in first or ":" in first or os.path.lexists(first)
    return ["watch", *words] if is_path else list(words)
