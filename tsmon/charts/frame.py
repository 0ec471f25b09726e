"""The border of a chart, which carries its title and x axis, and the cursor. Cheap enough for every key press."""

from tsmon.charts.chart import Chart
from tsmon.charts.cursor import nearest
from tsmon.charts.paint import Picture
from tsmon.charts.view import View
from tsmon.model.history import Series
from tsmon.text.lines import Line, Span, fit, head, join, line, squeeze, width_of
from tsmon.text.numbers import exact, number
from tsmon.text.safe import cells

_THIN, _HEAVY = tuple("╭╮╰╯─│"), tuple("┏┓┗┛━┃")


def frame(
    chart: Chart,
    picture: Picture,
    view: View,
    width: int,
    cursor: int | None = None,
    focused: bool = False,
) -> list[Line]:
    """`width` includes the border, which adds two to each side of the picture's size."""
    if width < 4:
        return [fit((), width)] * (len(picture.lines) + 2)
    top_left, top_right, bottom_left, bottom_right, dash, side = _HEAVY if focused else _THIN
    style = "accent" if focused else "faint"
    inner = width - 2
    column = None if cursor is None else picture.column_of(cursor)
    body = (
        picture.lines
        if column is None
        else [_with_cursor(row, picture.margin + column) for row in picture.lines]
    )
    title = _title(chart, cursor, inner - 2)
    modes = _modes(picture, view)
    modes = modes if width_of(title) + width_of(modes) + 3 < inner else ()
    top = (*fit((Span(" "), *title, Span(" ")), inner - width_of(modes), Span(dash, style)), *modes)
    label = None if column is None else (picture.margin + column, f" step {cursor} ")
    return [
        (Span(top_left, style), *top, Span(top_right, style)),
        *((Span(side, style), *row, Span(side, style)) for row in body),
        (
            Span(bottom_left, style),
            *_axis(picture, inner, Span(dash, style), label),
            Span(bottom_right, style),
        ),
    ]


def reading(series: Series, cursor: int | None) -> str:
    """The latest value; or the exact one at the cursor, with its step if that is another."""
    if cursor is None:
        return number(series.last)
    index = nearest(series, cursor)
    step, value = series.steps[index], float(series.values[index])
    return exact(value) if step == cursor else f"{number(value)} @{step}"


def _title(chart: Chart, cursor: int | None, room: int) -> Line:
    if chart.overlay or not chart.traces:
        return line((squeeze(chart.name, room), "bold"))
    values = [reading(trace.series, cursor) for trace in chart.traces]
    labels = [
        f"{trace.marker} {trace.label}" if index else trace.label
        for index, trace in enumerate(chart.traces)
    ]
    # Where room is short the longest names give way, since the values matter more.
    spare, most = (
        room + 2 - sum(len(value) + 3 for value in values),
        min(room, max(map(cells, labels))),
    )
    while most > 5 and sum(min(most, cells(label)) for label in labels) > spare:
        most -= 1
    parts = [
        line(
            ((squeeze if trace is chart.traces[0] else head)(label, most), f"{trace.style} bold"),
            " ",
            (value, "bold"),
        )
        for trace, label, value in zip(chart.traces, labels, values, strict=True)
    ]
    title = join(parts, line("  "))
    best = next(
        (trace.best for trace in chart.traces if trace.best and len(trace.series) > 1), None
    )
    if best and cursor is None and sum(trace.best is not None for trace in chart.traces) == 1:
        extra = line(("  ★ ", "good"), (f"{number(best.value)} @{best.step}", "dim"))
        title += extra if width_of(title) + width_of(extra) <= room else ()
    return title


def _modes(picture: Picture, view: View) -> Line:
    smoothing = "smooth" if view.smoothing == "auto" else f"smooth {view.smoothing}"
    modes = {smoothing: picture.smoothed, "log": view.log, "all values": not view.clip}
    words = " · ".join(word for word, applies in modes.items() if applies)
    return line((f" {words} ", "dim")) if words else ()


def _axis(picture: Picture, width: int, dash: Span, cursor: tuple[int, str] | None) -> Line:
    """Labels that would touch give way: the cursor's to none, the ticks to it, and the unit to the ticks."""
    unit = f" {picture.unit} "
    labels = [(*cursor, "bold")] if cursor else []
    labels += [(width, unit, "dim")] if picture.unit not in ("", "step") else []
    labels += [(picture.margin + column, text, "dim") for column, text in picture.ticks]
    placed: list[tuple[int, str, str]] = []
    for middle, text, style in labels:
        start = max(0, min(middle - len(text) // 2, width - len(text)))
        apart = all(
            start > other + len(taken) or start + len(text) < other for other, taken, _ in placed
        )
        placed += [(start, text, style)] if apart and len(text) <= width else []
    spans, position = [], 0
    for start, text, style in sorted(placed):
        spans += [Span(dash.text * (start - position), dash.style), Span(text, style)]
        position = start + len(text)
    return fit(tuple(spans), width, dash)


def _with_cursor(row: Line, column: int) -> Line:
    for index, (text, style) in enumerate(row):
        if column < len(text):
            cell = (
                Span("│", "accent")
                if text[column] == " "
                else Span(text[column], f"{style} selected")
            )
            return (
                *row[:index],
                Span(text[:column], style),
                cell,
                Span(text[column + 1 :], style),
                *row[index + 1 :],
            )
        column -= len(text)
    return row
