"""Every point of some runs, at full precision, as CSV or JSON lines."""

import csv
import json
import math
from collections.abc import Iterable, Iterator
from typing import TextIO

from tsmon.model.run import Run
from tsmon.output.document import strict
from tsmon.text.safe import safe

_COLUMNS = ("run", "step", "metric", "value", "epoch", "time")
_FORMULA_STARTS = ("=", "+", "-", "@")
# In the order of the columns. A plain tuple, since there are millions.
_Row = tuple[str, int, str, float | str, float | None, float | None]


def write_csv(runs: Iterable[Run], stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for run in runs:
        for metric in run.curves.names:
            writer.writerows(_rows(run, metric, _cell(run.name), _cell(metric)))


def write_jsonl(runs: Iterable[Run], stream: TextIO) -> None:
    for run in runs:
        for metric in run.curves.names:
            for row in _rows(run, metric, run.name, metric):
                stream.write(json.dumps(dict(zip(_COLUMNS, row, strict=True))) + "\n")


def _cell(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    text = safe(text)
    if text.lstrip().startswith(_FORMULA_STARTS):
        return f"'{text}"
    return text


def _rows(run: Run, metric: str, run_name: str, metric_name: str) -> Iterator[_Row]:
    """`run_name` and `metric_name` are spelt as the format needs them."""
    history = run.curves.history
    series = history[metric]
    columns = series.steps, series.values, history.epochs[series.rows], history.times[series.rows]
    for step, value, epoch, time in zip(*(column.tolist() for column in columns), strict=True):
        yield run_name, step, metric_name, strict(value), _known(epoch), _known(time)


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
