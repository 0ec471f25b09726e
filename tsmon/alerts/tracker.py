"""What is news: the events between one Snapshot and the next."""

from tsmon.alerts.events import Event
from tsmon.alerts.memory import AlertMemory
from tsmon.debug import describe_fault
from tsmon.model.report import Report, Snapshot
from tsmon.model.run_id import RunId


class Tracker:
    """Keeps a memory of each run, and turns each snapshot into events."""

    def __init__(self, *, verdicts: bool = False) -> None:
        """Begin with no run known. With `verdicts`, a `stop` verdict in a sweep is news too."""
        self._verdicts = verdicts
        self.started = False
        """Whether what was there at the start has been read."""
        self._runs: dict[RunId, AlertMemory] = {}

    def update(self, snapshot: Snapshot, now: float) -> list[Event]:
        """Return the events since the last snapshot. There are none until all is first read."""
        if snapshot.pending and not self.started:
            return []
        for old, new in snapshot.moved.items():
            if old in self._runs:  # What was said of a job holds for the run that it has become.
                self._runs[new] = self._runs.pop(old)
        events: list[Event] = []
        for report in snapshot.reports:
            # The logs of a new run may be among what is still unread.
            may_lack_logs = snapshot.pending > 0 and report.run.id not in self._runs
            if report.run.loading or may_lack_logs:
                continue
            try:
                events += self._news_of(report, now)
            except Exception as error:  # One run's fault must not end the others' alerts.
                describe_fault(error, "the alerts")
        self.started = True
        if not snapshot.pending:  # A folder that is deleted and made again holds a new run.
            present = {report.run.id for report in snapshot.reports}
            self._runs = {
                run_id: memory for run_id, memory in self._runs.items() if run_id in present
            }
        return events

    def fresh(self, snapshot: Snapshot) -> list[Report]:
        """Return the runs that have written new data since the start."""
        known = (self._runs.get(report.run.id) for report in snapshot.reports)
        return [memory.report for memory in known if memory and memory.fresh]

    def _news_of(self, report: Report, now: float) -> list[Event]:
        memory = self._runs.get(report.run.id)
        if memory and memory.report is report:
            return []
        if memory is None:
            is_new = self.started and report.run.changed_while_watched
            memory = self._runs[report.run.id] = AlertMemory(report, is_new=is_new)
        events = memory.take(report, now)
        return [*events, *memory.verdict(now)] if self._verdicts else events
