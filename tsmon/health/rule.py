"""What a rule is, and the registry of all of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from tsmon.health.stretch import Stretch
from tsmon.model.curves import Curves
from tsmon.model.expression import Threshold
from tsmon.model.report import Report, Sentences, Severity, Status, Traits
from tsmon.model.run import Run


class Detection(NamedTuple):
    """What a rule has seen. `judge` makes a Finding of it."""

    metric: str | None
    first_step: int
    last_step: int
    message: str
    advice: str | Sentences
    active: bool = True
    """False once the run is back to normal, which lowers the severity by one level."""
    severity: Severity | None = None
    """If it is not the rule's own."""
    last_good_step: int | None = None
    """As in a Finding."""
    subject: str | None = None
    """As in a Finding."""

    @classmethod
    def over(
        cls,
        stretch: Stretch,
        message: str,
        advice: str | Sentences,
        severity: Severity | None = None,
    ) -> Detection:
        """Return a detection in a stretch of a series, active if that reaches the latest log."""
        first, last = stretch.first_step, stretch.last_step
        return cls(stretch.series.name, first, last, message, advice, stretch.ongoing, severity)

    @classmethod
    def at(
        cls, step: int, message: str, advice: str | Sentences, severity: Severity | None = None
    ) -> Detection:
        """Return a detection at one step, which belongs to no metric."""
        return cls(None, step, step, message, advice, severity=severity)


CurveCheck = Callable[[Curves], Iterable[Detection]]
RunCheck = Callable[[Run, Status], Iterable[Detection]]
ThresholdCheck = Callable[[Report, Sequence[Threshold], float], Iterable[Detection]]
Check = TypeVar("Check", CurveCheck, RunCheck, ThresholdCheck)


@dataclass(frozen=True)
class Rule(Generic[Check]):
    """A rule as it is registered: its check, its manual and how it relates to other rules."""

    name: str
    severity: Severity
    check: Check
    page: str
    """Its manual: a summary, then paragraphs that each begin with a heading and a colon."""
    traits: Traits
    follows: tuple[str, ...] = ()
    """The rules that explain this one when they fire over the same steps, the likeliest first."""


CURVE_RULES: dict[str, Rule[CurveCheck]] = {}
RUN_RULES: dict[str, Rule[RunCheck]] = {}
THRESHOLD_RULES: dict[str, Rule[ThresholdCheck]] = {}


def curve_rule(
    name: str,
    severity: Severity,
    page: str,
    *,
    spoils: bool,
    follows: tuple[str, ...] = (),
    is_past_its_best: bool = False,
    is_momentary: bool = False,
) -> Callable[[CurveCheck], CurveCheck]:
    """Register a rule that judges the history alone. It must hold on every prefix of a run.

    `Traits` explains the keywords.
    """
    traits = Traits(spoils, is_past_its_best=is_past_its_best, is_momentary=is_momentary)

    def register(check: CurveCheck) -> CurveCheck:
        CURVE_RULES[name] = Rule(name, severity, check, page, traits, follows)
        return check

    return register


def run_rule(
    name: str,
    severity: Severity,
    page: str,
    *,
    is_halt: bool = False,
    is_about_the_link: bool = False,
    is_about_the_time_limit: bool = False,
) -> Callable[[RunCheck], RunCheck]:
    """Register a rule that judges the process, the clock or the disk."""
    traits = Traits(
        spoils=False,
        is_halt=is_halt,
        is_about_the_link=is_about_the_link,
        is_about_the_time_limit=is_about_the_time_limit,
    )

    def register(check: RunCheck) -> RunCheck:
        RUN_RULES[name] = Rule(name, severity, check, page, traits)
        return check

    return register


def threshold_rule(
    name: str, severity: Severity, page: str
) -> Callable[[ThresholdCheck], ThresholdCheck]:
    """Register a rule that holds the other rules' report against the user's limits, at a time."""

    def register(check: ThresholdCheck) -> ThresholdCheck:
        THRESHOLD_RULES[name] = Rule(name, severity, check, page, Traits(spoils=False))
        return check

    return register
