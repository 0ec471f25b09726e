"""Finds the events between one Snapshot and the next."""

from collections.abc import Mapping
from copy import copy
from typing import NamedTuple

from tsmon.alerts import news
from tsmon.alerts.events import Event
from tsmon.alerts.memory import AlertMemory
from tsmon.alerts.sent import SentAlerts
from tsmon.debug import describe_fault
from tsmon.model.report import Report, Snapshot
from tsmon.model.run_id import RunId
from tsmon.remote.places import format_place

# The two names of a renamed run are seen to go and to come within this time, in either order.
_RENAME_SECONDS = 120


class SentByRun(NamedTuple):
    """What an earlier follower had told, by each run's place, and when it last looked."""

    time: float
    runs: Mapping[str, SentAlerts]


class Tracker:
    """Keeps a memory of each run, and turns each snapshot into events."""

    def __init__(self, *, verdicts: bool = False, sent: SentByRun | None = None) -> None:
        """Begin with no run known. With `verdicts`, a `stop` verdict in a sweep is news too."""
        self._verdicts = verdicts
        self._sent_before = dict(sent.runs) if sent else {}
        self._since = sent.time if sent else None
        self.started = False
        """Whether what was there at the start has been read."""
        self._runs: dict[RunId, AlertMemory] = {}
        """The oldest first."""
        self._gone: dict[AlertMemory, float] = {}
        """The runs that have just vanished, each with the time of that."""
        self._lost_hosts: set[str | None] = set()

    def update(self, snapshot: Snapshot, now: float) -> list[Event]:
        """Return the events since the last snapshot. There are none until all is first read."""
        if snapshot.pending and not self.started:
            return []
        self._since = self._since or now
        self._note_the_gone(snapshot, now)
        # The logs of a new run may be among what is still unread.
        reports = [
            report
            for report in snapshot.reports
            if not report.run.loading and (report.run.id in self._runs or not snapshot.pending)
        ]
        first_seen = {report.run.id for report in reports} - self._runs.keys()
        for report in reports:  # All are known before one is asked whether it is a copy.
            if report.run.id in first_seen:
                self._runs[report.run.id] = AlertMemory(report, self._since, self._is_copy)
        events: list[Event] = []
        for report in reports:
            try:
                events += self._events_of(report, now, is_first=report.run.id in first_seen)
            except Exception as error:  # One run's fault must not end the others' alerts.
                describe_fault(error, "the alerts")
        self.started = True
        return self._once_a_host(events, snapshot)

    @property
    def memories(self) -> list[AlertMemory]:
        """The memory of each run that has been read through."""
        return list(self._runs.values())

    def sent_so_far(self, now: float) -> SentByRun:
        """Return what has been told so far, as a copy that another thread may read."""
        runs = {}
        for run_id, memory in self._runs.items():
            sent = runs[format_place(run_id)] = copy(memory.sent)
            sent.findings = dict(sent.findings)
        return SentByRun(now, runs)

    def _note_the_gone(self, snapshot: Snapshot, now: float) -> None:
        """Set aside the vanished runs. A folder that is made again holds a new run."""
        for old, new in snapshot.moved.items():
            if old in self._runs:  # What was said of a job holds for the run that it has become.
                self._runs[new] = self._runs.pop(old)
        if snapshot.pending:
            return
        present = {report.run.id for report in snapshot.reports}
        for run_id in self._runs.keys() - present:
            self._gone[self._runs.pop(run_id)] = now
        self._gone = {
            memory: time for memory, time in self._gone.items() if now - time < _RENAME_SECONDS
        }

    def _events_of(self, report: Report, now: float, *, is_first: bool) -> list[Event]:
        """Return a run's new events. One that has come back keeps what was sent of it."""
        run_id = report.run.id
        memory = self._runs[run_id]
        if former := self._former_self(memory, report, now, is_first=is_first):
            del self._gone[former]
            memory = self._runs[run_id] = former
        elif is_first:
            self._begin(memory, now)
        elif memory.report is report and not memory.owes_its_finish:
            return []
        events = memory.take(report, now)
        return [*events, *memory.verdict(now)] if self._verdicts else events

    def _begin(self, memory: AlertMemory, now: float) -> None:
        """Set up the memory of a run that is seen for the first time.

        A run that was there at the start, or is known from before a restart, differs from one that
        appears later.
        """
        # A host can answer after the start.
        sent = self._sent_before.pop(format_place(memory.report.run.id), None)
        if sent or not self.started:
            memory.begin_at_the_start(sent)
        else:
            memory.begin_later(now)

    def _former_self(
        self, memory: AlertMemory, report: Report, now: float, *, is_first: bool
    ) -> AlertMemory | None:
        """Return the memory of the vanished run that has been renamed to this one, if any."""
        is_recent = memory.appeared_at is not None and now - memory.appeared_at < _RENAME_SECONDS
        if not (is_first or (is_recent and not memory.fresh)):
            return None
        return next(
            (gone for gone in self._gone if news.is_copy(gone.report.run, report.run)), None
        )

    def _is_copy(self, memory: AlertMemory) -> bool:
        """Return whether another run has all that this one shows. Of equals, the first is none."""
        run, is_older = memory.report.run, True
        for other in (*self._gone, *self._runs.values()):
            original = other.report.run
            is_older &= other is not memory
            if original.step < run.step:
                continue
            comes_first = is_older or original.step > run.step or other.has_a_job
            if comes_first and news.is_copy(run, original):
                return True
        return False

    def _once_a_host(self, events: list[Event], snapshot: Snapshot) -> list[Event]:
        """Return the events, of which only the first on each lost link is an alert."""
        self._lost_hosts &= {
            report.run.id.host for report in snapshot.reports if report.run.is_stale
        }
        kept = []
        for event in events:
            host = event.report.run.id.host
            is_of_the_link = event.finding is not None and event.finding.traits.is_about_the_link
            is_repeat = is_of_the_link and host in self._lost_hosts
            if is_of_the_link and event.alerts:
                self._lost_hosts.add(host)
            kept.append(event._replace(alerts=False) if is_repeat else event)
        return kept
