"""Finds some fifty keywords in a text that is mostly bars, at about the cost of a few."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_BAR_BYTES = b"0123456789 %|#[]<:,./?its\r\n\x1bA" + bytes(range(128, 256))


class _Keyword(NamedTuple):
    text: bytes
    residue: bytes
    """What is left of it without the bytes that bars are made of."""
    rarest: bytes


def find_keywords(
    text: bytes, start: int, keywords: tuple[bytes, ...]
) -> Iterator[tuple[int, bytes]]:
    """Yield the position of each keyword from `start` on, with the keyword, in no order."""
    residue = text[start:].translate(None, _BAR_BYTES)
    for keyword in _prepared(keywords):
        # One byte is sought many times faster than several, and the residue is short.
        if keyword.residue and not (keyword.rarest in residue and keyword.residue in residue):
            continue
        position = start - 1
        while (position := text.find(keyword.text, position + 1)) >= 0:
            yield position, keyword.text


@cache
def _prepared(keywords: tuple[bytes, ...]) -> list[_Keyword]:
    """Return the keywords with what tells quickly whether a text can hold each."""
    found = []
    for keyword in keywords:
        residue = keyword.translate(None, _BAR_BYTES)
        capitals = bytes(byte for byte in residue if chr(byte).isupper())  # No entry has one.
        found.append(_Keyword(keyword, residue, (capitals or residue)[:1]))
    return found
