"""A console log as a person would have seen it."""

import re
from functools import lru_cache

from tsmon.recorder.secrets import mask_secrets

END_BYTES = 96 * 1024
"""How much of a log's end is kept for showing."""
_LAST_LINES = 500
_LONGEST_LINE = 2000
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,500}(?:\x07|\x1b\\))")
_KEPT_END = 200
_LINE_END = re.compile(r"[\r\n]+")
# A bar ends in no newline, so other text is glued to its `it/s]`.
_BAR_END = re.compile(r"\](?:(?<=/s\])|(?<=/it\]))(?: *+\[A(?![a-z]{2} ))*+ *")


def visible_lines(text: bytes) -> list[str]:
    """The lines that a terminal would have left: no escapes, and only the last drawing of a bar."""
    lines: list[str] = []
    after_bar = False
    shown = _BAR_END.sub("]\n", _ESCAPE.sub("", text.decode(errors="replace")))
    for piece in _LINE_END.split(shown):
        line = piece.rstrip().expandtabs()
        if not line:
            continue
        is_bar = "%|" in line
        if after_bar and (is_bar or line.startswith("{'")):
            lines.pop()
        lines.append(_shortened(line))
        after_bar = is_bar
    return lines


def _shortened(line: str) -> str:
    """With its secrets masked. A launcher says how a command failed after the whole command."""
    if len(line) <= _LONGEST_LINE:
        return mask_secrets(line)
    start, end = mask_secrets(line[:_LONGEST_LINE]), mask_secrets(line[-_LONGEST_LINE:])
    return f"{start[: _LONGEST_LINE - _KEPT_END]}…{end[-_KEPT_END:]}"


@lru_cache(maxsize=2)
def last_lines(end: bytes) -> tuple[str, ...]:
    """The visible lines in the last `END_BYTES` of a log."""
    lines = visible_lines(end)
    if len(end) == END_BYTES:  # The first may be cut.
        lines = lines[1:]
    return tuple(lines[-_LAST_LINES:])
