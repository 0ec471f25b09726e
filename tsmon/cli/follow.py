"""`tsmon check --follow`."""

import contextlib
import os
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from queue import Empty, SimpleQueue

from tsmon.alerts.digest import Digests
from tsmon.alerts.dispatcher import DELIVERY_SECONDS, Dispatcher
from tsmon.alerts.events import Alert
from tsmon.alerts.tracker import Tracker
from tsmon.cli import exits
from tsmon.cli.common import is_incomplete, mention, reaches, settings_from
from tsmon.cli.hosts import connected, monitor_of
from tsmon.cli.trial_alert import send_trial
from tsmon.health.status import is_wrapping_up
from tsmon.model.remote import Remote
from tsmon.model.report import ENDED, Report, Severity, Snapshot, State
from tsmon.model.run import Problem
from tsmon.model.slurm import SlurmJob
from tsmon.monitor.monitor import Monitor
from tsmon.output.console import say, write
from tsmon.output.run_state import tally
from tsmon.text.lines import plain

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
# For the last alerts after a signal. Slurm waits 30 s between SIGTERM and SIGKILL.
_HURRIED_SECONDS = 5.0
_RECHECK_SECONDS = 10.0
_UNTIL_THE_END = ("done", "finished")

_Inbox = SimpleQueue[Snapshot | Exception | None]
"""The queue of the monitor's snapshots, or the error that ended it. A signal puts None in it."""


def run(arguments: Namespace) -> int:
    settings = settings_from(arguments)
    if arguments.test_alert:
        return send_trial(settings)
    dispatcher = Dispatcher(settings, say, sys.stderr.fileno())
    with connected(arguments.paths, settings, follows=True) as hosts:
        return _run(monitor_of(arguments.paths, settings, hosts), dispatcher, arguments)


def _run(monitor: Monitor, dispatcher: Dispatcher, arguments: Namespace) -> int:
    """Follow the runs until `--until` is met or a signal comes, and deliver the last alerts."""
    inbox: _Inbox = SimpleQueue()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: inbox.put(None))
    monitor.start(inbox.put, inbox.put)
    status = None
    try:
        status = _follow(inbox, dispatcher, arguments)
    finally:
        monitor.stop()
        for number in _STOP_SIGNALS:  # A second signal need not wait for the last alerts.
            signal.signal(number, signal.SIG_DFL)
        dispatcher.close(_HURRIED_SECONDS if status is None else DELIVERY_SECONDS)
    if status is not None:
        return status
    if arguments.until in _UNTIL_THE_END:
        # What comes after `--until done &&` must not take a signal for the end of training.
        return exits.TERMINATED
    return exits.OK


def _follow(inbox: _Inbox, dispatcher: Dispatcher, arguments: Namespace) -> int | None:
    """Print and send each event.

    Return the exit status once `--until` is met, or None at a signal.
    """
    tracker = Tracker(verdicts=arguments.alert_verdicts)
    mentioned: set[Problem] = set()
    stale: set[str] = set()
    digests = Digests(arguments.every, time.monotonic())
    for snapshot in _snapshots(inbox, digests):
        had_started = tracker.started
        events: list[Alert] = [*tracker.update(snapshot, time.time())]
        events += digests.take(snapshot, time.monotonic(), time.time())
        if tracker.started and not had_started:
            runs = plain(tally(snapshot.reports))
            say(f"following {runs}; a run is judged once it writes new data")
        dispatcher.send(events)
        for event in events:
            if arguments.json:
                print(event.to_json(), flush=True)
            else:
                write(event.lines())
        problems = _all_problems(snapshot)
        mention(sorted(problems - mentioned))
        mentioned = problems
        stale = _announce_reconnections(stale, snapshot)
        status = _final_status(tracker.fresh(snapshot), snapshot, arguments)
        if status is not None:
            return status
    return None


def _snapshots(inbox: _Inbox, digests: Digests) -> Iterator[Snapshot]:
    """Yield each snapshot as it comes, and the last again now and then: time too can end a run."""
    latest = inbox.get()
    while latest is not None:
        if isinstance(latest, Exception):
            raise latest
        yield latest
        patience = min(_RECHECK_SECONDS, digests.seconds_left(time.monotonic()))
        with contextlib.suppress(Empty):
            latest = inbox.get(timeout=patience)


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


def _final_status(fresh: Sequence[Report], snapshot: Snapshot, arguments: Namespace) -> int | None:
    """Return the exit status, or None until `--until` is met.

    `fresh` are the runs that have written since the start.
    """
    failing = any(_is_failing(report, arguments.fail_on) for report in fresh)
    if arguments.until == "finding" and failing:
        return exits.FAILED
    if arguments.until not in _UNTIL_THE_END or not _all_ended(fresh, snapshot):
        return None
    if failing:
        return exits.FAILED
    if is_incomplete(fresh, snapshot.problems):
        return exits.UNUSABLE
    all_finished = all(report.status.state is State.FINISHED for report in fresh)
    return exits.FAILED if arguments.until == "finished" and not all_finished else exits.OK


def _is_failing(report: Report, level: Severity) -> bool:
    return any(finding.active and reaches(finding.severity, level) for finding in report.findings)


def _all_ended(fresh: Sequence[Report], snapshot: Snapshot) -> bool:
    """Whether the runs that have written since the start have ended, and no other is awaited."""
    if snapshot.pending or not fresh:
        return False
    # A run that is live but has not written since the start is waited for, though not judged.
    if any(map(_is_awaited, snapshot.reports)):
        return False
    return all(map(_has_ended, fresh))


def _is_awaited(report: Report) -> bool:
    """Whether a run is training, or waits in Slurm's queue and can be expected to start."""
    job = report.run.find(SlurmJob)
    if job and report.status.state in (State.QUEUED, State.WAITING) and not job.has_ended:
        # A job in the queue may be waiting for the very job that tsmon runs in.
        return not job.is_stuck and "SLURM_JOB_ID" not in os.environ
    return report.status.state is State.RUNNING


def _has_ended(report: Report) -> bool:
    if report.status.state is State.FINISHED:
        return not is_wrapping_up(report.run, time.time())
    if report.status.state is State.UNFINISHED:
        return report.run.copied  # As a pipe that has been closed, of which no more will be heard.
    return report.status.state in (*ENDED, State.UNREADABLE)
