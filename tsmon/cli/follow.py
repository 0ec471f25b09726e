"""`tsmon check --follow`, and `--test-alert`."""

import signal
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from queue import SimpleQueue

from tsmon.alerts.dispatcher import Dispatcher
from tsmon.alerts.events import Event
from tsmon.alerts.tracker import Tracker
from tsmon.cli.common import any_unreadable, reaches, settings_from
from tsmon.model.run import Problem, Run
from tsmon.model.verdict import ENDED, SYMBOLS, Finding, Report, Snapshot, State, Status
from tsmon.monitor.monitor import Monitor
from tsmon.output.console import say, write
from tsmon.output.run_table import tally
from tsmon.settings import Settings, SettingsError
from tsmon.text.lines import line, plain

_DELIVERY_SECONDS = 90.0
# Slurm waits 30 s between SIGTERM and SIGKILL.
_HURRIED_SECONDS = 5.0


def run(arguments: Namespace) -> int:
    settings = settings_from(arguments)
    if arguments.test_alert:
        return test_alert(settings)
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
        dispatcher.close(_HURRIED_SECONDS if status is None else _DELIVERY_SECONDS)
    return status or 0


def _follow(
    inbox: SimpleQueue[Snapshot | Exception | None], dispatcher: Dispatcher, arguments: Namespace
) -> int | None:
    """The exit status once `--until` is met, or None after a signal."""
    tracker = Tracker()
    known: set[Problem] = set()
    while (snapshot := inbox.get()) is not None:
        if isinstance(snapshot, Exception):
            raise snapshot
        started = tracker.started
        events = tracker.update(snapshot, time.time())
        if tracker.started and not started:
            say(f"following {plain(tally(snapshot.reports))}; a run is judged once it writes new data")
        dispatcher.send(events)
        for event in events:
            _print(event, arguments.json)
        problems = {*snapshot.problems, *(problem for report in snapshot.reports for problem in report.run.problems)}
        for problem in sorted(problems - known):
            say(f"{problem.path}: {problem.message}")
        known = problems
        fresh = tracker.fresh(snapshot)
        failing = any(f.active and reaches(f.severity, arguments.fail_on) for report in fresh for f in report.findings)
        if arguments.until == "finding" and failing:
            return 1
        if arguments.until == "done" and not snapshot.pending and _all_ended(fresh, snapshot):
            return 1 if failing else 2 if any_unreadable(fresh) else 0
    return None


def _all_ended(fresh: Sequence[Report], snapshot: Snapshot) -> bool:
    def busy(report: Report) -> bool:
        """A run reaches its last step before its last evaluation and save."""
        saving = any(checkpoint.saving for checkpoint in report.run.checkpoints)
        return report.status.state is State.FINISHED and (saving or report.run.process_alive is True)

    # A run that is live but has not written since the start is waited for, though not judged.
    live = any(report.status.state is State.RUNNING for report in snapshot.reports)
    return bool(fresh) and not live and all(r.status.state in (*ENDED, State.UNREADABLE) and not busy(r) for r in fresh)


def _print(event: Event, as_json: bool) -> None:
    if as_json:
        print(event.to_json(), flush=True)
        return
    finding = event.finding if event.kind == "finding" else None
    mark = (SYMBOLS[finding.severity], finding.severity) if finding else ("●", "good")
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


def test_alert(settings: Settings) -> int:
    if not (settings.notify or settings.exec):
        raise SettingsError("--test-alert needs --notify, --exec, or [alerts] in the settings file")
    finding = Finding("test-alert", "note", True, None, 0, 0, "This is a test. Alerts from tsmon will arrive here.", "")
    report = Report(Run(Path.cwd(), "test"), Status(State.RUNNING), (finding,))
    dispatcher = Dispatcher(settings, say, sys.stderr.fileno())
    dispatcher.send([Event("finding", time.time(), report, finding, alerts=True)])
    dispatcher.close(_DELIVERY_SECONDS)
    if not dispatcher.failed:
        say("the test alert was delivered")
    return int(dispatcher.failed)
