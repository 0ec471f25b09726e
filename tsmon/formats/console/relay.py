"""Mends the bars that `srun` has cut.

It passes each stream on at a line's end, or else when it has 1 KiB. A bar ends no line, so bars
arrive late and in pieces, and the entries of the other stream land in the middle of one.
"""

import re

_INSIDE_A_LINE = re.compile(rb"\{'(?<![\r\n]\{')")
_ENTRIES = re.compile(rb"(?:\{'[^\r\n]*\}\n)+")
# The start of a bar, with the wipe before it: the entries that follow are not of that wipe.
_CUT_BAR = re.compile(rb"(?:\r +\r)?\r(?: {1,2}| {0,2}\d{1,3}(?:%(?:\|[^\r\n\]{]*)?)?)\Z")
_LONGEST_BAR = 400


def with_bars_rejoined(text: bytes) -> bytes:
    """Return the text with the start of each cut bar moved behind the entries that cut it."""
    parts, done = [], 0
    for opening in _INSIDE_A_LINE.finditer(text):
        at = opening.start()
        cut = _CUT_BAR.search(text, max(done, at - _LONGEST_BAR), at)
        entries = _ENTRIES.match(text, at) if cut else None
        if cut and entries:
            parts += [text[done : cut.start()], entries[0], cut[0]]
            done = entries.end()
    return b"".join([*parts, text[done:]])
