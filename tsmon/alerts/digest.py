"""`--every`: a regular summary of the live runs."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

from tsmon.alerts import facts
from tsmon.alerts.events import envelope, environment, opening, run_fields
from tsmon.model.report import Report, Snapshot
from tsmon.model.run_id import RunId
from tsmon.query.order import by_urgency
from tsmon.text.lines import Line, line
from tsmon.text.numbers import counted, duration, number
from tsmon.text.safe import safe

# More would not be read on a phone. The JSON has them all.
_MOST_LISTED = 15


class Digest(NamedTuple):
    """One summary of the live runs. It is delivered as an `Alert`."""

    time: float
    reports: Sequence[Report]
    """The live runs, the most urgent first."""
    alerts: bool = True
    mood: str = "info"

    @property
    def headline(self) -> str:
        return f"digest of {counted(len(self.reports), 'live run')}"

    @property
    def run_ids(self) -> Sequence[RunId]:
        return [report.run.id for report in self.reports]

    def in_full(self) -> list[str]:
        lines = [safe(_summary_line(report, self.time)) for report in self.reports[:_MOST_LISTED]]
        if len(self.reports) > _MOST_LISTED:
            lines.append(f"and {len(self.reports) - _MOST_LISTED} more")
        return lines

    def in_brief(self) -> str:
        return "\n".join([f"{self.headline}:", *self.in_full()])

    def lines(self) -> list[Line]:
        body = (line("  ", text) for text in self.in_full())
        return [opening(self.time, "note", self.headline), *body]

    def to_json(self) -> str:
        runs = [
            run_fields(report) | {"host": report.run.host, "flags": list(report.flag_names)}
            for report in self.reports
        ]
        fields = {"run": None, "finding": None, "message": "\n".join(self.in_full()), "runs": runs}
        return json.dumps(envelope("digest", self.time) | fields)

    def variables(self) -> dict[str, str]:
        return environment({"EVENT": "digest", "MESSAGE": "\n".join(self.in_full())})


class Digests:
    """Gives a digest once in each period. A `tick` is a time on a clock that never jumps."""

    def __init__(self, period: float | None, tick: float) -> None:
        self._period = period or math.inf
        self._due = tick + self._period

    def seconds_left(self, tick: float) -> float:
        return max(0.0, self._due - tick)

    def take(self, snapshot: Snapshot, tick: float, now: float) -> list[Digest]:
        """Return a digest if one is due and a run is live, and else none."""
        if tick < self._due:
            return []
        self._due = tick + self._period
        live = [report for report in snapshot.reports if report.is_live(now)]
        return [Digest(now, by_urgency(live, now))] if live else []


def _summary_line(report: Report, now: float) -> str:
    """Return a run's line in a digest: its state, progress, main figures and flags."""
    run, curves = report.run, report.run.curves
    parts = [f"{report.status.state} at {run.step_label}"]
    if (eta := report.eta(now)) is not None:
        parts.append(f"{duration(eta)} left")
    if main := curves.reward if curves.reinforcement else curves.loss:
        parts.append(f"{main.name} {number(main.last)}")
    parts += [f"best {best.metric} {number(best.value)}" for best in facts.bests(curves)]
    parts.append(", ".join(report.flag_names) or "no flags")
    name = f"{run.name} on {run.host}" if run.host else run.name
    return f"{name}: {', '.join(parts)}."
