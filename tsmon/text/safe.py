"""Makes text from files safe to print, and measures it in terminal cells."""

import re
import unicodedata
from functools import cache

# Controls, surrogates, and line and paragraph separators.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
# The marks that reverse the direction of text.
_BIDI = set("\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")

# Anything but ASCII and what tsmon draws with: its symbols, boxes, blocks and braille.
_MAYBE_WIDE = re.compile("[^ -~·×…←-↓↻≈─-▟■-●★✓✖⠀-⣿]")

_SYMBOLS = "─│┊╭╮╰╯━┃┏┓┗┛✖▲●○◆■★·…↑↓←→▶█×▾▴▁▂▃▄▅▆▇□◇↻░✓≈"
_STAND_INS = "-|:++++=#++++X!o.+#*-~^v<>>#xv^_.-=+*%@&R:v~"
# A stretch of characters with no stand-in. It is measured whole and with the character before it,
# since the parts of an emoji change each other's width.
_FOREIGN = re.compile(f"(?P<before>[ -~{_SYMBOLS}]?)[^\0-\x7f{_SYMBOLS}⠀-⣿]+")


def safe(text: str) -> str:
    """Return the text with every character spelt out that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(map(_format_escape, text))


def _format_escape(char: str) -> str:
    """Return a character as it is, or as an escape if it could steer a terminal."""
    if char in _BIDI or unicodedata.category(char) in _UNSAFE_CATEGORIES:
        return ascii(char).strip("'")
    return char


def is_narrow(text: str) -> bool:
    """Return whether each character of a safe text is known to take exactly one cell."""
    return text.isascii() or not _MAYBE_WIDE.search(text)


def cells(text: str) -> int:
    """Return the width of a safe text on a terminal."""
    if is_narrow(text):
        return len(text)
    from rich.cells import cell_len  # Deferred: `check --json` never needs it.

    return cell_len(text)


def to_ascii(text: str) -> str:
    """Return the nearest ASCII text of the same width."""
    if text.isascii():
        return text
    return _FOREIGN.sub(_question_marks, text).translate(_placeholders())


def _question_marks(found: re.Match[str]) -> str:
    return found["before"].ljust(cells(found[0]), "?")


@cache
def _placeholders() -> dict[int, str]:
    """Return the ASCII character that stands in for each symbol that tsmon draws with."""
    symbols = {ord(symbol): char for symbol, char in zip(_SYMBOLS, _STAND_INS, strict=True)}
    braille = {ord("\u2800") + dots: _braille_in_ascii(dots) for dots in range(256)}
    return symbols | braille


def _braille_in_ascii(dots: int) -> str:
    """Return the ASCII mark for a braille cell, by which of its halves have dots."""
    upper, lower = dots & 0b00011011, dots & 0b11100100
    if upper and lower:
        return ":"
    if upper:
        return "'"
    return "." if lower else " "
