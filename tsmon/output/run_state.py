"""A run's state as a symbol, a word and a colour."""

from collections import Counter
from collections.abc import Sequence

from tsmon.model.report import SYMBOLS, Report, State
from tsmon.text.lines import Line, join, line
from tsmon.text.numbers import counted

_STATE_STYLES = {
    State.CRASHED: "error",
    State.HUNG: "error",
    State.STOPPED: "warning",
    State.UNREADABLE: "warning",
}


def symbol(report: Report) -> tuple[str, str]:
    """Return the symbol before a run's name, and its style: its worst flag, or else its state."""
    if worst := report.worst:
        return SYMBOLS[worst], worst
    if report.run.problems:
        return "?", "warning"
    if report.status.state is State.FINISHED:
        return "✓", "good"
    if report.status.state in (State.WAITING, State.QUEUED):
        return "○", "dim"
    return "●" if report.status.state is State.RUNNING else "■", state_style(report)


def tally(reports: Sequence[Report]) -> Line:
    """Return a line with the number of runs, and how many of them are flagged."""
    by_worst = Counter(report.worst for report in reports)
    parts = [line(counted(len(reports), "run"))]
    for level in ("error", "warning"):
        if by_worst[level]:
            parts.append(line((counted(by_worst[level], level), level)))
    return join(parts, line((" · ", "dim")))


def state_word(report: Report) -> str:
    """Return the word for a run's state. `running?` is for one whose life cannot be checked."""
    if report.run.is_stale:
        return "stale"
    if report.status.is_silent:
        return "silent"
    if report.status.state is State.RUNNING and not report.run.is_alive:
        return "running?"
    return report.status.state.value


def state_style(report: Report) -> str:
    """Return the style of a run's state. Green is kept for a run that is known to live."""
    if report.status.is_silent or report.run.is_stale:
        return "warning"
    if report.status.state is State.RUNNING:
        return "good" if report.run.is_alive else ""
    return _STATE_STYLES.get(report.status.state, "dim")
