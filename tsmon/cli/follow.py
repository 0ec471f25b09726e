"""`tsmon check --follow`."""

import contextlib
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from queue import Empty, SimpleQueue

from tsmon.actions.guard import FinishedAction, Guard
from tsmon.alerts.digest import Digests
from tsmon.alerts.dispatcher import DELIVERY_SECONDS, Dispatcher
from tsmon.alerts.events import Alert, Event
from tsmon.alerts.gate import all_are_done, has_finished
from tsmon.alerts.store import AlertStore, FollowerState
from tsmon.alerts.tracker import Tracker
from tsmon.cli import exits
from tsmon.cli.common import is_incomplete, mention, reaches, settings_from
from tsmon.cli.hosts import connected, monitor_of
from tsmon.cli.printing import Printing, say_if_possible
from tsmon.cli.trial_alert import send_trial
from tsmon.model.evidence.remote import Remote
from tsmon.model.report import Report, Severity, Snapshot
from tsmon.model.run import Problem
from tsmon.monitor.monitor import Monitor
from tsmon.output.console import say, write
from tsmon.output.run_state import tally
from tsmon.settings import Settings
from tsmon.text.lines import plain

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
# For the last alerts after a signal. Slurm waits 30 s between SIGTERM and SIGKILL.
_HURRIED_SECONDS = 5.0
_RECHECK_SECONDS = 10.0
_UNTIL_THE_END = ("done", "finished")


def run(arguments: Namespace) -> int:
    """Run `tsmon check --follow` until `--until` is met or a signal comes, or send a test alert."""
    settings = settings_from(arguments)
    if arguments.test_alert:
        return send_trial(settings)
    follower = Follower(arguments, settings)
    with connected(arguments.paths, settings, follows=True) as hosts:
        status = _run_until_a_signal(follower, monitor_of(arguments.paths, settings, hosts))
    if status is not None:
        return status
    if arguments.until in _UNTIL_THE_END:
        # What comes after `--until done &&` must not take a signal for the end of training.
        return exits.TERMINATED
    return exits.OK


def _run_until_a_signal(follower: "Follower", monitor: Monitor) -> int | None:
    """Follow the runs until `--until` is met or a signal comes, and deliver the last alerts."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: follower.inbox.put(None))
    monitor.start(follower.inbox.put, follower.inbox.put)
    status = None
    try:
        status = follower.follow()
    finally:
        monitor.stop()
        for number in _STOP_SIGNALS:  # A second signal need not wait for the last alerts.
            signal.signal(number, signal.SIG_DFL)
        follower.close(_HURRIED_SECONDS if status is None else DELIVERY_SECONDS)
    return status


class Follower:
    """Prints and sends the events of each snapshot, and lets the guard act on it."""

    def __init__(
        self, arguments: Namespace, settings: Settings, clock: Callable[[], float] = time.time
    ) -> None:
        self.inbox: SimpleQueue[Snapshot | FinishedAction | Exception | None] = SimpleQueue()
        """Takes snapshots, the guard's results, the monitor's fatal error, and None to end."""
        self._arguments = arguments
        self._clock = clock
        self._dispatcher = Dispatcher(settings, say_if_possible, sys.stderr.fileno())
        has_targets = bool(settings.notify or settings.exec)
        guards = arguments.guard or arguments.stop_broken
        self._printing = Printing(is_dispensable=has_targets or guards)
        self._store = AlertStore(arguments.paths, settings, self._dispatcher, say_if_possible)
        # A gate is about one launch, and must not act on what an earlier one left.
        state = self._store.open() if has_targets and not arguments.until else None
        self._tracker = Tracker(verdicts=settings.alert_verdicts, sent=state and state.sent)
        self._guard = Guard(
            self.inbox.put, ends_jobs=arguments.stop_broken, done=state.actions if state else ()
        )
        self._guards = guards
        self._digests = Digests(arguments.every, time.monotonic())
        self._mentioned: set[Problem] = set()
        self._stale_hosts: set[str] = set()

    def follow(self) -> int | None:
        """Work through the inbox. Return the exit status once `--until` is met, or None at a None.

        The last snapshot is looked at again now and then, since time too can end a run.
        """
        snapshot = Snapshot(pending=1)
        while True:
            arrival: Snapshot | FinishedAction | Exception | None = snapshot
            patience = min(_RECHECK_SECONDS, self._digests.seconds_left(time.monotonic()))
            with contextlib.suppress(Empty):
                arrival = self.inbox.get(timeout=patience)
            if arrival is None:
                return None
            if isinstance(arrival, Exception):
                raise arrival
            if isinstance(arrival, FinishedAction):
                self._take_action(arrival)
            else:
                snapshot = arrival
            status = self._take(snapshot)
            if status is not None:
                return status

    def close(self, patience: float) -> None:
        """Deliver the last alerts for at most so many seconds, and note those that are left."""
        self._note_for_a_restart()
        self._dispatcher.close(patience)
        self._store.close()
        self._printing.close()

    def _take(self, snapshot: Snapshot) -> int | None:
        """Tell of a snapshot and act on it, and return the exit status if `--until` is met."""
        now, had_started = self._clock(), self._tracker.started
        events: list[Alert] = [*map(self._unless_caused, self._tracker.update(snapshot, now))]
        events += self._digests.take(snapshot, time.monotonic(), now)
        memories = self._tracker.memories
        fresh = [memory.report for memory in memories if memory.fresh]
        self._publish(events)
        if self._guards:
            alive = (memory for memory in memories if memory.report.run.is_alive)
            self._guard.look([memory.report for memory in alive if memory.is_genuine], fresh, now)
        with self._printing.attempt():
            if self._tracker.started and not had_started:
                runs = plain(tally(snapshot.reports))
                say(f"following {runs}; alerts for a run begin once it writes new data")
            self._mention_problems(snapshot)
        return None if self._guard.is_busy else self._final_status(fresh, snapshot, now)

    def _take_action(self, finished: FinishedAction) -> None:
        """Tell the guard that one of its actions has finished, and publish the result."""
        self._guard.settle(finished)
        event = Event("action", self._clock(), finished.report, alerts=True, result=finished.result)
        self._publish([event])

    def _unless_caused(self, event: Event) -> Event:
        """Return an event, as no alert if it only tells that the guard has ended a job."""
        is_halt = event.finding is not None and event.finding.traits.is_halt
        is_caused = is_halt and self._guard.has_signalled(event.report.run)
        return event._replace(alerts=False) if is_caused else event

    def _publish(self, events: list[Alert]) -> None:
        """Send the events that are alerts, note them for a restart, and print them all."""
        self._dispatcher.send(events)
        if events or self._store.is_due:
            self._note_for_a_restart()
        for event in events:
            with self._printing.attempt():
                if self._arguments.json:
                    print(event.to_json(), flush=True)
                else:
                    write(event.lines())

    def _note_for_a_restart(self) -> None:
        if self._tracker.started:
            sent = self._tracker.sent_so_far(time.time())
            self._store.note(FollowerState(sent, tuple(self._guard.done)))

    def _mention_problems(self, snapshot: Snapshot) -> None:
        """Say what has newly become unreadable, and which hosts are back."""
        problems = _all_problems(snapshot)
        mention(sorted(problems - self._mentioned))
        self._mentioned = problems
        self._stale_hosts = _announce_reconnections(self._stale_hosts, snapshot)

    def _final_status(self, fresh: list[Report], snapshot: Snapshot, now: float) -> int | None:
        """Return the exit status, or None until `--until` is met. `fresh` have had news."""
        until = self._arguments.until
        failing = any(_is_failing(report, self._arguments.fail_on) for report in fresh)
        if until == "finding" and failing:
            return exits.FAILED
        if until not in _UNTIL_THE_END or snapshot.pending:
            return None
        if not all_are_done(self._tracker.memories, now):
            return None
        # A job that was ended for a hang looks merely interrupted afterwards.
        if failing or any(self._guard.has_signalled(report.run) for report in fresh):
            return exits.FAILED
        if is_incomplete(fresh, snapshot.problems):
            return exits.UNUSABLE
        all_finished = all(map(has_finished, fresh))
        return exits.FAILED if until == "finished" and not all_finished else exits.OK


def _all_problems(snapshot: Snapshot) -> set[Problem]:
    problems = set(snapshot.problems)
    for report in snapshot.reports:
        problems.update(report.run.problems)
    return problems


def _announce_reconnections(stale: set[str], snapshot: Snapshot) -> set[str]:
    """Say which of the hosts whose link was down are back, and return those that are down now."""
    remotes = {remote for report in snapshot.reports if (remote := report.run.find(Remote))}
    for host in sorted(remote.host for remote in remotes if not remote.is_stale):
        if host in stale:
            say(f"{host}: connected again")
    return {remote.host for remote in remotes if remote.is_stale}


def _is_failing(report: Report, level: Severity) -> bool:
    return any(finding.active and reaches(finding.severity, level) for finding in report.findings)
