"""`tsmon check --follow`."""

import contextlib
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from queue import Empty, SimpleQueue

from tsmon.alerts.dispatcher import DELIVERY_SECONDS, Dispatcher
from tsmon.alerts.events import Event
from tsmon.alerts.tracker import Tracker
from tsmon.cli.common import any_unreadable, reaches, settings_from
from tsmon.cli.trial_alert import send_trial
from tsmon.health.status import is_wrapping_up
from tsmon.model.run import Problem
from tsmon.model.verdict import ENDED, SYMBOLS, Report, Snapshot, State
from tsmon.monitor.monitor import Monitor
from tsmon.output.console import say, write
from tsmon.output.run_table import tally
from tsmon.text.lines import line, plain

# Slurm waits 30 s between SIGTERM and SIGKILL.
_HURRIED_SECONDS = 5.0
_RECHECK_SECONDS = 10.0


def run(arguments: Namespace) -> int:
    settings = settings_from(arguments)
    if arguments.test_alert:
        return send_trial(settings)
    dispatcher = Dispatcher(settings, say, sys.stderr.fileno())
    monitor = Monitor(arguments.paths, settings)
    inbox: SimpleQueue[Snapshot | Exception | None] = SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: inbox.put(None))
    monitor.start(inbox.put, inbox.put)
    status = None
    try:
        status = _follow(inbox, dispatcher, arguments)
    finally:
        monitor.stop()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        dispatcher.close(_HURRIED_SECONDS if status is None else DELIVERY_SECONDS)
    # What comes after `--until done &&` must not take a signal for the end of training.
    return 128 + signal.SIGTERM if status is None and arguments.until == "done" else status or 0


def _follow(
    inbox: SimpleQueue[Snapshot | Exception | None], dispatcher: Dispatcher, arguments: Namespace
) -> int | None:
    """The exit status once `--until` is met, or None after a signal."""
    tracker = Tracker()
    known: set[Problem] = set()
    for snapshot in _snapshots(inbox):
        started = tracker.started
        events = tracker.update(snapshot, time.time())
        if tracker.started and not started:
            say(
                f"following {plain(tally(snapshot.reports))}; a run is judged once it writes new data"
            )
        dispatcher.send(events)
        for event in events:
            _print(event, arguments.json)
        problems = {
            *snapshot.problems,
            *(problem for report in snapshot.reports for problem in report.run.problems),
        }
        for problem in sorted(problems - known):
            say(f"{problem.path}: {problem.message}")
        known = problems
        fresh = tracker.fresh(snapshot)
        failing = any(
            f.active and reaches(f.severity, arguments.fail_on)
            for report in fresh
            for f in report.findings
        )
        if arguments.until == "finding" and failing:
            return 1
        if arguments.until == "done" and not snapshot.pending and _all_ended(fresh, snapshot):
            return 1 if failing else 2 if any_unreadable(fresh) else 0
    return None


def _all_ended(fresh: Sequence[Report], snapshot: Snapshot) -> bool:
    # A run that is live but has not written since the start is waited for, though not judged.
    if not fresh or any(report.status.state is State.RUNNING for report in snapshot.reports):
        return False
    finished = (report.run for report in fresh if report.status.state is State.FINISHED)
    ended = all(report.status.state in (*ENDED, State.UNREADABLE) for report in fresh)
    return ended and not any(is_wrapping_up(run, time.time()) for run in finished)


def _snapshots(inbox: SimpleQueue[Snapshot | Exception | None]) -> Iterator[Snapshot]:
    """Each as it comes, and the last one again now and then, since waiting too can end a run. None ends them."""
    latest = inbox.get()
    while latest is not None:
        if isinstance(latest, Exception):
            raise latest
        yield latest
        with contextlib.suppress(Empty):
            latest = inbox.get(timeout=_RECHECK_SECONDS)


def _print(event: Event, as_json: bool) -> None:
    if as_json:
        print(event.to_json(), flush=True)
        return
    finding = event.finding if event.kind == "finding" else None
    mark = (SYMBOLS[finding.severity], finding.severity) if finding else (SYMBOLS["note"], "note")
    when = time.strftime("%Y-%m-%d %H:%M:%S ", time.localtime(event.time))
    subject = event.headline if event.finding else event.report.run.name
    write(
        [
            line(
                (when, "dim"),
                mark,
                " ",
                (subject, "bold"),
                f": {event.message} ",
                (finding.advice if finding else "", "dim"),
            )
        ]
    )
