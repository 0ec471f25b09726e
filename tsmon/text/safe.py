"""Text from files stays text."""

import re
import unicodedata

# Controls, surrogates, line and paragraph separators, and the marks that reverse the direction of text.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_BIDI = set("\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")

# Anything but ASCII and what tsmon draws with: its symbols, boxes, blocks and braille.
_MAYBE_WIDE = re.compile("[^ -~·×…←-↓─-▟■-●★✖⠀-⣿]")

_ASCII = str.maketrans(
    dict(
        zip(
            "─│┊╭╮╰╯━┃┏┓┗┛✖▲●○◆■★·…↑↓←→▶█×▾▴▁▂▃▄▅▆▇",
            "-|:++++=#++++X!o.+#*-~^v<>>#xv^_.-=+*%",
            strict=True,
        )
    )
)


def safe(text: str) -> str:
    """Spell out every character that a terminal would act on instead of showing."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if char in _BIDI or unicodedata.category(char) in _UNSAFE_CATEGORIES
        else char
        for char in text
    )


def cells(text: str) -> int:
    """The width of safe text on a terminal."""
    if text.isascii() or not _MAYBE_WIDE.search(text):
        return len(text)
    from rich.cells import cell_len  # Deferred: `check --json` never needs it.

    return cell_len(text)


def to_ascii(text: str) -> str:
    """The nearest ASCII of the same width."""
    return text if text.isascii() else "".join(map(_ascii_char, text.translate(_ASCII)))


def _ascii_char(char: str) -> str:
    if char.isascii():
        return char
    dots = ord(char) - 0x2800
    if not 0 <= dots <= 0xFF:
        return "?" * cells(char)
    upper, lower = dots & 0x1B, dots & 0xE4
    return ":" if upper and lower else "'" if upper else "." if lower else " "
