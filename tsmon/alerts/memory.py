"""Turns one run's successive reports into events, so that each fault is alerted once."""

from collections.abc import Callable, Iterator

from tsmon.alerts import news
from tsmon.alerts.events import Event
from tsmon.alerts.sent import BEFORE_THE_START, SentAlerts, SentFinding
from tsmon.health import resume
from tsmon.health.status import is_wrapping_up
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.evidence import Crash, Life
from tsmon.model.outlook import Verdict
from tsmon.model.report import ENDED, Finding, Report, State, rank
from tsmon.model.run import Run

# A fault that comes back within this time is the same one, flapping.
_FLAP_SECONDS = 3600


class AlertMemory:
    """Follows one run, and remembers what was alerted.

    Until a run has news its findings may be an old attempt's, so they are held back.
    """

    def __init__(
        self, report: Report, since: float, is_copy: Callable[["AlertMemory"], bool]
    ) -> None:
        """Begin with a run's first report. Call one of the `begin` methods next.

        A job counts if it has lived `since` that time. `is_copy` tells whether all that a run shows
        was seen under another name.
        """
        self.report = report
        self.sent = SentAlerts()
        self.fresh = False
        """Whether it has had news since the start."""
        self.appeared_at: float | None = None
        """When its files appeared, if that was after the start."""
        self._since = since
        self._is_copy = is_copy
        self._state: State | None = None
        self._has_old_crash = False
        self._step_at_first_log: int | None = None
        """The step that the run had when tsmon first saw a log of it."""
        self._active: dict[str, Finding] = {}

    def begin_at_the_start(self, sent: SentAlerts | None) -> None:
        """Begin with a run that was there at the start, and what an earlier follower told of it."""
        run, state = self.report.run, self.report.status.state
        if sent is None:
            self._begin_unless_old()
            return
        self.sent = sent
        has_ended_meanwhile = state in ENDED and (sent.was_training or run.step != sent.step)
        has_gone_on = run.step > sent.step and not run.starting
        self.fresh = (has_ended_meanwhile or has_gone_on) and not self.is_copy
        if self.fresh:
            self._state = State.RUNNING
        else:
            self._take_as_known()

    def begin_later(self, now: float) -> None:
        """Begin with a run that has appeared since the start."""
        self.appeared_at = now
        self._begin_unless_old()
        self._state = None  # It is worth a line, though not an alert.

    @property
    def has_a_job(self) -> bool:
        return news.has_had_a_job(self.report.run, self._since)

    @property
    def is_copy(self) -> bool:
        """Whether it has no job of its own, and nothing that was not seen under another name."""
        return not self.has_a_job and self._is_copy(self)

    @property
    def is_genuine(self) -> bool:
        """Whether it is known to be trained, and is no copy or download."""
        return self.fresh or (self._is_known_to_train and not self.is_copy)

    @property
    def owes_its_finish(self) -> bool:
        """Whether it has reached its last step, and the event for that awaits its last save."""
        return self.report.status.state is State.FINISHED and self._state is not State.FINISHED

    def take(self, report: Report, now: float) -> list[Event]:
        """Take a run's next report, and return the events since the last one."""
        before, self.report = self.report.run, report
        self._note_news(before)
        if self._step_at_first_log is None and report.run.logs:
            self._step_at_first_log = report.run.curves.history.last_step
        self._forget_what_is_over(now)
        flagged = self._flagged()
        events = [
            *self._change_of_state(now),
            *self._resolved(flagged, now),
            *self._announced(flagged, now),
        ]
        for finding in flagged.values():
            if self._is_unsent(finding, now):
                self.sent.findings[_key(finding)] = SentFinding.of(finding, now)
        self._note_broken_save(events)
        is_training = report.is_live(now) or self.owes_its_finish
        self.sent.was_training = is_training and self._is_known_to_train
        self.sent.step = report.run.step
        return events

    def verdict(self, now: float) -> Iterator[Event]:
        """Yield an event at the first `stop` verdict only, since a close one comes and goes."""
        report = self.report
        should_stop = report.verdict is Verdict.STOP
        is_training = self.fresh and report.status.state is State.RUNNING
        if should_stop and is_training and not self.sent.has_verdict:
            self.sent.has_verdict = True
            yield Event("verdict", now, report, alerts=True)

    @property
    def _is_known_to_train(self) -> bool:
        """Whether the run is more than files that have appeared."""
        return self.fresh or self.appeared_at is None or self.has_a_job

    def _begin_unless_old(self) -> None:
        """Take all that the run shows as news if it was trained since the start, else as known."""
        run, has_appeared = self.report.run, self.appeared_at is not None
        if news.was_trained_since(run, self._since, has_appeared=has_appeared) and not self.is_copy:
            self.fresh = bool(run.curves.history.size)
        else:
            self._take_as_known()

    def _take_as_known(self) -> None:
        """Note what had happened before tsmon saw the run, so that it is not alerted."""
        report = self.report
        self._state = report.status.state
        self._has_old_crash = report.run.find(Crash) is not None
        for finding in report.findings:
            tells_of_its_end = finding.traits.is_halt and report.status.state in ENDED
            if tells_of_its_end or not finding.active:
                known = SentFinding.of(finding, BEFORE_THE_START)
                self.sent.findings.setdefault(_key(finding), known)

    def _note_news(self, before: Run) -> None:
        """Set `fresh` if the run has logged, stepped, crashed or died since the last report."""
        report = self.report
        # The next attempt's first lines follow the last one's traceback, and do not make that news.
        if report.run.find(Crash) is None:
            self._has_old_crash = False
        if self.fresh:
            return
        has_crashed = news.has_crashed(report) and not self._has_old_crash
        has_died = news.has_died(report) and self._is_known_to_train
        has_died &= self._state is not State.STOPPED
        has_grown = news.has_grown(before, report.run, has_a_job=self.has_a_job)
        first_step = self._step_at_first_log
        has_logged = first_step is not None and news.has_logged_past(before, report.run, first_step)
        self.fresh = (has_crashed or has_died or has_grown or has_logged) and not self.is_copy
        if self.fresh and has_logged and report.status.state is State.FINISHED:
            self._state = State.RUNNING  # Its finish may have been taken for a download's.

    def _forget_what_is_over(self, now: float) -> None:
        """Forget the alerts that a restart or a long calm has undone, since a repeat is news."""
        run, sent = self.report.run, self.sent
        has_gone_back = run.step < sent.step
        is_running = self.report.status.state is State.RUNNING and run.find(Crash) is None
        if has_gone_back:
            sent.finished_at, sent.has_verdict = None, False
        present = set(map(_key, self.report.findings))
        for key, old in list(sent.findings.items()):
            is_undone = has_gone_back and old.last_step > run.step
            was_long_clear = old.cleared_at is not None and now - old.cleared_at > _FLAP_SECONDS
            is_undone |= is_running and old.is_halt
            if is_undone or was_long_clear:
                del sent.findings[key]
            elif (key in present) != (old.cleared_at is None):
                sent.findings[key] = old._replace(cleared_at=None if key in present else now)

    def _flagged(self) -> dict[str, Finding]:
        """Return the warnings and errors that count now, the first of each kind, by `_key`."""
        flagged: dict[str, Finding] = {}
        for finding in self.report.findings:
            if finding.severity != "note" and self._counts(finding):
                flagged.setdefault(_key(finding), finding)
        return flagged

    def _counts(self, finding: Finding) -> bool:
        """Return whether a finding is of the training that goes on, and is ready to be told."""
        run = self.report.run
        if self.fresh:
            # A few more steps will tell a lone NaN from NaN weights, and one alert will do.
            nans = run.curves.nans
            is_open = nans is not None and nans.is_ongoing and finding.last_step == nans.last
            return finding.active or not is_open or self.report.status.state is not State.RUNNING
        if finding.traits.is_about_the_link:
            return True
        life = run.find(Life)
        # A process that was already gone at the first look died before tsmon started.
        may_have_lived = self._is_known_to_train and (life is None or life.seen)
        if not (finding.traits.is_halt and may_have_lived):
            return False
        return _key(finding) in self.sent.findings or not self.is_copy

    def _change_of_state(self, now: float) -> Iterator[Event]:
        """Yield an event if the state has changed. Only a new finish is worth an alert."""
        state, run = self.report.status.state, self.report.run
        if state is self._state:
            return
        is_unsent_finish = state is State.FINISHED and self.fresh
        is_unsent_finish &= self.sent.finished_at != run.step
        if is_unsent_finish:
            if is_wrapping_up(run, now):  # The last checkpoint may yet be the best.
                return
            self.sent.finished_at = run.step
        self._state = state
        yield Event("state", now, self.report, alerts=is_unsent_finish)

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
            is_unsent = self._is_unsent(finding, now)
            is_back = finding.active and self.fresh and _key(finding) not in self._active
            if finding.caused_by or not (is_unsent or is_back):
                continue
            if finding.active:
                self._active[_key(finding)] = finding
            is_told_cause = self._was_told_by_its_effect(finding) or self._is_of_a_chain(finding)
            yield Event("finding", now, self.report, finding, is_unsent and not is_told_cause)

    def _is_unsent(self, finding: Finding, now: float) -> bool:
        """Return whether a finding was never alerted, has got worse, or is back after a calm."""
        old = self.sent.findings.get(_key(finding))
        if old is None or rank(finding.severity) > rank(old.severity):
            return True
        if finding.metric is None:  # It is not of a curve, and moves along with the run.
            return False
        return finding.first_step > old.last_step and now - old.time > _FLAP_SECONDS

    def _was_told_by_its_effect(self, cause: Finding) -> bool:
        """Return whether a consequence of this root cause has been alerted already."""
        effects = (
            finding.rule for finding in self.report.findings if finding.caused_by == cause.rule
        )
        sent = [self.sent.findings[rule] for rule in effects if rule in self.sent.findings]
        return any(
            old.time != BEFORE_THE_START and rank(old.severity) >= rank(cause.severity)
            for old in sent
        )

    def _is_of_a_chain(self, finding: Finding) -> bool:
        """Return whether a job has died on a half-written checkpoint that was alerted before."""
        broken = _broken_save(self.report.run)
        has_crashed = finding.traits.is_halt and self.report.status.state is State.CRASHED
        return has_crashed and broken is not None and broken.step == self.sent.broken_save

    def _note_broken_save(self, events: list[Event]) -> None:
        """Remember a half-written checkpoint once an alert has covered it.

        The later jobs that crash on it then raise no further alert.
        """
        broken = _broken_save(self.report.run)
        alerted = [event.finding for event in events if event.alerts and event.finding]
        if broken is None:
            self.sent.broken_save = None
        elif any(finding.traits.is_halt or not broken.saving for finding in alerted):
            self.sent.broken_save = broken.step


def _key(finding: Finding) -> str:
    """Return what makes two findings one fault: their rule, and the user's threshold if any."""
    return f"{finding.rule} {finding.subject}" if finding.subject else finding.rule


def _broken_save(run: Run) -> Checkpoint | None:
    """Return the checkpoint that a resume would fail on, unless training has got past it."""
    newest = resume.newest_numbered(run)
    is_broken = newest is not None and run.step <= newest.step and resume.lacks(run, newest)
    return newest if is_broken else None
