"""How a run that is short of its end is likely to finish, and whether it is worth finishing."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    LEADING = "leading"
    CONTINUE = "continue"
    STOP = "stop"


class Forecast(NamedTuple):
    """An 80% range for the best value that a run will have reached by its end."""

    low: float
    high: float


class Outlook(NamedTuple):
    metric: str
    verdict: Verdict
    reason: str
    """One sentence."""
    forecast: Forecast | None = None
    has_siblings: bool = True
    """Without any, the verdict tells no more than the findings, and gets no place on screen."""
