"""A run's forecast and verdict in words."""

from tsmon.model.outlook import Forecast, Outlook, Verdict
from tsmon.model.report import ENDED, Report
from tsmon.text.lines import BLANK, Line, line
from tsmon.text.numbers import counted, duration, number

# Red, amber and green mean health, and a run that is behind may be perfectly healthy.
_STYLES = {Verdict.LEADING: "accent", Verdict.CONTINUE: "dim", Verdict.STOP: "bold"}


def verdict_cell(outlook: Outlook | None) -> Line:
    """Return a verdict as a table's cell, which is blank if there is none."""
    if outlook is None or outlook.verdict is None:
        return BLANK
    return line((outlook.verdict.value, _STYLES[outlook.verdict]))


def format_range(forecast: Forecast | None) -> str:
    """Return a forecast as "1.2 to 1.5", or as one number if its ends read the same."""
    if forecast is None:
        return ""
    low, high = number(forecast.low, 3), number(forecast.high, 3)
    if low == high:
        low, high = number(forecast.low), number(forecast.high)
    return low if low == high else f"{low} to {high}"


def steps_left(report: Report) -> int | None:
    """Return how many steps a run has left, or None if its last step is unknown."""
    run = report.run
    return max(0, run.max_steps - run.step) if run.max_steps else None


def saving(report: Report, now: float) -> str:
    """Return what stopping would save: time where the pace is known, and else steps."""
    if (seconds := report.eta(now)) is not None:
        return duration(seconds)
    steps = steps_left(report)
    return counted(steps, "step") if steps else ""


def advice_on(report: Report, outlook: Outlook | None, now: float) -> str:
    """Return the reason for a verdict, and for a `stop` what there is to gain."""
    if outlook is None:
        return ""
    saved = saving(report, now)
    if outlook.verdict is Verdict.STOP and saved:
        act = "Not resuming it" if report.status.state in ENDED else "Stopping"
        return f"{outlook.reason} {act} saves {saved}."
    return outlook.reason
