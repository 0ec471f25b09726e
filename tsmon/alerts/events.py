"""An event, and its forms for people and programs. The JSON and the variables are a contract."""

import json
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from tsmon.model.verdict import Finding, Report
from tsmon.output.document import SCHEMA, finding_fields
from tsmon.text.safe import safe


class Event(NamedTuple):
    kind: Literal["finding", "resolved", "state"]
    time: float
    report: Report
    finding: Finding | None = None
    alerts: bool = False
    """Whether it is worth interrupting someone for. The rest are only printed."""

    @property
    def message(self) -> str:
        if self.finding is None:
            return f"{self.report.status.state.value.capitalize()} at {self.report.run.position}."
        if self.kind == "resolved":
            return "No longer active."
        return self.finding.message

    @property
    def headline(self) -> str:
        what = self.finding.rule if self.finding else self.report.status.state.value
        return safe(f"{self.report.run.name}: {what}")

    def to_json(self) -> str:
        run = self.report.run
        return json.dumps(
            {
                "schema": SCHEMA,
                "event": self.kind,
                "time": datetime.fromtimestamp(self.time, UTC).isoformat(timespec="seconds"),
                "run": {
                    "name": run.name,
                    "path": str(run.path),
                    "state": self.report.status.state,
                    "step": run.step,
                },
                "finding": finding_fields(self.finding) if self.finding else None,
            }
        )

    def variables(self) -> dict[str, str]:
        run = self.report.run
        rule = severity = ""
        if self.finding:
            rule, severity = self.finding.rule, self.finding.severity
        return {
            "TSMON_EVENT": self.kind,
            "TSMON_RUN": safe(run.name),
            "TSMON_PATH": str(run.path),
            "TSMON_STATE": self.report.status.state.value,
            "TSMON_STEP": str(run.step),
            "TSMON_RULE": rule,
            "TSMON_SEVERITY": severity,
            "TSMON_MESSAGE": safe(self.message),
        }
