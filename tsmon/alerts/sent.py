"""What the user has been told of one run. It outlasts a restart of the follower."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from tsmon.model.report import Finding, Severity

BEFORE_THE_START = 0.0
"""The time of a finding that was there before tsmon began, and so was never sent."""


class SentFinding(NamedTuple):
    """A finding that is not to be alerted again."""

    severity: Severity
    last_step: int
    is_halt: bool
    time: float
    cleared_at: float | None = None
    """Since when the run has been free of it."""

    @classmethod
    def of(cls, finding: Finding, time: float) -> Self:
        return cls(finding.severity, finding.last_step, finding.traits.is_halt, time)


@dataclass
class SentAlerts:
    """The alerts on one run, and where the run stood when it was last seen."""

    step: int = 0
    was_training: bool = False
    findings: dict[str, SentFinding] = field(default_factory=dict)
    """By their rule, followed by the user's limit if they are of one."""
    finished_at: int | None = None
    """The step at which its finish was alerted."""
    broken_save: int | None = None
    """The step of the half-written checkpoint that it had at its last alert."""
    has_verdict: bool = False
