"""A console log as a person would have seen it."""

import re
from functools import lru_cache

from tsmon.formats.arguments import mask_secrets

END_BYTES = 96 * 1024
"""How much of a log's end is kept for showing."""
_LAST_LINES = 500
_LONGEST_LINE = 2000
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,500}(?:\x07|\x1b\\))")
# A line ends at a line end, or where other text is glued to the `it/s]` of a bar.
_LINE_BREAK = re.compile(r"[\r\n]+|(?<=[ts/]\])(?=[^\s\x1b\[])")


def visible_lines(text: bytes) -> list[str]:
    """The lines that a terminal would have left: no escapes, and only the last drawing of a bar."""
    lines: list[str] = []
    after_bar = False
    for piece in _LINE_BREAK.split(text.decode(errors="replace")):
        line = _ESCAPE.sub("", piece).rstrip().expandtabs()
        if not line:
            continue
        is_bar = "%|" in line
        if after_bar and (is_bar or line.startswith("{'")):
            lines.pop()
        lines.append(mask_secrets(line[:_LONGEST_LINE]))
        after_bar = is_bar
    return lines


@lru_cache(maxsize=2)
def last_lines(end: bytes) -> tuple[str, ...]:
    """The visible lines in the last `END_BYTES` of a log."""
    lines = visible_lines(end)
    if len(end) == END_BYTES:  # The first may be cut.
        lines = lines[1:]
    return tuple(lines[-_LAST_LINES:])
