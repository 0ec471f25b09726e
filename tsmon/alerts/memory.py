"""What has been said of one run, so that each fault is alerted once."""

from collections.abc import Iterator
from typing import NamedTuple

from tsmon.alerts.events import Event
from tsmon.model.evidence import Crash, Life
from tsmon.model.history import EMPTY, History
from tsmon.model.job import Job
from tsmon.model.outlook import Verdict
from tsmon.model.report import ENDED, Finding, Report, State, rank
from tsmon.model.slurm import SlurmJob
from tsmon.runs.compare import agree

# A fault that comes back within this time is the same one, flapping.
_FLAP_SECONDS = 3600
_BEFORE_THE_START = 0.0


class _Alerted(NamedTuple):
    finding: Finding
    time: float


class AlertMemory:
    """Turns one run's successive reports into events, and remembers which were alerted.

    Until a run writes new data its findings may be an old attempt's, so they are held back.
    """

    def __init__(self, report: Report, *, is_new: bool) -> None:
        """Begin with a run's first report. With `is_new`, all that it shows is news."""
        self.report = report
        self.fresh = False
        """Whether it has written new data since the start."""
        self._history: History = EMPTY
        self._state: State | None = None
        self._has_old_crash = False
        self._finished_at: int | None = None
        self._was_told_to_stop = False
        self._active: dict[str, Finding] = {}
        self._alerted: dict[str, _Alerted] = {}
        if not is_new:
            self._take_as_known(report)

    def take(self, report: Report, now: float) -> list[Event]:
        """Take a run's next report, and return the events since the last one."""
        self._note_progress(report)
        self._forget_what_is_over(report)
        self.report, self._history = report, report.run.curves.history
        flagged = self._flagged()
        events = [
            *self._change_of_state(now),
            *self._resolved(flagged, now),
            *self._announced(flagged, now),
        ]
        for finding in flagged.values():
            if self._is_news(finding, now):
                self._alerted[_key(finding)] = _Alerted(finding, now)
        return events

    def verdict(self, now: float) -> Iterator[Event]:
        """Yield an event at the first `stop` verdict only, since a close one comes and goes."""
        report = self.report
        should_stop = report.verdict is Verdict.STOP
        is_training = self.fresh and report.status.state is State.RUNNING
        if should_stop and is_training and not self._was_told_to_stop:
            self._was_told_to_stop = True
            yield Event("verdict", now, report, alerts=True)

    def _take_as_known(self, report: Report) -> None:
        """Note what had happened before tsmon started, so that it is not alerted."""
        self._history, self._state = report.run.curves.history, report.status.state
        self._has_old_crash = report.run.find(Crash) is not None
        for finding in report.findings:
            tells_of_its_end = finding.traits.is_halt and report.status.state in ENDED
            if tells_of_its_end or not finding.active:
                self._alerted[_key(finding)] = _Alerted(finding, _BEFORE_THE_START)

    def _note_progress(self, report: Report) -> None:
        """Set `fresh` if the run has logged, stepped, crashed or died since the last report."""
        run, state, life = report.run, report.status.state, report.run.find(Life)
        # The next attempt's first lines follow the last one's traceback, and do not make that news.
        if run.find(Crash) is None:
            self._has_old_crash = False
        slurm = run.find(SlurmJob)
        is_past = self._has_old_crash or (slurm is not None and slurm.is_past)
        has_crashed = state is State.CRASHED and not is_past
        has_died = state is State.STOPPED and life is not None and life.seen
        # A new connection knows nothing of what was written while the link was down.
        was_watched = run.changed_while_watched or self.report.run.is_stale
        has_logged = was_watched and _has_grown(self._history, run.curves.history)
        # A job on this host can go 500 steps with only its bar to show for it.
        has_stepped = bool(slurm or run.find(Job)) and 0 < self.report.run.step < run.step
        self.fresh |= has_crashed or has_died or has_logged or has_stepped

    def _forget_what_is_over(self, report: Report) -> None:
        """Forget the alerts that a restart has undone, since a repeat would be news."""
        run = report.run
        has_gone_back = run.step < self.report.run.step
        is_running = report.status.state is State.RUNNING and run.find(Crash) is None
        if has_gone_back:
            self._finished_at = None
            self._was_told_to_stop = False
        for key, old in list(self._alerted.items()):
            is_undone = has_gone_back and old.finding.last_step > run.step
            if is_undone or (is_running and old.finding.traits.is_halt):
                del self._alerted[key]

    def _flagged(self) -> dict[str, Finding]:
        """Return the warnings and errors that count now, the first of each kind, by `_key`."""
        life = self.report.run.find(Life)
        # A process that was already gone at the first look died before tsmon started.
        may_have_lived = life is None or life.seen
        flagged: dict[str, Finding] = {}
        for finding in self.report.findings:
            counts = self.fresh or (may_have_lived and finding.traits.is_halt)
            counts |= finding.traits.is_about_the_link
            if counts and finding.severity != "note":
                flagged.setdefault(_key(finding), finding)
        return flagged

    def _change_of_state(self, now: float) -> Iterator[Event]:
        """Yield an event if the state has changed. Only a new finish is worth an alert."""
        state, step = self.report.status.state, self.report.run.step
        if state is self._state:
            return
        self._state = state
        has_finished = state is State.FINISHED and self.fresh and self._finished_at != step
        if has_finished:
            self._finished_at = step
        yield Event("state", now, self.report, alerts=has_finished)

    def _resolved(self, flagged: dict[str, Finding], now: float) -> Iterator[Event]:
        """Yield an event for each announced finding that has ceased to be active."""
        for key, was in list(self._active.items()):
            if key not in flagged or not flagged[key].active:
                del self._active[key]
                finding = next((found for found in self.report.findings if _key(found) == key), was)
                yield Event("resolved", now, self.report, finding)

    def _announced(self, flagged: dict[str, Finding], now: float) -> Iterator[Event]:
        """Yield an event for each root cause that is new or has come back."""
        for finding in flagged.values():
            is_news = self._is_news(finding, now)
            is_back = finding.active and self.fresh and _key(finding) not in self._active
            if finding.caused_by or not (is_news or is_back):
                continue
            if finding.active:
                self._active[_key(finding)] = finding
            alerts = is_news and not self._was_told_by_its_effect(finding)
            yield Event("finding", now, self.report, finding, alerts=alerts)

    def _is_news(self, finding: Finding, now: float) -> bool:
        """Whether a finding was never alerted, has got worse, or returns after a long calm."""
        old = self._alerted.get(_key(finding))
        if old is None or rank(finding.severity) > rank(old.finding.severity):
            return True
        if finding.metric is None:  # It is not of a curve, and moves along with the run.
            return False
        return finding.first_step > old.finding.last_step and now - old.time > _FLAP_SECONDS

    def _was_told_by_its_effect(self, cause: Finding) -> bool:
        """Whether a consequence of this root cause has been alerted already."""
        effects = (
            finding.rule for finding in self.report.findings if finding.caused_by == cause.rule
        )
        told = [self._alerted[rule] for rule in effects if rule in self._alerted]
        return any(
            old.time != _BEFORE_THE_START and rank(old.finding.severity) >= rank(cause.severity)
            for old in told
        )


def _key(finding: Finding) -> str:
    """Return what makes two findings one fault: their rule, and the user's threshold if any."""
    return f"{finding.rule} {finding.subject}" if finding.subject else finding.rule


def _has_grown(before: History, after: History) -> bool:
    """Whether a history has new or other entries. One that has only lost some has not grown."""
    if after.size > before.size or after.last_step > before.last_step:
        return True
    return agree(before, after) is False
