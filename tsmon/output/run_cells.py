"""The cells of a run's row in the table of runs, and their brief forms for a narrow one."""

import re

from tsmon.model.curves import Curves
from tsmon.model.evidence import Crash
from tsmon.model.evidence.machine import Usage
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.history import Series
from tsmon.model.outlook import Placing, Verdict
from tsmon.model.report import Report, State
from tsmon.model.restarts import restarts_of
from tsmon.model.run import Run
from tsmon.output.life import early_stop_sentence
from tsmon.output.run_state import state_style, state_word
from tsmon.recorder.names import EVALUATING, SAVING
from tsmon.text import numbers
from tsmon.text.lines import BLANK, Line, fit, join, line, squeeze, width_of
from tsmon.text.sparkline import sparkline
from tsmon.text.table import Cell, NumberCell, TextCell, TwoForms, joined

TREND_WIDTH = 10
_BAR_WIDTH = 6
_LONGEST_METRIC, _LONGEST_BRIEF_METRIC = 20, 8
_LONGEST_CAUSE, _LONGEST_BRIEF_CAUSE = 44, 18
_REWARD = TwoForms(line(("reward ", "dim")), line(("r ", "dim")))
_BRIEF_WORDS = {"accuracy": "acc", "accuracies": "acc", "perplexity": "ppl", "correlation": "corr"}
_ERROR_NAME = re.compile(r"\w+(?:Error|Exception)\b")
_STAR_STYLE = "accent bold"
_MINUTE = 60


def state(report: Report) -> TextCell:
    """Return the cell of a run's state, or its phase while it evaluates or saves."""
    if report.run.loading:
        return line(("loading", "dim"))
    word, style, ranks = state_word(report), state_style(report), report.run.find(Ranks)
    phase = ranks.phase if ranks and word == State.RUNNING else None
    if phase == EVALUATING:  # It comes and goes, so its brief form is no wider than `running`.
        return TwoForms(line((phase, style)), line(("eval", style)))
    return line((SAVING if phase == SAVING else word, style))


def progress(report: Report, *, has_bar: bool, in_steps: bool) -> TextCell:
    """Return a run's percentage after its bar or its steps; or its step, if the last is unknown."""
    run = report.run
    about = "~" if run.is_step_inferred else ""
    if not run.max_steps:
        return TwoForms(line(run.step_label), line(f"@{about}{run.step}")) if run.step else BLANK
    share = min(1.0, run.step / run.max_steps)
    percentage = f"{about}{int(share * 100)}%"
    if in_steps:
        before = line((f"{run.step}/{run.max_steps}", "dim"))
    elif has_bar:
        before = _bar(report, share)
    else:
        return line(percentage)
    return TwoForms((*before, *line(percentage.rjust(len(" 100%")))), line(percentage))


def _bar(report: Report, share: float) -> Line:
    """Return a progress bar that is filled to a share, and coloured only while the run runs."""
    done = max(int(share * _BAR_WIDTH), share > 0)
    style = state_style(report) if report.status.state is State.RUNNING else "dim"
    return line(("━" * done, style), ("─" * (_BAR_WIDTH - done), "faint"))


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
    """Return the cell with the mean load of a run's GPUs."""
    usage = run.find(Usage)
    loads = [gpu.utilization_percent for gpu in usage.gpus] if usage else []
    known = [load for load in loads if load is not None]
    return line(f"{sum(known) / len(known):.0f}%") if known else BLANK


def main_series(curves: Curves) -> Series | None:
    """Return the curve that shows a run's progress: its reward or its loss."""
    return (curves.reinforcement and curves.reward) or curves.loss  # A policy's loss says nothing.


def trend(curves: Curves) -> Line:
    """Return the cell with a sparkline of the loss or reward."""
    series = main_series(curves)
    bars = sparkline(series.values, TREND_WIDTH) if series else ""
    return line((bars, "series0")) if bars else BLANK


def training_value(report: Report) -> Cell:
    """Return a run's loss or reward, starred if the run wins its sweep by that.

    The number is the metric's recent level, or its last value while an error about that metric is
    active.
    """
    curves = report.run.curves
    series = main_series(curves)
    if series is None:
        return BLANK
    cell = NumberCell(report.current(series.name), is_score=False)
    if series is curves.reward:
        cell = cell._replace(before=_REWARD)
    return _starred(cell) if _wins_by(report, series.name) else cell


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
    unit = TwoForms(line((f" {metric}", "dim")), line((f" {_brief_metric(metric)}", "dim")))
    cell = NumberCell(found.value, after=unit, metric=metric)
    if _wins_by(report, found.metric):
        return _starred(cell)
    return cell._replace(before=line("  ")) if has_stars else cell


def _brief_metric(name: str) -> str:
    """Return a metric's name in a few letters: its last word if it is long, abbreviated."""
    if len(name) > _LONGEST_BRIEF_METRIC:
        name = re.split("[_/-]", name)[-1]
    return squeeze(_BRIEF_WORDS.get(name, name), _LONGEST_BRIEF_METRIC)


def _wins_by(report: Report, metric: str) -> bool:
    return report.placing == Placing(metric, 1)


def _starred(cell: NumberCell) -> NumberCell:
    return cell._replace(style=_STAR_STYLE, before=joined(line(("★ ", _STAR_STYLE)), cell.before))


def flags(report: Report, now: float) -> TextCell:
    """Return a run's flags, then what else there is to know of it, and last why it crashed.

    The brief form has the first of these, or the kind of crash, and counts the other flags.
    """
    parts = [line((rule, severity)) for rule, severity in report.flag_names.items()]
    if problems := report.run.problems:
        parts.append(line((numbers.counted(len(problems), "problem"), "warning")))
    count = line((f" +{len(parts) - 1}", "dim")) if len(parts) > 1 else BLANK
    if report.verdict is Verdict.STOP and report.is_live(now):
        parts.append(line(("stop", "bold")))
    if early_stop_sentence(report):
        parts.append(line(("early stop", "note")))
    if resumes := sum(restart.is_resume for restart in restarts_of(report)):
        parts.append(line(("resumed" if resumes == 1 else f"resumed×{resumes}", "note")))
    if not parts:
        return BLANK
    first, crash = parts[0], report.run.find(Crash)
    if crash and report.status.state is State.CRASHED:
        parts.append(_at_most(line((crash.cause, "dim")), _LONGEST_CAUSE))
        named = _ERROR_NAME.search(crash.cause)
        first = _at_most(line((named[0] if named else crash.cause, "error")), _LONGEST_BRIEF_CAUSE)
    return TwoForms(join(parts, line(" ")), (*first, *count))


def _at_most(text: Line, width: int) -> Line:
    return fit(text, min(width_of(text), width))
