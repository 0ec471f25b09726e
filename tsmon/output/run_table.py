"""The table of runs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tsmon.model.curves import Argument, Curves
from tsmon.model.history import Series
from tsmon.model.machine import Usage
from tsmon.model.metrics import Role
from tsmon.model.outlook import Placing
from tsmon.model.ranks import Ranks
from tsmon.model.report import Report, State
from tsmon.model.restarts import restarts_of
from tsmon.model.run import Run
from tsmon.output.outlook import verdict_cell
from tsmon.output.run_state import state_style, state_word, symbol
from tsmon.query.fields import ranking_value
from tsmon.query.hyperparameters import format_value, hyperparameters, varied
from tsmon.recorder.names import EVALUATING, SAVING
from tsmon.text.lines import BLANK, Line, Span, join, line, squeeze
from tsmon.text.numbers import counted, duration, number, size, speed
from tsmon.text.sparkline import sparkline
from tsmon.text.table import Heading

_COLUMN_OF = {
    "state": "STATE",
    "eta": "ETA",
    "loss": "TRAIN",
    "best": "BEST EVAL",
    "age": "AGE",
    "flags": "FLAGS",
    "name": "  RUN",
    "progress": "PROGRESS",
}

_BAR_WIDTH = 8
_TREND_WIDTH = 10
_MOST_SETTINGS, _MOST_METRICS = 8, 6
_TELLING_ROLES = (Role.REWARD, Role.LOSS, Role.SCORE, Role.KL, Role.GRAD_NORM)
_LONGEST_METRIC, _LONGEST_TITLE, _LONGEST_VALUE = 20, 24, 32
# Spare columns, from the most wanted: the first hyperparameter, the trend, the speed, the others.
_FIRST_SETTING, _TREND, _SPEED, _OTHER_SETTINGS = 10, 11, 12, 13
_METRICS = _OTHER_SETTINGS + _MOST_SETTINGS
_SHORTER = {
    "per_device_train_batch_size": "batch",
    "per_device_": "",
    "gradient_accumulation_steps": "accum",
    "lr_scheduler_type": "scheduler",
    "num_train_epochs": "epochs",
}


def column_of(field: str, rows: Sequence[Report]) -> str | None:
    """Return the title of the column that always shows a field, if there is one."""
    if field == "loss" and any(report.run.curves.reinforcement for report in rows):
        return None  # TRAIN has their reward.
    return _COLUMN_OF.get(field)


def extra_fields(fields: Iterable[str], rows: Sequence[Report]) -> list[str]:
    """Return those of the fields that the user asked for that have no column yet."""
    return [field for field in dict.fromkeys(fields) if not column_of(field, rows)]


class Spare(NamedTuple):
    """The further columns to show where there is room, the most wanted first."""

    settings: Sequence[str] = ()
    metrics: Sequence[str] = ()


_NO_SPARE = Spare()


def spare_columns(rows: Sequence[Report], extra: Sequence[str]) -> Spare:
    """Choose the spare columns: hyperparameters that vary, and metrics that most runs have."""
    settings = [name for name in varied(rows) if name not in extra]
    counts = Counter(name for report in rows for name in _further_metrics(report))
    shared = [name for name, count in counts.items() if 2 * count > len(rows) and name not in extra]
    return Spare(settings[:_MOST_SETTINGS], shared[:_MOST_METRICS])


def _further_metrics(report: Report) -> list[str]:
    """Return the metrics that say how a run is doing, and that no other column shows."""
    curves = report.run.curves
    main = _main_series(curves)
    told_of = (main and main.name, report.best and report.best.metric)
    telling = (name for name in curves.names if curves.meaning(name).role in _TELLING_ROLES)
    return [name for name in telling if name not in told_of and curves.get(name)]


def headings(extra: Sequence[str] = (), spare: Spare = _NO_SPARE) -> list[Heading]:
    priorities = [_FIRST_SETTING, *range(_OTHER_SETTINGS, _METRICS)]
    ranked = zip(spare.settings, priorities, strict=False)
    metrics = enumerate(spare.metrics, _METRICS)
    return [
        Heading("  RUN", shrinks_to=18, squeezed=True),
        Heading("STATE", priority=2),
        Heading("PROGRESS", priority=3, right=True, brief=_share_only, brief_title="DONE"),
        Heading("ETA", priority=5, right=True),
        Heading("SPEED", _SPEED, right=True, is_spare=True),
        Heading("TREND", _TREND, is_spare=True),
        Heading("TRAIN", priority=6, right=True),
        Heading("BEST EVAL", priority=4, shrinks_to=13),
        Heading("VERDICT", priority=3),
        *(Heading(field_title(field), priority=1, right=True) for field in extra),
        *(Heading(setting_title(name), rank, right=True, is_spare=True) for name, rank in ranked),
        *(Heading(field_title(name), rank, right=True, is_spare=True) for rank, name in metrics),
        Heading("GPU", priority=7, right=True),
        Heading("AGE", priority=9, right=True, is_spare=True),
        Heading("FLAGS", priority=1, brief=_first_flag),
    ]


def cells(
    report: Report,
    now: float,
    extra: Sequence[str] = (),
    spare: Spare = _NO_SPARE,
    *,
    has_stars: bool = False,
    in_steps: bool = False,
) -> list[Line]:
    """Return a run's cell for each of `headings(extra, spare)`.

    `in_steps` puts the step in place of the bar, for a table with no verdict below to name it.
    """
    run = report.run
    values = hyperparameters(run) if spare.settings else {}
    return [
        line(symbol(report), " ", run.name),
        _state(report),
        _progress(report, in_steps=in_steps),
        _duration(report.eta(now)),
        _speed(report),
        _trend(run.curves),
        _training_value(report),
        _best(report, has_stars=has_stars),
        verdict_cell(report.outlook),
        *(line(shown(ranking_value(report, field, now), field)) for field in extra),
        *(line((shown(values.get(name), name), "dim")) for name in spare.settings),
        *(_current(report, name) for name in spare.metrics),
        _gpu_load(run),
        _duration(report.age(now), "dim"),
        _flags(report),
    ]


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


def _state(report: Report) -> Line:
    if report.run.loading:
        return line(("loading", "dim"))
    word, ranks = state_word(report), report.run.find(Ranks)
    if word == State.RUNNING and ranks and ranks.phase in (EVALUATING, SAVING):
        word = ranks.phase
    return line((word, state_style(report)))


def _gpu_load(run: Run) -> Line:
    usage = run.find(Usage)
    loads = [gpu.utilization_percent for gpu in usage.gpus] if usage else []
    known = [load for load in loads if load is not None]
    return line(f"{sum(known) / len(known):.0f}%") if known else BLANK


def _progress(report: Report, *, in_steps: bool) -> Line:
    """Return a bar with its percentage, or just the step if the last one is unknown."""
    run = report.run
    if not run.max_steps:
        return line(run.step_label) if run.step else BLANK
    share = min(1.0, run.step / run.max_steps)
    done = int(share * _BAR_WIDTH)
    style = state_style(report) if report.status.state is State.RUNNING else "dim"
    bar = line(("━" * done, style), ("─" * (_BAR_WIDTH - done), "faint"))
    if in_steps:
        bar = line((f"{run.step}/{run.max_steps}", "dim"))
    about = "~" if run.is_step_inferred else ""
    return (*bar, *line(f"{about}{int(share * 100)}%".rjust(len(" 100%"))))


def _share_only(cell: Line) -> Line:
    """Shorten a cell of progress to its percentage."""
    return line(cell[-1].text.lstrip()) if cell else BLANK


def _speed(report: Report) -> Line:
    pace = report.status.steps_per_second
    return line((speed(pace), "dim")) if pace else BLANK


def _duration(seconds: float | None, style: str = "") -> Line:
    if seconds is None:
        return BLANK
    return line((duration(seconds), style))


def _main_series(curves: Curves) -> Series | None:
    """Return the curve that shows a run's progress: its reward or its loss."""
    return (curves.reinforcement and curves.reward) or curves.loss  # A policy's loss says nothing.


def _trend(curves: Curves) -> Line:
    series = _main_series(curves)
    bars = sparkline(series.values, _TREND_WIDTH) if series else ""
    return line((bars, "series0")) if bars else BLANK


def _training_value(report: Report) -> Line:
    """Return the level of the loss or reward, starred if the run wins its sweep by that."""
    curves = report.run.curves
    series = _main_series(curves)
    if series is None:
        return BLANK
    unit = "reward " if series is curves.reward else ""
    value = number(report.current(series.name))
    return line((unit, "dim"), _starred(value) if _wins_by(report, series.name) else value)


def _current(report: Report, metric: str) -> Line:
    is_logged = report.run.curves.get(metric)
    return line((number(report.current(metric)), "dim")) if is_logged else BLANK


def _best(report: Report, *, has_stars: bool) -> Line:
    """Return the best evaluation. `has_stars` leaves room for a star, so that the rows line up."""
    best = report.best
    if best is None:
        return BLANK
    metric = best.metric.removeprefix("eval_")
    if len(metric) > _LONGEST_METRIC:  # What is measured comes after the name of the eval set.
        metric = report.run.curves.meaning(best.metric).base[:_LONGEST_METRIC]
    value = line("  " if has_stars else "", number(best.value))
    if _wins_by(report, best.metric):
        value = line(_starred(number(best.value)))
    return (*value, *line((f" {metric}", "dim")))


def _wins_by(report: Report, metric: str) -> bool:
    return report.placing == Placing(metric, 1)


def _starred(value: str) -> tuple[str, str]:
    return f"★ {value}", "accent bold"


def _flags(report: Report) -> Line:
    flags = [line((rule, severity)) for rule, severity in report.flag_names.items()]
    if problems := report.run.problems:
        flags.append(line((counted(len(problems), "problem"), "warning")))
    if resumes := sum(restart.is_resume for restart in restarts_of(report)):
        flags.append(line(("resumed" if resumes == 1 else f"resumed×{resumes}", "note")))
    return join(flags, line(" "))


def _first_flag(cell: Line) -> Line:
    """Shorten a cell of flags to the first, with the number of the others."""
    first, *others = cell[::2] or [Span("")]
    return (first, Span(f" +{len(others)}", "dim")) if others else (first,)
