"""The cells of a run's row in the table of runs, and their brief forms for a narrow one."""

import re

from tsmon.model.curves import Curves
from tsmon.model.evidence import Crash
from tsmon.model.history import Series
from tsmon.model.machine import Usage
from tsmon.model.outlook import Placing, Verdict
from tsmon.model.ranks import Ranks
from tsmon.model.report import Report, State
from tsmon.model.restarts import restarts_of
from tsmon.model.run import Run
from tsmon.output.life import early_stop_sentence
from tsmon.output.run_state import state_style, state_word
from tsmon.recorder.names import EVALUATING, SAVING
from tsmon.text import numbers
from tsmon.text.lines import BLANK, Line, Span, fit, join, line, squeeze, width_of
from tsmon.text.sparkline import sparkline
from tsmon.text.table import Cell, NumberCell

TREND_WIDTH = 10
_BAR_WIDTH = 6
_LONGEST_METRIC, _LONGEST_BRIEF_METRIC = 20, 8
_LONGEST_CAUSE, _LONGEST_BRIEF_CAUSE = 44, 18
_REWARD = Span("reward ", "dim")
_BRIEF_WORDS = {"accuracy": "acc", "accuracies": "acc", "perplexity": "ppl", "correlation": "corr"}
_ERROR_NAME = re.compile(r"\w+(?:Error|Exception)\b")
_STAR_STYLE = "accent bold"
_MINUTE = 60


def state(report: Report) -> Line:
    if report.run.loading:
        return line(("loading", "dim"))
    word, ranks = state_word(report), report.run.find(Ranks)
    if word == State.RUNNING and ranks and ranks.phase in (EVALUATING, SAVING):
        word = ranks.phase
    return line((word, state_style(report)))


def brief_state(cell: Line) -> Line:
    """Shorten `evaluating`, which comes and goes, to the room that `running` has."""
    return tuple(Span(text.replace(EVALUATING, "eval"), style) for text, style in cell)


def progress(report: Report, *, has_bar: bool, in_steps: bool) -> Line:
    """Return a run's percentage after its bar or its steps; or its step, if the last is unknown."""
    run = report.run
    if not run.max_steps:
        return line(run.step_label) if run.step else BLANK
    share = min(1.0, run.step / run.max_steps)
    about = "~" if run.is_step_inferred else ""
    percentage = line(f"{about}{int(share * 100)}%".rjust(len(" 100%")))
    if in_steps:
        return (*line((f"{run.step}/{run.max_steps}", "dim")), *percentage)
    if not has_bar:
        return brief_progress(percentage)
    done = max(int(share * _BAR_WIDTH), share > 0)
    style = state_style(report) if report.status.state is State.RUNNING else "dim"
    return (*line(("━" * done, style), ("─" * (_BAR_WIDTH - done), "faint")), *percentage)


def brief_progress(cell: Line) -> Line:
    """Shorten a cell of progress to its percentage, or to `@300` for a step."""
    return line(cell[-1].text.lstrip().replace("step ", "@")) if cell else BLANK


def eta(report: Report, now: float) -> Line:
    seconds = report.eta(now)
    return BLANK if seconds is None else line(numbers.duration(seconds))


def updated(report: Report, now: float) -> Line:
    """Return how long ago a run last wrote."""
    age = report.age(now)
    if age is None:
        return BLANK
    return line(("now" if age < _MINUTE else f"{numbers.duration(age)} ago", "dim"))


def speed(report: Report) -> Line:
    pace = report.status.steps_per_second
    return line((numbers.speed(pace), "dim")) if pace else BLANK


def gpu_load(run: Run) -> Line:
    usage = run.find(Usage)
    loads = [gpu.utilization_percent for gpu in usage.gpus] if usage else []
    known = [load for load in loads if load is not None]
    return line(f"{sum(known) / len(known):.0f}%") if known else BLANK


def main_series(curves: Curves) -> Series | None:
    """Return the curve that shows a run's progress: its reward or its loss."""
    return (curves.reinforcement and curves.reward) or curves.loss  # A policy's loss says nothing.


def trend(curves: Curves) -> Line:
    series = main_series(curves)
    bars = sparkline(series.values, TREND_WIDTH) if series else ""
    return line((bars, "series0")) if bars else BLANK


def training_value(report: Report) -> Cell:
    """Return the level of the loss or reward, starred if the run wins its sweep by that."""
    curves = report.run.curves
    series = main_series(curves)
    if series is None:
        return BLANK
    cell = NumberCell(report.current(series.name), is_score=False)
    if series is curves.reward:
        cell = cell._replace(before=(_REWARD,))
    return _starred(cell) if _wins_by(report, series.name) else cell


def brief_training_value(cell: Line) -> Line:
    return tuple(Span("r ", span.style) if span == _REWARD else span for span in cell)


def current(report: Report, metric: str) -> Cell:
    """Return where one of a run's further metrics stands."""
    is_logged = report.run.curves.get(metric)
    return NumberCell(report.current(metric), "dim", is_score=False) if is_logged else BLANK


def best(report: Report, *, has_stars: bool) -> Cell:
    """Return the best evaluation. `has_stars` leaves room for a star, so that the rows line up."""
    found = report.best
    if found is None:
        return BLANK
    metric = found.metric.removeprefix("eval_")
    if len(metric) > _LONGEST_METRIC:  # What is measured comes after the name of the eval set.
        metric = squeeze(report.run.curves.meaning(found.metric).base, _LONGEST_METRIC)
    cell = NumberCell(found.value, after=line((f" {metric}", "dim")), metric=metric)
    if _wins_by(report, found.metric):
        return _starred(cell)
    return cell._replace(before=line("  ")) if has_stars else cell


def brief_best(cell: Line) -> Line:
    """Shorten the metric in a cell of the best evaluation to its last word, abbreviated."""
    if not cell:
        return BLANK
    *value, metric = cell
    name = metric.text.strip()
    if len(name) > _LONGEST_BRIEF_METRIC:
        name = re.split("[_/-]", name)[-1]
    name = squeeze(_BRIEF_WORDS.get(name, name), _LONGEST_BRIEF_METRIC)
    return (*value, Span(f" {name}", metric.style))


def _wins_by(report: Report, metric: str) -> bool:
    return report.placing == Placing(metric, 1)


def _starred(cell: NumberCell) -> NumberCell:
    return cell._replace(style=_STAR_STYLE, before=(Span("★ ", _STAR_STYLE), *cell.before))


def flags(report: Report, now: float) -> Line:
    """Return a run's flags, then what else there is to know of it, and last why it crashed."""
    parts = [line((rule, severity)) for rule, severity in report.flag_names.items()]
    if problems := report.run.problems:
        parts.append(line((numbers.counted(len(problems), "problem"), "warning")))
    if report.verdict is Verdict.STOP and report.is_live(now):
        parts.append(line(("stop", "bold")))
    if early_stop_sentence(report):
        parts.append(line(("early stop", "note")))
    if resumes := sum(restart.is_resume for restart in restarts_of(report)):
        parts.append(line(("resumed" if resumes == 1 else f"resumed×{resumes}", "note")))
    crash = report.run.find(Crash)
    if crash and report.status.state is State.CRASHED:
        cause = line((crash.cause, "dim"))
        parts.append(fit(cause, min(width_of(cause), _LONGEST_CAUSE)))
    return join(parts, line(" "))


def brief_flags(cell: Line) -> Line:
    """Shorten a cell of flags to the first, with the number of the other warnings and errors.

    A crash is named by its cause, since the state says the rest.
    """
    if not cell:
        return BLANK
    first, *others = cell
    if first.text == "run-crashed" and cell[-1].style == "dim":
        named = _ERROR_NAME.search(cell[-1].text)
        cause = (Span(named[0] if named else cell[-1].text, first.style),)
        (first,) = fit(cause, min(width_of(cause), _LONGEST_BRIEF_CAUSE))
    count = sum(span.style in ("warning", "error") for span in others)
    return (first, Span(f" +{count}", "dim")) if count else (first,)
