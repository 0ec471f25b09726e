"""Every point of some runs, at full precision, as CSV or JSON lines.

There can be millions, so each line is filled into a template. The `csv` and `json` modules write
only the cells that are no plain numbers.
"""

import csv
import io
import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice, repeat
from typing import TextIO

import numpy as np

from tsmon.model.history import Floats
from tsmon.model.run import Run
from tsmon.output.document import strict
from tsmon.text.safe import safe

_COLUMNS = ("run", "step", "metric", "value", "epoch", "time")
# Added only to an export that has such a step, so that all others keep their six columns.
_INFERRED = "step_inferred"
_FORMULA_STARTS = ("=", "+", "-", "@")
# An unbuffered stream would make a system call of each line.
_LINES_A_WRITE = 1000

_Cell = str | float | None
_ToText = Callable[[_Cell], str]


def write_csv(runs: Sequence[Run], stream: TextIO) -> None:
    columns = _columns(runs)
    template = ",".join("%s" for _ in columns) + "\n"
    stream.write(template % columns)
    for run in runs:
        rows = _rows(run, len(columns), cache(_csv_text), _as_no_formula)
        _write(template, rows, stream)


def write_jsonl(runs: Sequence[Run], stream: TextIO) -> None:
    columns = _columns(runs)
    template = "{" + ", ".join(f'"{column}": %s' for column in columns) + "}\n"
    for run in runs:
        _write(template, _rows(run, len(columns), cache(json.dumps)), stream)


def _columns(runs: Sequence[Run]) -> tuple[str, ...]:
    """Return the names of the columns, with `step_inferred` only if a step was."""
    has_guesses = any(run.curves.history.guessed.any() for run in runs)
    return (*_COLUMNS, _INFERRED) if has_guesses else _COLUMNS


def _csv_text(cell: _Cell) -> str:
    """Return a cell as it stands in a line of CSV."""
    line = io.StringIO()
    # A second cell, since an empty one is quoted if it stands alone.
    csv.writer(line, lineterminator="\n").writerow((cell, None))
    return line.getvalue().removesuffix(",\n")


def _as_no_formula(text: str) -> str:
    """Return text in a form that a spreadsheet will not take for a formula."""
    text = safe(text)
    if text.lstrip().startswith(_FORMULA_STARTS):
        return f"'{text}"
    return text


def _write(template: str, rows: Iterator[tuple[object, ...]], stream: TextIO) -> None:
    while lines := [template % row for row in islice(rows, _LINES_A_WRITE)]:
        stream.write("".join(lines))


def _rows(
    run: Run, column_count: int, to_text: _ToText, to_name: Callable[[str], str] = str
) -> Iterator[tuple[object, ...]]:
    """Yield the cells of each point of a run, ready for the template."""
    history = run.curves.history
    # All metrics of an entry share these, so each is made into text once.
    epochs = np.array(_texts(history.epochs, _known, to_text), dtype=object)
    times = np.array(_texts(history.times, _known, to_text), dtype=object)
    for metric in run.curves.names:
        series = history[metric]
        cells = [
            repeat(to_text(to_name(run.name))),
            series.steps.tolist(),
            repeat(to_text(to_name(metric))),
            _texts(series.values, strict, to_text),
            epochs[series.rows].tolist(),
            times[series.rows].tolist(),
            map(to_text, history.guessed[series.rows].tolist()),
        ]
        yield from zip(*cells[:column_count], strict=False)


def _texts(numbers: Floats, to_cell: Callable[[float], _Cell], to_text: _ToText) -> list[str]:
    """Return the text of each number. `to_cell` says what stands for NaN and the infinities."""
    return [
        repr(number) if math.isfinite(number) else to_text(to_cell(number))
        for number in numbers.tolist()
    ]


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
