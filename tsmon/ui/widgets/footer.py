"""The last line of a page.

Textual's Footer shows every binding, so help and quit fall off a narrow screen. It also mounts a
widget for each hint, which takes as long as five moves of the cursor whenever the hints change.
"""

from collections.abc import Sequence
from functools import lru_cache

from tsmon.text.lines import Line, fit, join, line, width_of
from tsmon.ui import keys
from tsmon.ui.widgets.panel import indented

_ALWAYS = ("help", "quit")


@lru_cache(maxsize=1)  # It is asked for at every redraw, and seldom changes.
def footer_line(wanted: tuple[str, ...], remark: str, width: int) -> Line:
    """Return the hints of as many `wanted` actions as fit, and `remark` at the right.

    In place of an action there may be a key and some words, as in `Tab chart`.
    """
    if width_of(_hints([])) + len(remark) >= width:
        remark = ""
    room = width - len(remark)
    actions = list(wanted)
    while actions and width_of(_hints(actions)) >= room:
        actions.pop()
    return (*fit(_hints(actions), room), *line((remark, "accent")))


def _hints(actions: Sequence[str]) -> Line:
    return indented(hints_line([*actions, *_ALWAYS]))


def hints_line(actions: Sequence[str], key_style: str = "") -> Line:
    """Return the key and the words of each action, in one line."""
    parts = []
    for action in actions:
        hint = keys.BY_ACTION[action].hint if action in keys.BY_ACTION else action
        key, _, text = hint.partition(" ")
        parts.append(line((key, f"{key_style} bold"), (f" {text}", "dim")))
    return join(parts, line("  "))
