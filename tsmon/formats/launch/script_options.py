"""What a script's argparse options make of a command line.

The script is never run. Its `add_argument` calls are repeated on a parser of tsmon's own, so that
short flags, abbreviations and positional arguments mean what they mean to the script.
"""

import argparse
import ast
from collections.abc import Container, Sequence
from typing import Any, NamedTuple, NoReturn

# argparse takes quadratic time, and no real command has so many words.
_MOST_WORDS = 1000
# These decide which words an option takes, and under which name it keeps them.
_SHAPING_KEYWORDS = ("action", "nargs", "const", "dest")
# These actions print and exit.
_EXITING_ACTIONS = ("help", "version")


class Options(NamedTuple):
    """The values of a script's options, by the name under which argparse keeps each."""

    given: dict[str, object]
    """Those that the command line gives."""
    defaults: dict[str, object]
    """The defaults that neither a word of the command nor the script itself could replace."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def parse_options(nodes: Sequence[ast.AST], words: Sequence[str]) -> Options:
    """Parse the words of a command as the script with these nodes would."""
    parser = _Parser(add_help=False, conflict_handler="resolve")
    defaults = _declare_all(parser, nodes)
    if not defaults or len(words) > _MOST_WORDS:
        return Options({}, {})
    try:
        parsed, unknown_words = parser.parse_known_args(words)
    except (ValueError, TypeError):
        return Options({}, {})
    given = {name: value for name, value in vars(parsed).items() if value is not None}
    changed = _changed_options(nodes)
    names_a_file_of_words = any(word.startswith("@") for word in words)
    if unknown_words or names_a_file_of_words or None in changed:
        defaults = {}
    return Options(_without(given, changed), _without(defaults, {*changed, *given}))


def _without(values: dict[str, object], names: Container[str | None]) -> dict[str, object]:
    return {name: value for name, value in values.items() if name not in names}


def called_name(call: ast.Call) -> str:
    """Return the last name of what is called: `f` for `a.b.f()`."""
    match call.func:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def _declare_all(parser: _Parser, nodes: Sequence[ast.AST]) -> dict[str, object]:
    """Repeat all `add_argument` calls, and return each option's default, or None if unsure."""
    defaults: dict[str, object] = {}
    for call in nodes:
        if not isinstance(call, ast.Call) or called_name(call) != "add_argument":
            continue
        if name := _declare(parser, call):
            default = _literal_keywords(call).get("default")
            # Two subcommands can each have a default of their own.
            defaults[name] = default if defaults.get(name, default) == default else None
    return defaults


def _declare(parser: _Parser, call: ast.Call) -> str | None:
    """Repeat one `add_argument` call. Return the option's name, or None if it cannot be read."""
    flags: list[Any] = [node.value for node in call.args if isinstance(node, ast.Constant)]
    keywords = _literal_keywords(call)
    shape = {name: keywords[name] for name in _SHAPING_KEYWORDS if name in keywords}
    if not flags or shape.get("action") in _EXITING_ACTIONS:
        return None
    if "action" not in shape and any(keyword.arg == "action" for keyword in call.keywords):
        shape["nargs"] = "?"  # The action is a class, such as `BooleanOptionalAction`.
    try:
        return parser.add_argument(*flags, **shape).dest
    except (ValueError, TypeError, LookupError):
        return None


def _literal_keywords(call: ast.Call) -> dict[str | None, Any]:
    return {
        keyword.arg: keyword.value.value
        for keyword in call.keywords
        if isinstance(keyword.value, ast.Constant)
    }


def _changed_options(nodes: Sequence[ast.AST]) -> set[str | None]:
    """Return the options that a script sets itself. None is among them if it may set any."""
    changed: set[str | None] = set()
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id=owner), ctx=ast.Store()) if owner != "self":
                changed.add(node.attr)
            case ast.Call(func=ast.Attribute(attr="set_defaults")):
                changed.update(keyword.arg for keyword in node.keywords)
    return changed
