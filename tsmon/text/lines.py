"""A line is a sequence of spans, each with a style that the screen or the console turns into colours."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tsmon.text.safe import cells, safe


class Span(NamedTuple):
    text: str
    style: str = ""
    """Words from: bold, dim, faint, error, warning, note, good, accent, selected, series0 to series7."""


Line = tuple[Span, ...]
BLANK: Line = ()


def line(*parts: str | tuple[str, str]) -> Line:
    """Build a line from texts and (text, style) pairs. This is where text is made safe."""
    return tuple(
        Span(safe(part)) if isinstance(part, str) else Span(safe(part[0]), part[1])
        for part in parts
    )


def plain(spans: Line) -> str:
    return "".join([text for text, _ in spans])


def width_of(spans: Line) -> int:
    return cells(plain(spans))


def restyle(spans: Line, style: str) -> Line:
    return tuple(Span(span.text, f"{span.style} {style}") for span in spans)


def join(parts: Iterable[Line], separator: Line) -> Line:
    return tuple(span for part in parts if part for span in (*separator, *part))[len(separator) :]


def head(text: str, width: int) -> str:
    """The start of a text, in at most `width` cells."""
    text = text[: max(0, width)] if text.isascii() else text[: max(0, width) * 4]
    if cells(text) == len(text):
        return text[:width]
    while cells(text) > width:
        text = text[:-1]
    return text


def squeeze(text: str, width: int) -> str:
    """Shorten a name by its middle: runs of a sweep differ at both ends."""
    text = safe(text)
    if cells(text) <= width:
        return text
    end = head(text[::-1], width // 2)[::-1]
    return f"{head(text, width - 1 - cells(end))}…{end}" if width > 0 else ""


def fit(spans: Line, width: int, fill: Span | None = None) -> Line:
    """Cut or pad a line to exactly `width` cells."""
    fill = fill or Span(" ")
    room = width - width_of(spans)
    if room >= 0:
        return (*spans, Span(fill.text * room, fill.style)) if room else spans
    kept = []
    room = width - 1
    for span in spans if width > 0 else ():
        text = head(span.text, room)
        room -= cells(text)
        if text != span.text:
            kept.append(Span(f"{text}{' ' * room}…", span.style))
            break
        kept.append(span)
    return tuple(kept)


def spread(left: Line, right: Line, width: int) -> Line:
    """One part at each edge. The left one gives way."""
    room = width - width_of(right)
    return (*fit(left, room - 1), Span(" "), *right) if room > 8 else fit(left, width)


def wrap(
    text: str, width: int, style: str = "", lead: Line = BLANK, most: int | None = None
) -> list[Line]:
    """Break a paragraph into lines that hang below `lead`."""
    indent = width_of(lead)
    text = safe(text)
    room = max(4, width - indent)
    rows = textwrap.wrap(text, room, break_on_hyphens=False)
    if any(
        cells(row) > room for row in rows
    ):  # textwrap counts characters, and some are two cells wide.
        rows = textwrap.wrap(text, room // 2, break_on_hyphens=False)
    if most and len(rows) > most:
        rows[most - 1 :] = [head(" ".join(rows[most - 1 : most + 1]), room - 1) + "…"]
    return [
        (*((Span(" " * indent),) if index else lead), Span(row, style))
        for index, row in enumerate(rows)
    ]


def beside(blocks: Sequence[Sequence[Line]]) -> list[Line]:
    """Put blocks of equal height side by side."""
    return [tuple(span for part in row for span in part) for row in zip(*blocks, strict=True)]
