"""Finds some fifty marks in a text that is mostly bars, at little more than the cost of a few."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_BAR_BYTES = b"0123456789 %|#[]<:,./?its\r\n\x1bA" + bytes(range(128, 256))


class _Mark(NamedTuple):
    text: bytes
    residue: bytes
    """What is left of it without the bytes that bars are made of."""
    rarest: bytes


def find_marks(text: bytes, start: int, marks: tuple[bytes, ...]) -> Iterator[tuple[int, bytes]]:
    """Each with its position, in no order."""
    residue = text[start:].translate(None, _BAR_BYTES)
    for mark in _prepared(marks):
        # One byte is sought many times faster than several, and the residue is short.
        if mark.residue and not (mark.rarest in residue and mark.residue in residue):
            continue
        position = start - 1
        while (position := text.find(mark.text, position + 1)) >= 0:
            yield position, mark.text


@cache
def _prepared(marks: tuple[bytes, ...]) -> list[_Mark]:
    found = []
    for mark in marks:
        residue = mark.translate(None, _BAR_BYTES)
        capitals = bytes(byte for byte in residue if chr(byte).isupper())  # No entry has one.
        found.append(_Mark(mark, residue, (capitals or residue)[:1]))
    return found
