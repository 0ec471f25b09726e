"""A line is a sequence of spans, each with a style that the screen or the console turns to colour.

Every width here is in terminal cells, of which a character takes none, one or two. rich measures,
cuts and wraps, and is imported only once a text needs it, which spares most commands its start-up.
"""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from tsmon.text.safe import cells, is_narrow, safe

# With no more room than this, the left part of a spread line would say nothing.
_USELESS_ROOM = 8
_NARROWEST_PARAGRAPH = 4


class Span(NamedTuple):
    text: str
    style: str = ""
    """Words from: bold, dim, faint, error, warning, note, good, accent, selected, series0 to 7."""


Line = tuple[Span, ...]
BLANK: Line = ()
_SPACE = Span(" ")


def line(*parts: str | tuple[str, str]) -> Line:
    """Build a line from texts and (text, style) pairs. This is where text is made safe."""
    spans = []
    for part in parts:
        if isinstance(part, str):
            spans.append(Span(safe(part)))
        else:
            text, style = part
            spans.append(Span(safe(text), style))
    return tuple(spans)


def plain(spans: Line) -> str:
    """Return a line's text without its styles."""
    return "".join([text for text, _ in spans])


def width_of(spans: Line) -> int:
    return cells(plain(spans))


def restyle(spans: Line, style: str) -> Line:
    """Return a line with a style added to each of its spans."""
    return tuple(Span(span.text, f"{span.style} {style}") for span in spans)


def join(parts: Iterable[Line], separator: Line) -> Line:
    """Return the parts as one line with a separator between them. Empty parts are left out."""
    spans: list[Span] = []
    for part in parts:
        if spans and part:
            spans += separator
        spans += part
    return tuple(spans)


def head(text: str, width: int) -> str:
    """Return as much of the start of a safe text as fits in `width` cells."""
    if width <= 0:
        return ""
    if is_narrow(text):
        return text[:width]
    if cells(text) <= width:
        return text
    from rich.cells import set_cell_size

    start = set_cell_size(text, width)
    if not text.startswith(start):  # rich put a space for half of a wide character.
        return start.removesuffix(" ")
    return start


def tail(text: str, width: int) -> str:
    """Return as much of the end of a safe text as fits in `width` cells."""
    surplus = cells(text) - width
    dropped = head(text, surplus)
    if cells(dropped) < surplus:  # The cut falls inside a wide character.
        dropped = head(text, surplus + 1)
    return text.removeprefix(dropped)


def squeeze(text: str, width: int) -> str:
    """Shorten a lone name by its middle. `names.shortened` is for names that stand together."""
    text = safe(text)
    if cells(text) <= width:
        return text
    if width <= 0:
        return ""
    end = tail(text, width // 2)
    start = head(text, width - 1 - cells(end))
    return f"{start}…{end}"


def fit(spans: Line, width: int, fill: Span = _SPACE) -> Line:
    """Cut or pad a line to exactly `width` cells."""
    spare = width - width_of(spans)
    if spare < 0:
        return _cut(spans, width)
    if spare == 0:
        return spans
    return (*spans, Span(fill.text * spare, fill.style))


def _cut(spans: Line, width: int) -> Line:
    """Return a line cut to `width` cells, with an ellipsis in the last."""
    if width <= 0:
        return BLANK
    kept = []
    room = width - 1  # The last cell is for the ellipsis.
    for span in spans:
        text = head(span.text, room)
        room -= cells(text)
        if text != span.text:
            kept.append(Span(f"{text}{' ' * room}…", span.style))
            break
        kept.append(span)
    return tuple(kept)


def spread(left: Line, right: Line, width: int) -> Line:
    """Return a line with one part at each edge.

    The left part is cut first. If little of it would remain, the right part is left out.
    """
    room = width - width_of(right)
    if room <= _USELESS_ROOM:
        return fit(left, width)
    return (*fit(left, room - 1), _SPACE, *right)


def wrap(
    text: str, width: int, style: str = "", lead: Line = BLANK, most: int | None = None
) -> list[Line]:
    """Break a paragraph into lines that hang below `lead`. Beyond `most` lines, it is cut."""
    indent = width_of(lead)
    room = max(_NARROWEST_PARAGRAPH, width - indent)
    rows = _rows(safe(text), room)
    if most and len(rows) > most:
        last_two = " ".join(rows[most - 1 : most + 1])
        rows[most - 1 :] = [head(last_two, room - 1) + "…"]
    lines = []
    for row in rows:
        lines.append((*lead, Span(row, style)))
        lead = (Span(" " * indent),)
    return lines


def flow(sentences: Iterable[Span], width: int, lead: Line) -> list[Line]:
    """Break sentences of different styles into the lines of one paragraph, as `wrap` does."""
    spans = [Span(f"{safe(text)} ", style) for text, style in sentences]
    whole, position = plain(tuple(spans)), 0
    styles = [span.style for span in spans for _ in span.text]
    lines = []
    for *indent, (text, _) in wrap(whole.rstrip(), width, lead=lead):
        start = whole.index(text, position)
        position = start + len(text)
        stretches = groupby(range(start, position), key=styles.__getitem__)
        parts = (Span("".join(whole[at] for at in places), style) for style, places in stretches)
        lines.append((*indent, *parts))
    return lines


def _rows(text: str, width: int) -> list[str]:
    """Return a text broken into rows of at most `width` cells."""
    if cells(text) <= width:
        rows = [text]
    else:
        from rich import get_console
        from rich.text import Text

        # A `Text` that is made from a string takes it as it is, with no markup.
        first, *others = Text(text).wrap(get_console(), width, overflow="fold")
        rows = [first.plain, *(row.plain.lstrip() for row in others)]
    return [row.rstrip() for row in rows if row.strip()]
