"""Every point of some runs, at full precision, as CSV or JSON lines."""

import csv
import json
import math
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import TextIO

from tsmon.model.run import Run
from tsmon.output.document import strict
from tsmon.text.safe import safe

_COLUMNS = ("run", "step", "metric", "value", "epoch", "time")
# Added only to an export that has such a step, so that all others keep their six columns.
_INFERRED = "step_inferred"
_FORMULA_STARTS = ("=", "+", "-", "@")
# In the order of the columns. A plain tuple, since there are millions.
_Row = tuple[str | float | None, ...]


def write_csv(runs: Sequence[Run], stream: TextIO) -> None:
    columns = _columns(runs)
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(columns)
    for run in runs:
        for metric in run.curves.names:
            writer.writerows(_rows(run, metric, _cell(run.name), _cell(metric), columns))


def write_jsonl(runs: Sequence[Run], stream: TextIO) -> None:
    columns = _columns(runs)
    for run in runs:
        for metric in run.curves.names:
            for row in _rows(run, metric, run.name, metric, columns):
                stream.write(json.dumps(dict(zip(columns, row, strict=True))) + "\n")


def _columns(runs: Sequence[Run]) -> tuple[str, ...]:
    """Return the names of the columns, with `step_inferred` only if a step was."""
    has_guesses = any(run.curves.history.guessed.any() for run in runs)
    return (*_COLUMNS, _INFERRED) if has_guesses else _COLUMNS


def _cell(text: str) -> str:
    """Return text in a form that a spreadsheet will not take for a formula."""
    text = safe(text)
    if text.lstrip().startswith(_FORMULA_STARTS):
        return f"'{text}"
    return text


def _rows(
    run: Run, metric: str, run_name: str, metric_name: str, columns: Sequence[str]
) -> Iterable[_Row]:
    """Return a row for each point of a metric, with the two names as the format needs them."""
    history = run.curves.history
    series = history[metric]
    cells = [
        repeat(run_name),
        series.steps.tolist(),
        repeat(metric_name),
        map(strict, series.values.tolist()),
        map(_known, history.epochs[series.rows].tolist()),
        map(_known, history.times[series.rows].tolist()),
        history.guessed[series.rows].tolist(),
    ]
    return zip(*cells[: len(columns)], strict=False)


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
