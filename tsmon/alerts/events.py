"""An event, and its forms for people and programs. The JSON and the variables are a contract."""

import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from tsmon.alerts import facts
from tsmon.model.action_result import ActionResult
from tsmon.model.report import SYMBOLS, Finding, Report, Severity, State
from tsmon.model.run_id import RunId
from tsmon.output.document import SCHEMA, finding_fields
from tsmon.output.outlook import advice_on
from tsmon.remote.places import format_place
from tsmon.text.lines import Line, line
from tsmon.text.safe import safe

_VARIABLES = (
    *("EVENT", "RUN", "PATH", "STATE", "STEP"),
    *("RULE", "SEVERITY", "MESSAGE", "HOST", "CHECKPOINT"),
)
_MOODS: dict[Severity, str] = {"error": "failure", "warning": "warning", "note": "success"}


class Alert(Protocol):
    """What can be printed and delivered: an event or a digest. All its text is safe to show."""

    @property
    def time(self) -> float: ...

    @property
    def alerts(self) -> bool: ...

    @property
    def headline(self) -> str: ...

    @property
    def mood(self) -> str:
        """How bad it is, in apprise's words."""

    @property
    def run_ids(self) -> Sequence[RunId]:
        """The runs that it is about."""

    def in_full(self) -> list[str]:
        """Return the lines of a notification that is about this alone."""

    def in_brief(self) -> str:
        """Return its part of a notification that it shares with others."""

    def lines(self) -> list[Line]:
        """Return the lines that `check --follow` prints for it."""

    def to_json(self) -> str: ...

    def variables(self) -> dict[str, str]: ...


class Event(NamedTuple):
    """One change of one run: a new or resolved finding, a new state, a verdict or an action."""

    kind: Literal["finding", "resolved", "state", "verdict", "action"]
    time: float
    report: Report
    finding: Finding | None = None
    alerts: bool = False
    """Whether it is worth interrupting someone for. The rest are only printed."""
    result: ActionResult | None = None
    """What the guard did, in an event of the kind `action`."""

    @property
    def message(self) -> str:
        """The sentence that says what happened: an action, a finding, a verdict or a state."""
        if self.result:
            return self.result.message
        if self.finding:
            return "No longer active." if self.kind == "resolved" else self.finding.message
        if self.kind == "verdict":
            return advice_on(self.report, self.report.outlook, self.time)
        if self.report.status.state is State.FINISHED:
            return facts.finish(self.report)
        return f"{self.report.status.state.value.capitalize()} at {self.report.run.step_label}."

    @property
    def headline(self) -> str:
        """The run's name, and in a word or two what the event is about."""
        what = self.finding.rule if self.finding else self.report.status.state.value
        if self.kind == "verdict":
            what = "worth stopping"
        if self.result:
            what = "guard"
        return safe(f"{self.report.run.name}: {what}")

    @property
    def mood(self) -> str:
        """The type of the notification, such as `info` or `failure`."""
        if self.result:
            return "info" if self.result.is_done else "failure"
        if self.kind == "verdict":
            return "info"
        return _MOODS[self.finding.severity if self.finding else "note"]

    @property
    def run_ids(self) -> Sequence[RunId]:
        return [self.report.run.id]

    @property
    def checkpoint(self) -> Path | None:
        """The checkpoint that the event names: the guard's, or else the one for its finding."""
        if self.result:
            return self.result.checkpoint
        return facts.checkpoint(self.report, self.finding)

    def in_full(self) -> list[str]:
        advice = self.finding.advice if self.finding else ""
        parts = [self.message, self._whereabouts, advice, format_place(self.report.run.id)]
        return [safe(part) for part in parts if part]

    def in_brief(self) -> str:
        return safe(f"{self.headline}. {self.message} {self._whereabouts}".rstrip())

    @property
    def _whereabouts(self) -> str:
        """The sentences on the host, the step and the checkpoint that the message lacks."""
        if self.finding:
            return facts.whereabouts(self.report, self.finding)
        host = self.report.run.host  # The message has the rest.
        return f"On {host}." if host else ""

    def lines(self) -> list[Line]:
        """Return the event as a terminal shows it, with the advice if it is a new finding."""
        subject = self.report.run.name if self.kind == "state" else self.headline
        severity: Severity = "note"
        advice = ""
        if self.kind == "finding" and self.finding:
            severity, advice = self.finding.severity, self.finding.advice
        if self.result and not self.result.is_done:
            severity = "warning"
        body = f": {self.message} "
        return [opening(self.time, severity, subject) + line(body, (advice, "dim"))]

    def to_json(self) -> str:
        fields = envelope(self.kind, self.time) | {
            "run": run_fields(self.report),
            "finding": finding_fields(self.finding) if self.finding else None,
            "message": self.message,
            "host": self.report.run.host,
            "checkpoint": str(self.checkpoint) if self.checkpoint else None,
        }
        if self.result:
            fields["action"] = {"name": self.result.action, "done": self.result.is_done}
        return json.dumps(fields)

    def variables(self) -> dict[str, str]:
        """Return the `TSMON_` variables that an `--exec` command gets."""
        run, checkpoint = self.report.run, self.checkpoint
        values = {
            "EVENT": self.kind,
            "RUN": safe(run.name),
            "PATH": format_place(run.id),
            "STATE": self.report.status.state.value,
            "STEP": str(run.step),
            "MESSAGE": safe(self.message),
            "HOST": safe(run.host or ""),
            "CHECKPOINT": format_place(run.id._replace(path=checkpoint)) if checkpoint else "",
        }
        if self.finding:
            values |= {"RULE": self.finding.rule, "SEVERITY": self.finding.severity}
        return environment(values)


def opening(when: float, severity: Severity, subject: str) -> Line:
    """Return the start of a line of `check --follow`: the time, a symbol and the subject."""
    stamp = time.strftime("%Y-%m-%d %H:%M:%S ", time.localtime(when))
    return line((stamp, "dim"), (SYMBOLS[severity], severity), " ", (subject, "bold"))


def envelope(kind: str, when: float) -> dict[str, Any]:
    """Return the JSON fields that every event and digest has."""
    stamp = datetime.fromtimestamp(when, UTC).isoformat(timespec="seconds")
    return {"schema": SCHEMA, "event": kind, "time": stamp}


def run_fields(report: Report) -> dict[str, Any]:
    run = report.run
    return {"name": run.name, "path": str(run.path), "state": report.status.state, "step": run.step}


def environment(values: dict[str, str]) -> dict[str, str]:
    """Return every `TSMON_` variable, empty if it has no value, so that none is inherited."""
    return {f"TSMON_{name}": values.get(name, "") for name in _VARIABLES}
