"""How much room a text takes. The reader's font is unknown, so this errs on the wide side."""

import textwrap

from tsmon.text.lines import squeeze

FONT_SIZE = 11
LINE_HEIGHT = 14

# The widths of characters in the widest of the usual fonts, as shares of the font's size.
_WIDTHS = {
    **dict.fromkeys(map(chr, range(128)), 0.64),
    **dict.fromkeys("ijlI.,:;|'/ ", 0.34),
    **dict.fromkeys("ftr!()[]-", 0.42),
    **dict.fromkeys("ABCDEFGHKNOPQRUVXZ&", 0.79),
    **dict.fromkeys("w#+<=>^~", 0.84),
    **dict.fromkeys("mMW@%", 1.0),
}
_WIDEST = 1.25
# A longer name would crowd the curves out of their picture.
_LONGEST_TEXT = 200


def text_width(text: str) -> float:
    """Return the most room that a line of text needs."""
    return FONT_SIZE * sum(_WIDTHS.get(char, _WIDEST) for char in text)


def wrapped(text: str, room: float) -> list[str]:
    """Return a text, made safe, in as many lines as it needs to fit some room."""
    text = squeeze(text, _LONGEST_TEXT)
    for length in range(len(text), 1, -1):
        lines = textwrap.wrap(text, length)
        if all(text_width(line) <= room for line in lines):
            return lines
    return list(text)
