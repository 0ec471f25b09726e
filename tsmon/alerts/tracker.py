"""What is news: the events between one Snapshot and the next, each alerted once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tsmon.alerts.events import Event
from tsmon.model.history import EMPTY, History
from tsmon.model.verdict import ENDED, PROCESS_RULES, Finding, Report, Snapshot, State, rank
from tsmon.runs.agreement import agree

# A fault that comes back within this time is the same one, flapping.
_FLAP_SECONDS = 3600


class _Alerted(NamedTuple):
    finding: Finding
    time: float


@dataclass
class _Memory:
    report: Report
    history: History
    state: State | None
    old_crash: bool = False
    fresh: bool = False
    """Whether it has written new data since the start."""
    active: dict[str, Finding] = field(default_factory=dict)
    alerted: dict[str, _Alerted] = field(default_factory=dict)
    finished_at: int | None = None


class Tracker:
    """Until a run writes new data, its findings may be those of an attempt that is over, so they are held back."""

    def __init__(self) -> None:
        self.started = False
        self._runs: dict[Path, _Memory] = {}

    def update(self, snapshot: Snapshot, now: float) -> list[Event]:
        if snapshot.pending and not self.started:
            return []
        events: list[Event] = []
        for report in snapshot.reports:
            memory = self._runs.get(report.run.path)
            # The logs of a new run may be among what is still unread.
            if (
                report.run.loading
                or (memory is None and snapshot.pending)
                or (memory and memory.report is report)
            ):
                continue
            memory = self._runs[report.run.path] = memory or self._meet(report, now)
            events += _changes(memory, report, now)
        self.started = True
        if not snapshot.pending:  # A folder that is deleted and made again holds a new run.
            self._runs = {
                path: self._runs[path]
                for report in snapshot.reports
                if (path := report.run.path) in self._runs
            }
        return events

    def fresh(self, snapshot: Snapshot) -> list[Report]:
        """The runs that have written new data since the start."""
        known = (self._runs.get(report.run.path) for report in snapshot.reports)
        return [memory.report for memory in known if memory and memory.fresh]

    def _meet(self, report: Report, now: float) -> _Memory:
        if self.started and report.run.changed_while_watched:
            return _Memory(report, EMPTY, None)
        over = (
            f
            for f in report.findings
            if not f.active or (f.rule in PROCESS_RULES and report.status.state in ENDED)
        )
        alerted = {finding.rule: _Alerted(finding, 0.0) for finding in over}
        return _Memory(
            report,
            report.run.curves.history,
            report.status.state,
            report.run.crash is not None,
            alerted=alerted,
        )


def _has_news(before: History, after: History) -> bool:
    """False if nothing was added: a new attempt's start-up lines add nothing, and an emptied log only takes away."""
    return (
        after.size > before.size
        or after.last_step > before.last_step
        or agree(before, after) is False
    )


def _changes(memory: _Memory, report: Report, now: float) -> Iterator[Event]:
    run, state = report.run, report.status.state
    # The next attempt's first lines come after the last one's traceback, and do not make that news.
    memory.old_crash &= run.crash is not None
    died = (state is State.CRASHED and not memory.old_crash) or (
        state is State.STOPPED and run.process_seen
    )
    memory.fresh |= died or (
        run.changed_while_watched and _has_news(memory.history, run.curves.history)
    )
    if (
        run.step < memory.report.run.step
    ):  # What a restart has undone may happen again, and would be news.
        memory.alerted = {
            rule: old for rule, old in memory.alerted.items() if old.finding.last_step <= run.step
        }
        memory.finished_at = None
    if state is State.RUNNING and run.crash is None:
        memory.alerted = {
            rule: old for rule, old in memory.alerted.items() if rule not in PROCESS_RULES
        }
    if state is not memory.state:
        finished = state is State.FINISHED and memory.fresh and memory.finished_at != run.step
        memory.finished_at = run.step if finished else memory.finished_at
        yield Event("state", now, report, alerts=finished)
    memory.report, memory.state, memory.history = report, state, run.curves.history

    # A process that was already gone at the first look died before tsmon started.
    may_have_lived = run.process_alive is not False or run.process_seen
    flagged: dict[str, Finding] = {}
    for finding in report.findings:
        if finding.severity != "note" and (
            memory.fresh or (finding.rule in PROCESS_RULES and may_have_lived)
        ):
            flagged.setdefault(finding.rule, finding)
    for rule in [rule for rule in memory.active if rule not in flagged or not flagged[rule].active]:
        was = memory.active.pop(rule)
        yield Event(
            "resolved", now, report, next((f for f in report.findings if f.rule == rule), was)
        )
    for finding in flagged.values():
        if event := _announce(memory, finding, now):
            yield event
    for finding in flagged.values():
        if _is_news(memory.alerted.get(finding.rule), finding, now):
            memory.alerted[finding.rule] = _Alerted(finding, now)


def _announce(memory: _Memory, finding: Finding, now: float) -> Event | None:
    news = _is_news(memory.alerted.get(finding.rule), finding, now)
    if finding.caused_by or not (
        news or (finding.active and memory.fresh and finding.rule not in memory.active)
    ):
        return None
    if finding.active:
        memory.active[finding.rule] = finding
    # A root cause that shows after its consequence is the same fault.
    effects = (
        memory.alerted.get(f.rule) for f in memory.report.findings if f.caused_by == finding.rule
    )
    told = any(
        old and old.time and rank(old.finding.severity) >= rank(finding.severity) for old in effects
    )
    return Event("finding", now, memory.report, finding, alerts=news and not told)


def _is_news(old: _Alerted | None, finding: Finding, now: float) -> bool:
    if old is None or rank(finding.severity) > rank(old.finding.severity):
        return True
    # The findings that are not of a curve move along with the run.
    return (
        finding.metric is not None
        and finding.first_step > old.finding.last_step
        and now - old.time > _FLAP_SECONDS
    )
