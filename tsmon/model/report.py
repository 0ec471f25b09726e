"""What tsmon concludes about runs. The screen, the commands and the alerts all read these."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from types import MappingProxyType
from typing import Literal, NamedTuple

from tsmon.model.curves import Best
from tsmon.model.outlook import Outlook, Placing, Verdict
from tsmon.model.run import Problem, Run
from tsmon.model.run_id import RunId

Severity = Literal["note", "warning", "error"]
SEVERITIES: tuple[Severity, ...] = ("note", "warning", "error")
SYMBOLS: dict[Severity, str] = {"note": "·", "warning": "▲", "error": "✖"}


def rank(severity: Severity) -> int:
    """Return a severity's place in the order note, warning, error."""
    return SEVERITIES.index(severity)


class State(StrEnum):
    """How far a run has come, or how it has ended."""

    UNREADABLE = "unreadable"
    QUEUED = "queued"
    WAITING = "waiting"
    FINISHED = "finished"
    CRASHED = "crashed"
    HUNG = "hung"
    STOPPED = "stopped"
    PRUNED = "pruned"
    RUNNING = "running"
    UNFINISHED = "unfinished"


ENDED = (State.FINISHED, State.CRASHED, State.STOPPED, State.PRUNED)
# A run that has logged nothing for a day after its start is no longer about to.
_LONGEST_WAIT = 86400


class RateGuess(StrEnum):
    """A sentence of advice that guesses at the learning rate, which a sibling run may settle."""

    EITHER_WAY = "The learning rate may be too low or too high."
    MAYBE_LOW = "The learning rate may be too low."
    MAYBE_HIGH = "The learning rate may be too high."
    UNSTABLE = "The learning rate is probably too high."


Sentences = tuple[RateGuess | str, ...]


class Guidance(NamedTuple):
    """What to do about a finding, in the parts that the screen shows apart."""

    sentences: Sentences = ()
    rotation_warning: str = ""
    """That `save_total_limit` is going to delete the last good checkpoint."""
    keep_advice: str = ""
    """The sentence with the `tsmon keep` command that saves it. The screen has a key instead."""
    resume_command: str = ""
    """The line of Python that resumes from that checkpoint."""

    @property
    def remedy(self) -> str:
        """How to fix the fault itself."""
        return " ".join(self.sentences)

    @property
    def words(self) -> str:
        """All of the advice as one text, without the resume command."""
        return " ".join(filter(None, (self.rotation_warning, self.keep_advice, self.remedy)))

    @property
    def rate_guess(self) -> RateGuess | None:
        return next((part for part in self.sentences if isinstance(part, RateGuess)), None)


class Traits(NamedTuple):
    """What a rule states about all of its findings, so that no other code tests its name."""

    spoils: bool
    """The checkpoints after the onset are worse than those before."""
    is_past_its_best: bool = False
    """The metric has turned for good, so a resume from before the onset would only repeat that."""
    is_halt: bool = False
    """The run has crashed, hung or stopped."""
    is_momentary: bool = False
    """It is an event at one step, and so is never said to be over."""
    is_about_the_link: bool = False
    """It is about the link to the run's host, and so is news even if the run wrote nothing."""
    is_about_the_time_limit: bool = False
    """Slurm is going to end the job before its last step."""


@dataclass(frozen=True)
class Finding:
    """Something that is wrong with a run, or worth knowing."""

    rule: str
    severity: Severity
    active: bool
    metric: str | None
    first_step: int
    last_step: int
    message: str
    guidance: Guidance
    traits: Traits
    caused_by: str | None = None
    checkpoint_before: Path | None = None
    last_good_step: int | None = None
    """Set by a rule which knows that the harm began before the log that precedes the onset."""
    subject: str | None = None
    """What tells the findings of one rule apart, such as the text of the user's threshold."""

    @property
    def advice(self) -> str:
        """The guidance as one text, as the JSON and the alerts give it."""
        words, command = self.guidance.words, self.guidance.resume_command
        return f"{words} To resume: {command}" if command else words

    @property
    def spoils(self) -> bool:
        """Whether it still harms the weights, so that later checkpoints are worse."""
        return self.traits.spoils and self.active and self.severity != "note"

    @property
    def calls_for_a_checkpoint(self) -> bool:
        """Whether the user has to go back to a checkpoint."""
        return self.spoils or self.traits.is_halt


class Status(NamedTuple):
    """A run's state and pace at one moment."""

    state: State
    steps_per_second: float | None = None
    elapsed: float | None = None
    ends_at: float | None = None
    silence: float = 0.0
    """For a hung, stopped or silent run, the seconds since it last wrote, in whole minutes."""
    is_silent: bool = False
    """It counts as running, but has not written for far longer than it usually does."""


class Report(NamedTuple):
    """A judged run."""

    run: Run
    status: Status
    findings: tuple[Finding, ...]
    """The worst root cause first, each followed by its consequences."""
    outlook: Outlook | None = None
    """While it is short of its end."""
    placing: Placing | None = None
    """While it has rivals or repeats that are ranked by an evaluation or a reward."""

    @property
    def flags(self) -> list[Finding]:
        """The warnings and errors that no other finding explains."""
        return [
            finding
            for finding in self.findings
            if finding.severity != "note" and finding.caused_by is None
        ]

    @property
    def flag_names(self) -> dict[str, Severity]:
        """The rule of each flag, named once, with the severity of its worst finding."""
        severities: dict[str, Severity] = {}
        for finding in self.flags:
            severities.setdefault(finding.rule, finding.severity)
        return severities

    @property
    def verdict(self) -> Verdict | None:
        """Whether it is worth finishing. None if it has no rival, has crashed or is at its end."""
        return self.outlook.verdict if self.outlook else None

    @property
    def is_winner(self) -> bool:
        """Whether it is the best of its sweep so far."""
        return self.placing is not None and self.placing.place == 1

    @property
    def best(self) -> Best | None:
        """Its best evaluation: by the metric of its sweep if it has one, and else by its own."""
        curves = self.run.curves
        metric = self.placing.metric if self.placing else None
        if metric and metric in curves.history and not curves.is_judged_by_level(metric):
            return curves.best_of(metric)
        return curves.best

    def current(self, metric: str) -> float:
        """Return the number to show for a metric: its level, or its last value.

        An error, such as a loss of 0, is about the last value, which no mean should blur.
        """
        errors = (found for found in self.findings if found.active and found.severity == "error")
        is_broken = any(error.metric == metric for error in errors)
        return self.run.curves.latest(metric) if is_broken else self.run.curves.current(metric)

    def outlook_by(self, metric: str | None) -> Outlook | None:
        """Return the run's outlook, if it is by this metric."""
        return self.outlook if self.outlook and self.outlook.metric == metric else None

    @property
    def worst(self) -> Severity | None:
        """The highest severity among its warnings and errors."""
        levels = [finding.severity for finding in self.findings if finding.severity != "note"]
        return max(levels, key=rank, default=None)

    def is_live(self, now: float) -> bool:
        """Return whether the run is training or is expected to."""
        if self.status.state is State.WAITING:
            return (self.age(now) or 0) < _LONGEST_WAIT
        return self.status.state in (State.RUNNING, State.HUNG, State.QUEUED)

    def age(self, now: float) -> float | None:
        """Return the seconds since the run last wrote."""
        return None if self.run.wrote_at is None else max(0.0, now - self.run.wrote_at)

    def eta(self, now: float) -> float | None:
        """Return the seconds until the run's last step."""
        return None if self.status.ends_at is None else max(0.0, self.status.ends_at - now)


class Snapshot(NamedTuple):
    """All runs at one moment."""

    reports: tuple[Report, ...] = ()
    problems: tuple[Problem, ...] = ()
    """Those that belong to no run: a PATH that is missing, a search that was cut short."""
    pending: int = 0
    """The number of folders and files that have not been read through yet."""
    moved: Mapping[RunId, RunId] = MappingProxyType({})
    """The runs that were a job with no folder, each with the run that it has become."""

    @property
    def has_curves(self) -> bool:
        """Whether there is anything to draw. At the start, reading pauses until it is drawn."""
        return any(report.run.curves.history.size for report in self.reports)
