"""The table of runs."""

from collections import Counter
from collections.abc import Sequence

from tsmon.model.curves import Argument
from tsmon.model.verdict import SYMBOLS, Report, State
from tsmon.query.fields import value_of
from tsmon.text.lines import Line, join, line, squeeze
from tsmon.text.numbers import counted, duration, number
from tsmon.text.table import Heading

_BAR = 10
_STATE_STYLES = {
    State.RUNNING: "good",
    State.CRASHED: "error",
    State.HUNG: "error",
    State.STOPPED: "warning",
    State.UNREADABLE: "warning",
}
# The fields that already have a column.
COLUMN_OF = {
    name: name.upper() for name in ("state", "eta", "loss", "best", "age", "flags", "step")
}
COLUMN_OF |= {"name": "  RUN", "progress": "DONE"}


def headings(extra: Sequence[str] = ()) -> list[Heading]:
    return [
        Heading("  RUN", shrinks_to=22, squeezed=True),
        Heading("STATE", 2),
        Heading("PROGRESS", 8),
        Heading("DONE", 3, right=True),
        Heading("STEP", 9, right=True),
        Heading("ETA", 4, right=True),
        Heading("LOSS", 5, right=True),
        Heading("BEST", 7, shrinks_to=11),
        *(Heading(squeeze(field, 24), 1, right=True) for field in extra),
        Heading("AGE", 6, right=True),
        Heading("FLAGS", 1, shrinks_to=11),
    ]


def cells(report: Report, now: float, extra: Sequence[str] = ()) -> list[Line]:
    run, curves, state = report.run, report.run.curves, report.status.state
    share = min(1.0, run.step / run.max_steps) if run.max_steps else None
    eta, age, best = report.eta(now), report.age(now), curves.best
    flags = list(dict.fromkeys(line((finding.rule, finding.severity)) for finding in report.flags))
    flags += [line((counted(len(run.problems), "problem"), "warning"))] if run.problems else []
    best_name = squeeze(best.metric.removeprefix("eval_"), 20) if best else ""
    reward = curves.reward if curves.reinforcement else None  # A policy's loss says nothing.
    return [
        line(symbol(report), " ", run.name),
        line(("loading", "dim") if run.loading else (state.value, _STATE_STYLES.get(state, "dim"))),
        () if share is None else _bar(share, "good" if state is State.RUNNING else "dim"),
        line(f"{int(share * 100)}%" if share is not None else run.position if run.step else ""),
        line(run.spelt_step, (f"/{run.max_steps}" if run.max_steps else "", "dim"))
        if run.step
        else (),
        () if eta is None else line(duration(eta)),
        line(number(reward.last), (" reward", "dim"))
        if reward
        else line(number(curves.loss.last))
        if curves.loss
        else (),
        line(number(best.value), (f" {best_name}", "dim")) if best else (),
        *(line(shown(value_of(report, field, now))) for field in extra),
        () if age is None else line((duration(age), "dim")),
        join(flags, line(" ")),
    ]


def symbol(report: Report) -> tuple[str, str]:
    if worst := report.worst:
        return SYMBOLS[worst], worst
    if report.run.problems:
        return "?", "warning"
    return ("●", "good") if report.run.curves.history.size else ("○", "dim")


def shown(value: Argument | None) -> str:
    if isinstance(value, float):
        return number(value)
    return (
        "-"
        if value is None
        else str(value).lower()
        if isinstance(value, bool)
        else squeeze(str(value), 32)
    )


def tally(reports: Sequence[Report]) -> Line:
    """The number of runs, and how many of them are flagged."""
    worst = Counter(report.worst for report in reports)
    parts = [line(counted(len(reports), "run"))]
    parts += [
        line((counted(worst[level], level), level))
        for level in ("error", "warning")
        if worst[level]
    ]
    return join(parts, line((" · ", "dim")))


def _bar(share: float, style: str) -> Line:
    done = int(share * _BAR)
    return line(("━" * done, style), ("─" * (_BAR - done), "faint"))
