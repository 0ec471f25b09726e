"""A chart's border, which carries its title and x axis, and the cursor.

This is cheap enough to do on every key press, while the picture inside stays the same.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tsmon.charts.axes import format_x
from tsmon.charts.chart import Chart, Trace
from tsmon.charts.cursor import nearest
from tsmon.charts.paint import Picture
from tsmon.charts.view import View
from tsmon.model.history import Series
from tsmon.text.lines import BLANK, Line, Span, fit, join, line, squeeze, width_of
from tsmon.text.names import shortened
from tsmon.text.numbers import exact, number
from tsmon.text.safe import cells, safe

_NARROWEST = 4
_SHORTEST_NAME = 5
_LONGEST_IN_A_LEGEND = 16
_AROUND_A_NAME = len(" ≈0.1234  ")
_MOST_LEGEND_ROWS = 2
_SPACE = Span(" ")
_BETWEEN_READINGS = line("  ")


class _Border(NamedTuple):
    top_left: Span
    top_right: Span
    bottom_left: Span
    bottom_right: Span
    dash: Span
    side: Span


_THIN = _Border(*(Span(char, "faint") for char in "╭╮╰╯─│"))
_HEAVY = _Border(*(Span(char, "accent") for char in "┏┓┗┛━┃"))


class _AxisLabel(NamedTuple):
    """A label on the bottom border. Its text is ASCII, so characters and cells are the same."""

    start: int
    end: int
    span: Span

    def touches(self, other: "_AxisLabel") -> bool:
        return self.start <= other.end and other.start <= self.end


def frame(
    chart: Chart,
    picture: Picture,
    view: View,
    width: int,
    cursor: int | None = None,
    *,
    focused: bool = False,
) -> list[Line]:
    """Return a picture's lines inside a border, with the title, the x axis and the cursor.

    `width` includes the border, which adds two to the picture's width and to its height. A legend
    adds `legend_height` more rows.
    """
    if width < _NARROWEST:
        return [fit(BLANK, width)] * (len(picture.lines) + 2)
    border = _HEAVY if focused else _THIN
    inner = width - 2
    titled, *legend = _legend_rows(chart, inner)
    top, notes_below = _top(chart._replace(traces=titled), cursor, picture, inner, border.dash)
    body = picture.lines
    labels = _axis_labels(picture, notes_below, inner)
    column = None if cursor is None else picture.column_of(cursor)
    if cursor is not None and column is not None:
        body = [_with_cursor(row, picture.margin + column) for row in body]
        step = Span(f" {_cursor_label(chart, view, cursor)} ", "bold")
        labels.insert(0, _centred(step, picture.margin + column, inner))
    body = [*(fit((_SPACE, *_readings(row, cursor, inner - 2)), inner) for row in legend), *body]
    return [
        (border.top_left, *top, border.top_right),
        *((border.side, *row, border.side) for row in body),
        (border.bottom_left, *_bottom(labels, inner, border.dash), border.bottom_right),
    ]


def legend_height(chart: Chart, width: int) -> int:
    """Return how many rows are needed to name the traces for which the title has no room."""
    return len(_legend_rows(chart, width - 2)) - 1


def _legend_rows(chart: Chart, width: int) -> list[tuple[Trace, ...]]:
    """Return the traces that the title names, and then those of each row of the legend.

    The widths of their values are not measured, or the rows would change with each value.
    """
    if chart.overlay or len(chart.traces) <= 2:
        return [chart.traces]
    rows: list[tuple[Trace, ...]] = [()]
    room = width
    for trace in chart.traces:
        needed = min(cells(safe(trace.label)), _LONGEST_IN_A_LEGEND) + _AROUND_A_NAME
        if rows[-1] and needed > room and len(rows) <= _MOST_LEGEND_ROWS:
            rows.append(())
            room = width
        rows[-1] += (trace,)
        room -= needed
    return rows


def _cursor_label(chart: Chart, view: View, cursor: int) -> str:
    """Return the cursor's step, or its place on the axis where each run is at a step of its own."""
    if chart.traces and (x_per_step := chart.traces[0].x_per_step):
        return f"{view.axis} {format_x(view.axis, cursor * x_per_step)}"
    return f"step {cursor}"


def reading(series: Series, cursor: int) -> str:
    """Return the exact value at the cursor, or else the nearest one with its step."""
    index = nearest(series, cursor)
    step, value = series.steps[index], float(series.values[index])
    if step == cursor:
        return exact(value)
    return f"{number(value)} @{step}"


def _top(
    chart: Chart, cursor: int | None, picture: Picture, width: int, dash: Span
) -> tuple[Line, str]:
    """Return the top border, and the picture's notes if they must go on the bottom one instead.

    The notes take the place of the best value before they move.
    """
    notes = f" {', '.join(picture.notes)} " if picture.notes else ""
    title = (_SPACE, *_title(chart, cursor, width - 2))
    best = _best(chart) if cursor is None else BLANK
    for text in ((*title, *best, _SPACE), (*title, _SPACE)):
        if width_of(text) + len(notes) + bool(notes) <= width:
            return (*fit(text, width - len(notes), dash), Span(notes, "dim")), ""
    return fit((*title, _SPACE), width, dash), notes


def _title(chart: Chart, cursor: int | None, room: int) -> Line:
    """Return a chart's title: its traces with their values."""
    if chart.overlay or not chart.traces:
        return line((squeeze(chart.name, room), "bold"))
    return _readings(chart.traces, cursor, room)


def _readings(traces: Sequence[Trace], cursor: int | None, room: int) -> Line:
    """Return the name and the value of each trace, in one line."""
    values = [_value(trace, cursor) for trace in traces]
    names = _names_beside(values, traces, room)
    readings = [
        line((name, f"{trace.style} bold"), " ", (value, "bold"))
        for trace, name, value in zip(traces, names, values, strict=True)
    ]
    return join(readings, _BETWEEN_READINGS)


def _value(trace: Trace, cursor: int | None) -> str:
    """Return a trace's value for the title. `≈` marks a level, which is not the last one logged."""
    if cursor is not None:
        return reading(trace.series, cursor)
    is_percentage = trace.is_share and 0 <= trace.headline <= 1
    if is_percentage:
        return f"{trace.headline:.0%}"
    return number(trace.headline) if trace.current is None else f"≈{number(trace.current)}"


def _names_beside(values: Sequence[str], traces: Sequence[Trace], room: int) -> list[str]:
    """Return the traces' names, the longest cut short where the values need the room."""
    names = tuple(map(_name, traces))
    widths = [cells(name) for name in names]
    nameless = join([line(" ", value) for value in values], _BETWEEN_READINGS)
    spare = room - width_of(nameless)
    longest = min(room, max(widths))
    while longest > _SHORTEST_NAME and sum(min(longest, width) for width in widths) > spare:
        longest -= 1
    short = shortened(names, longest)
    return [_last_part(name, longest) or short[name] for name in names]


def _name(trace: Trace) -> str:
    """Return a trace's label, after its marker unless that is the label's first letter."""
    if trace.label.startswith(trace.marker):
        return safe(trace.label)
    # Without brackets, a letter would read as a part of the name.
    marker = f"[{trace.marker}]" if trace.marker.isalpha() else trace.marker
    return safe(f"{marker} {trace.label}")


def _last_part(name: str, width: int) -> str:
    """Return `…/margins` for `rewards/margins` if only that fits, and else nothing."""
    group, _, last = name.partition("/")
    is_apt = last and "/" not in last and " " not in group
    return f"…/{last}" if is_apt and cells(f"…/{last}") <= width < cells(name) else ""


def _best(chart: Chart) -> Line:
    """Return the best evaluation for the title, if just one trace has a best among several."""
    evaluated = [trace for trace in chart.traces if trace.best]
    best = evaluated[0].best if len(evaluated) == 1 else None
    if best is None or len(evaluated[0].series) < 2:
        return BLANK
    if best.step == evaluated[0].series.steps[-1] and evaluated[0] is chart.traces[-1]:
        return line((" ★", evaluated[0].style))
    return line(("  ★ ", evaluated[0].style), (f"{number(best.value)} @{best.step}", "dim"))


def _axis_labels(picture: Picture, notes: str, width: int) -> list[_AxisLabel]:
    """Return the labels of the bottom border, the most needed first: notes, the unit, the ticks."""
    labels = [_centred(Span(notes[:width], "dim"), 0, width)] if notes else []
    if picture.unit not in ("", "step"):
        labels.append(_centred(Span(f" {picture.unit} ", "dim"), width, width))
    for column, text in picture.ticks:
        labels.append(_centred(Span(text, "dim"), picture.margin + column, width))
    return labels


def _centred(span: Span, column: int, width: int) -> _AxisLabel:
    """Return a label as nearly centred on a column as the ends of the axis allow."""
    length = len(span.text)
    start = max(0, min(column - length // 2, width - length))
    return _AxisLabel(start, start + length, span)


def _bottom(labels: Sequence[_AxisLabel], width: int, dash: Span) -> Line:
    """Return the bottom border with its labels, without any that would touch an earlier one."""
    placed: list[_AxisLabel] = []
    for label in labels:
        if label.end <= width and not any(map(label.touches, placed)):
            placed.append(label)
    spans, position = [], 0
    for label in sorted(placed):
        spans += [Span(dash.text * (label.start - position), dash.style), label.span]
        position = label.end
    return fit(tuple(spans), width, dash)


def _with_cursor(row: Line, column: int) -> Line:
    """Return a painted row, which has one character in each cell, with the cursor in it."""
    for index, (text, style) in enumerate(row):
        if column >= len(text):
            column -= len(text)
            continue
        char = text[column]
        cell = Span("│", "accent") if char == " " else Span(char, f"{style} selected")
        before, after = Span(text[:column], style), Span(text[column + 1 :], style)
        return (*row[:index], before, cell, after, *row[index + 1 :])
    return row
