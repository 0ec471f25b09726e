"""The commands of a batch script, as far as reading it can tell. It is never run."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

UNKNOWN = "\0"
"""Stands in a word for what only running the script would tell. No real word can hold it."""

# `$name`, `${name}` or `${name:-default}`; else any other expansion.
_EXPANSION = re.compile(r"\$(?:(\d|[A-Za-z_]\w*)|\{(\w+)(?::?-([^{}$]*))?\}|\{[^{}]*\}|.)")
_SUBSTITUTION = re.compile(r"\$\(\([^()]*\)\)|\$\([^()]*\)|`[^`]*`")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_ENDS_OF_COMMANDS = {";", ";;", "&", "&&", "||", "(", ")"}
_REDIRECTIONS = {">", ">>", "&>", "&>>"}
_OPENINGS = {"if", "for", "while", "until", "case"}
_CLOSINGS = {"fi", "done", "esac"}
_FILLERS = {"do", "then", "else", "export", "local", "readonly", "{"}
# Each assignment can double the length of a value.
_LONGEST_WORD = 8192


class ShellCommand(NamedTuple):
    """One command of a script, with its variables expanded."""

    words: tuple[str, ...]
    folder: Path | None
    """Where it runs, if that is known."""
    logs: tuple[str, ...]
    """The files that it sends its console to."""


def commands(script: str, folder: Path, variables: Mapping[str, str]) -> list[ShellCommand]:
    """Return the commands of a script that starts in `folder`, in their order.

    `variables` are those known at the start, with `1` for the script's first argument.
    """
    shell = _Shell(folder, dict(variables))
    joined = script.replace("\r\n", "\n").replace("\\\n", " ")
    found = (shell.take(words) for line in joined.splitlines() for words in _split(line))
    return [command for command in found if command]


def _split(line: str) -> Iterator[list[str]]:
    """Yield the words of each command on a line. A pipeline counts as one command."""
    lexer = shlex.shlex(_SUBSTITUTION.sub(UNKNOWN, line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    try:
        for word in lexer:
            if word in _ENDS_OF_COMMANDS:
                yield words
                words = []
            else:
                words.append(word)
    except ValueError:  # A quote goes on in the next line.
        words.append(UNKNOWN)
    yield words


class _Shell:
    """Follows the variables and the working folder from one command of a script to the next."""

    def __init__(self, folder: Path, variables: dict[str, str]) -> None:
        self._folder: Path | None = folder
        self._variables = variables
        self._depth = 0
        """How many conditions and loops are open. In those, an assignment's effect is unknown."""

    def take(self, words: Sequence[str]) -> ShellCommand | None:
        """Take the next command's words, and return it unless it only changes the shell itself."""
        words = self._after_assignments(words)
        if not words:
            return None
        if words[0] in _OPENINGS:
            self._depth += 1
        if words[0] in _CLOSINGS:
            self._depth = max(0, self._depth - 1)
        if words[0] in ("for", "read"):
            self._variables |= dict.fromkeys(words[1:], UNKNOWN)
            return None
        expanded = [part for word in words for part in self._expanded_words(word)]
        if words[0] == "cd":
            self._change_folder(expanded[-1])
            return None
        return ShellCommand(tuple(expanded), self._folder, _logs(expanded))

    def _after_assignments(self, words: Sequence[str]) -> Sequence[str]:
        """Carry out the assignments that a command begins with, and return the other words."""
        for index, word in enumerate(words):
            if assignment := _ASSIGNMENT.fullmatch(word):
                name, value = assignment.groups()
                self._variables[name] = UNKNOWN if self._depth else self._expanded(value)
            elif word not in _FILLERS:
                return words[index:]
        return ()

    def _change_folder(self, name: str) -> None:
        if UNKNOWN in name:
            self._folder = None
        elif self._folder or name.startswith("/"):
            self._folder = Path(self._folder or "/", name)

    def _expanded_words(self, word: str) -> list[str]:
        """Expand a word into one or more: a variable or `bash -c` can hold a whole command."""
        expanded = self._expanded(word)
        may_be_several = _EXPANSION.fullmatch(word) or ".py " in expanded
        return expanded.split() if may_be_several else [expanded]

    def _expanded(self, word: str) -> str:
        if word.startswith("~/"):
            word = f"$HOME{word[1:]}"
        expanded = _EXPANSION.sub(self._value, word[:_LONGEST_WORD])
        return expanded if len(expanded) < _LONGEST_WORD else UNKNOWN

    def _value(self, found: re.Match[str]) -> str:
        """Return what one `$` expansion stands for, or UNKNOWN."""
        plain, braced, default = found.groups()
        name = plain or braced or ""
        # Any other name may have come with `sbatch --export`.
        otherwise = default if default and name.isdigit() else UNKNOWN
        return self._variables.get(name, otherwise)


def _logs(words: Sequence[str]) -> tuple[str, ...]:
    """Return the files that a command redirects its output to, or gives to `tee`."""
    plain = (word for word in words if word != "-a")
    named = (name for word, name in pairwise(plain) if word in _REDIRECTIONS or word == "tee")
    return tuple(name for name in named if UNKNOWN not in name and not name.startswith("/dev/"))
