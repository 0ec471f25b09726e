"""The table of runs."""

from collections import Counter
from collections.abc import Sequence

from tsmon.model.curves import Argument, Curves
from tsmon.model.machine import Usage
from tsmon.model.run import Run
from tsmon.model.verdict import SYMBOLS, Report, State
from tsmon.query.fields import value_of
from tsmon.text.lines import BLANK, Line, join, line, squeeze
from tsmon.text.numbers import counted, duration, number
from tsmon.text.table import Heading

COLUMN_OF = {
    "state": "STATE",
    "eta": "ETA",
    "loss": "LOSS",
    "best": "BEST",
    "age": "AGE",
    "flags": "FLAGS",
    "step": "STEP",
    "name": "  RUN",
    "progress": "DONE",
}
"""The fields that always have a column, with its title."""

_BAR_WIDTH = 10
_LONGEST_METRIC, _LONGEST_TITLE, _LONGEST_VALUE = 20, 24, 32
_STATE_STYLES = {
    State.CRASHED: "error",
    State.HUNG: "error",
    State.STOPPED: "warning",
    State.UNREADABLE: "warning",
}


def headings(extra: Sequence[str] = ()) -> list[Heading]:
    """`extra` are the fields that the user asked for as columns."""
    return [
        Heading("  RUN", shrinks_to=22, squeezed=True),
        Heading("STATE", priority=2),
        Heading("PROGRESS", priority=8),
        Heading("DONE", priority=3, right=True),
        Heading("STEP", priority=9, right=True),
        Heading("ETA", priority=4, right=True),
        Heading("LOSS", priority=5, right=True),
        Heading("BEST", priority=7, shrinks_to=11),
        *(Heading(squeeze(field, _LONGEST_TITLE), priority=1, right=True) for field in extra),
        Heading("GPU", priority=6, right=True),
        Heading("AGE", priority=6, right=True),
        Heading("FLAGS", priority=1, shrinks_to=11),
    ]


def cells(report: Report, now: float, extra: Sequence[str] = ()) -> list[Line]:
    """One for each of `headings(extra)`."""
    run = report.run
    return [
        line(symbol(report), " ", run.name),
        _state(report),
        _progress_bar(report),
        _done(run),
        _step(run),
        _duration(report.eta(now)),
        _loss(run.curves),
        _best(run.curves),
        *(line(shown(value_of(report, field, now))) for field in extra),
        _gpu_load(run),
        _duration(report.age(now), "dim"),
        _flags(report),
    ]


def symbol(report: Report) -> tuple[str, str]:
    """The mark before a run's name, and its style."""
    if worst := report.worst:
        return SYMBOLS[worst], worst
    if report.run.problems:
        return "?", "warning"
    if report.run.curves.history.size:
        return "●", _state_style(report) if report.status.state is State.RUNNING else "good"
    return "○", "dim"


def shown(value: Argument | None) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return number(value)
    return squeeze(str(value), _LONGEST_VALUE)


def tally(reports: Sequence[Report]) -> Line:
    """The number of runs, and how many of them are flagged."""
    by_worst = Counter(report.worst for report in reports)
    parts = [line(counted(len(reports), "run"))]
    for level in ("error", "warning"):
        if by_worst[level]:
            parts.append(line((counted(by_worst[level], level), level)))
    return join(parts, line((" · ", "dim")))


def state_word(report: Report) -> str:
    """A `?` marks a run whose life cannot be checked."""
    if report.run.is_stale:
        return "stale"
    if report.status.is_silent:
        return "silent"
    if report.status.state is State.RUNNING and not report.run.is_alive:
        return "running?"
    return report.status.state.value


def _state(report: Report) -> Line:
    if report.run.loading:
        return line(("loading", "dim"))
    return line((state_word(report), _state_style(report)))


def _state_style(report: Report) -> str:
    """Green is kept for a run that is known to live."""
    if report.status.is_silent or report.run.is_stale:
        return "warning"
    if report.status.state is State.RUNNING:
        return "good" if report.run.is_alive else ""
    return _STATE_STYLES.get(report.status.state, "dim")


def _gpu_load(run: Run) -> Line:
    usage = run.find(Usage)
    loads = [gpu.utilization_percent for gpu in usage.gpus] if usage else []
    known = [load for load in loads if load is not None]
    return line(f"{sum(known) / len(known):.0f}%") if known else BLANK


def _share_done(run: Run) -> float | None:
    if not run.max_steps:
        return None
    return min(1.0, run.step / run.max_steps)


def _progress_bar(report: Report) -> Line:
    share = _share_done(report.run)
    if share is None:
        return BLANK
    done = int(share * _BAR_WIDTH)
    style = _state_style(report) if report.status.state is State.RUNNING else "dim"
    return line(("━" * done, style), ("─" * (_BAR_WIDTH - done), "faint"))


def _done(run: Run) -> Line:
    share = _share_done(run)
    if share is not None:
        return line(f"{int(share * 100)}%")
    # The STEP column is the first to be dropped, so the step stands in for the share.
    return line(run.position if run.step else "")


def _step(run: Run) -> Line:
    if not run.step:
        return BLANK
    total = f"/{run.max_steps}" if run.max_steps else ""
    return line(run.spelt_step, (total, "dim"))


def _duration(seconds: float | None, style: str = "") -> Line:
    if seconds is None:
        return BLANK
    return line((duration(seconds), style))


def _loss(curves: Curves) -> Line:
    if curves.reinforcement and curves.reward:  # A policy's loss says nothing.
        return line(number(curves.reward.last), (" reward", "dim"))
    if curves.loss:
        return line(number(curves.loss.last))
    return BLANK


def _best(curves: Curves) -> Line:
    if curves.best is None:
        return BLANK
    metric = squeeze(curves.best.metric.removeprefix("eval_"), _LONGEST_METRIC)
    return line(number(curves.best.value), (f" {metric}", "dim"))


def _flags(report: Report) -> Line:
    flags = [line((finding.rule, finding.severity)) for finding in report.flags]
    if problems := report.run.problems:
        flags.append(line((counted(len(problems), "problem"), "warning")))
    return join(dict.fromkeys(flags), line(" "))  # A rule that fired twice is named once.
