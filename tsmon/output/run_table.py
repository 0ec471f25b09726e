"""The columns of the table of runs: which there are, and which give way in a narrow one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tsmon.model.curves import Argument
from tsmon.model.metrics import Role
from tsmon.model.report import Report, State
from tsmon.output import run_cells
from tsmon.output.run_state import symbol
from tsmon.query.fields import metric_of, ranking_value
from tsmon.query.hyperparameters import format_value, hyperparameters, varied
from tsmon.text.lines import line, squeeze
from tsmon.text.numbers import size
from tsmon.text.table import Cell, Heading, NumberCell

STATE_WIDTH = 68
"""Below this width, the symbol before a run's name stands for its state and its flags."""

_FIELDS_WITH_A_COLUMN = ("name", "state", "progress", "eta", "loss", "best", "age", "flags")

_MOST_SETTINGS, _MOST_METRICS = 8, 6
_TELLING_ROLES = (Role.REWARD, Role.LOSS, Role.SCORE, Role.KL, Role.GRAD_NORM)
_LONGEST_TITLE, _LONGEST_VALUE = 24, 32
_SHORTEST_NAMES = 14
_ROOMY_WIDTH = 90
# Beside a live run, the flags get at least the room of one, and this share of a wide table.
_FLAG_WIDTH, _FLAGS_SHARE = len("diverging-loss"), 0.14
# The priorities of the spare columns, from the most wanted.
_GPU, _FIRST_SETTING, _TREND, _SPEED, _UPDATED, _OTHER_SETTINGS = range(8, 14)
_METRICS = _OTHER_SETTINGS + _MOST_SETTINGS
_SHORTER = {
    "per_device_train_batch_size": "batch",
    "per_device_": "",
    "gradient_accumulation_steps": "accum",
    "lr_scheduler_type": "scheduler",
    "num_train_epochs": "epochs",
}


def _has_a_column(field: str, rows: Sequence[Report]) -> bool:
    """Return whether one of the usual columns shows a field."""
    if field == "loss" and any(report.run.curves.reinforcement for report in rows):
        return False  # TRAIN has their reward.
    return field in _FIELDS_WITH_A_COLUMN


def extra_fields(fields: Iterable[str], rows: Sequence[Report]) -> list[str]:
    """Return those of the fields that the user asked for that have no column yet."""
    return [field for field in dict.fromkeys(fields) if not _has_a_column(field, rows)]


class Columns(NamedTuple):
    """What the table shows beyond the columns that every run has."""

    extra: Sequence[str] = ()
    """The fields that the user asked for."""
    settings: Sequence[str] = ()
    metrics: Sequence[str] = ()
    """These and the settings show where there is room, the most wanted first."""
    has_stars: bool = False
    has_bars: bool = False
    is_live: bool = False
    """Whether room is kept for what a live run may come to show, so that no column moves."""
    in_steps: bool = False
    """Whether the step stands in place of the bar, for a table with nothing below to name it."""

    def after(self, earlier: "Columns") -> "Columns":
        """Return these with all that was shown before in its place, so that no column goes."""
        return self._replace(
            settings=list(dict.fromkeys([*earlier.settings, *self.settings]))[:_MOST_SETTINGS],
            metrics=list(dict.fromkeys([*earlier.metrics, *self.metrics]))[:_MOST_METRICS],
            has_stars=self.has_stars or earlier.has_stars,
            has_bars=self.has_bars or earlier.has_bars,
            is_live=self.is_live or earlier.is_live,
        )


def columns_for(rows: Sequence[Report], extra: Sequence[str], now: float) -> Columns:
    """Choose the columns, with the hyperparameters that vary and the metrics of most runs."""
    settings = [name for name in varied(rows) if name not in extra]
    counts = Counter(name for report in rows for name in _further_metrics(report))
    shared = [name for name, count in counts.items() if 2 * count > len(rows) and name not in extra]
    return Columns(
        extra,
        settings[:_MOST_SETTINGS],
        shared[:_MOST_METRICS],
        has_stars=any(report.is_winner for report in rows),
        has_bars=any(report.status.state is not State.FINISHED for report in rows),
        is_live=any(report.is_live(now) for report in rows),
    )


def _further_metrics(report: Report) -> list[str]:
    """Return the metrics that say how a run is doing, and that no other column shows."""
    curves = report.run.curves
    main = run_cells.main_series(curves)
    told_of = (main and main.name, report.best and report.best.metric)
    telling = (name for name in curves.names if curves.meaning(name).role in _TELLING_ROLES)
    return [name for name in telling if name not in told_of and curves.get(name)]


def headings(columns: Columns, width: int | None) -> list[Heading]:
    """Return the headings for a table of some width, or with None for one that is never cut.

    Only beside a live run do they reserve room, for whatever it may come to show.
    """
    is_narrow = width is not None and width < STATE_WIDTH
    priorities = [_FIRST_SETTING, *range(_OTHER_SETTINGS, _METRICS)]
    settings = zip(columns.settings, priorities, strict=False)
    metrics = enumerate(columns.metrics, _METRICS)
    progress = "PROGRESS" if columns.has_bars or columns.in_steps else "DONE"
    widest_state = "evaluating" if (width or 0) >= _ROOMY_WIDTH else "finished"
    flags_width = max(_FLAG_WIDTH, int((width or 0) * _FLAGS_SHARE))
    train_field = None if "loss" in columns.extra else "loss"
    found = [
        Heading("  RUN", shrinks_to=_SHORTEST_NAMES, squeezed=True, field="name"),
        Heading("STATE", 7, is_spare=is_narrow, reserves=len(widest_state), field="state"),
        Heading(progress, 5, right=True, brief_title="DONE", field="progress"),
        Heading("ETA", 4, right=True, reserves=len("1h05"), field="eta"),
        Heading("SPEED", _SPEED, right=True, is_spare=True, reserves=len("0.52 steps/s")),
        Heading("TREND", _TREND, is_spare=True, reserves=run_cells.TREND_WIDTH),
        Heading("TRAIN", 2, right=True, reserves=len("0.1234"), field=train_field),
        Heading("BEST EVAL", 3, reserves=len("0.1234 loss"), field="best"),
        *(Heading(field_title(field), 1, right=True, field=field) for field in columns.extra),
        *(Heading(setting_title(name), rank, right=True, is_spare=True) for name, rank in settings),
        *(Heading(field_title(name), rank, right=True, is_spare=True) for rank, name in metrics),
        Heading("GPU", _GPU, right=True, is_spare=True),
        Heading("UPDATED", _UPDATED, right=True, is_spare=True, field="age"),
        Heading(
            "FLAGS", 6, is_spare=is_narrow, reserves=flags_width, takes_the_rest=True, field="flags"
        ),
    ]
    return found if columns.is_live else [heading._replace(reserves=0) for heading in found]


def cells(report: Report, now: float, columns: Columns) -> list[Cell]:
    """Return a run's cell for each of the `headings`."""
    run = report.run
    values = hyperparameters(run) if columns.settings else {}
    return [
        line(symbol(report), " ", run.name),
        run_cells.state(report),
        run_cells.progress(report, has_bar=columns.has_bars, in_steps=columns.in_steps),
        run_cells.eta(report, now),
        run_cells.speed(report),
        run_cells.trend(run.curves),
        run_cells.training_value(report),
        run_cells.best(report, has_stars=columns.has_stars),
        *(_field_cell(report, field, now) for field in columns.extra),
        *(line((shown(values.get(name), name), "dim")) for name in columns.settings),
        *(run_cells.current(report, name) for name in columns.metrics),
        run_cells.gpu_load(run),
        run_cells.updated(report, now),
        run_cells.flags(report, now),
    ]


def _field_cell(report: Report, field: str, now: float) -> Cell:
    """Return a run's cell in an added column: a metric as a number, anything else as text."""
    value, curves = ranking_value(report, field, now), report.run.curves
    is_metric = metric_of(field) in curves.history and field not in hyperparameters(report.run)
    if is_metric and isinstance(value, float):
        return NumberCell(value, is_score=not curves.is_judged_by_level(metric_of(field)))
    return line(shown(value, field))


def field_title(field: str) -> str:
    return squeeze(field, _LONGEST_TITLE)


def setting_title(name: str) -> str:
    """Shorten the name of a Trainer argument so that it can stand over a column."""
    for long, short in _SHORTER.items():
        name = name.replace(long, short)
    return field_title(name)


def shown(value: Argument | None, name: str = "") -> str:
    """Format a field's value for a cell."""
    if name == "size" and isinstance(value, int):
        return size(value)
    return "-" if value is None else squeeze(format_value(value, name), _LONGEST_VALUE)
