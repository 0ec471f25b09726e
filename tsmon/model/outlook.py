"""How a run stands among its rivals, how it is likely to end, and whether it is worth finishing."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    LEADING = "leading"
    CONTINUE = "continue"
    STOP = "stop"


class Forecast(NamedTuple):
    """An 80% range for a run's result: its best evaluation by the end, or its level at the end."""

    low: float
    high: float


class Outlook(NamedTuple):
    """The forecast and the verdict of a run that is short of its end. It has at least one."""

    metric: str
    forecast: Forecast | None = None
    verdict: Verdict | None = None
    """None for a run that has no rival."""
    reason: str = ""
    """One sentence that explains the verdict."""


class Placing(NamedTuple):
    """Where a run stands in its sweep."""

    metric: str
    """The one that the sweep is ranked by."""
    place: int | None
    """1 for the winner. None if the run has an error or no score, or if no run is ahead."""
