"""`--test-alert`."""

import sys
import time
from pathlib import Path

from tsmon.alerts.dispatcher import DELIVERY_SECONDS, Dispatcher
from tsmon.alerts.events import Event
from tsmon.model.run import Run
from tsmon.model.verdict import Finding, Report, State, Status
from tsmon.output.console import say
from tsmon.settings import Settings, UsageError


def send_trial(settings: Settings) -> int:
    if not (settings.notify or settings.exec):
        raise UsageError("--test-alert needs --notify, --exec, or [alerts] in the settings file")
    finding = Finding(
        "test-alert",
        "note",
        True,
        None,
        0,
        0,
        "This is a test. Alerts from tsmon will arrive here.",
        "",
    )
    report = Report(Run(Path.cwd(), "test"), Status(State.RUNNING), (finding,))
    dispatcher = Dispatcher(settings, say, sys.stderr.fileno())
    dispatcher.send([Event("finding", time.time(), report, finding, alerts=True)])
    dispatcher.close(DELIVERY_SECONDS)
    if not dispatcher.failed:
        say("the test alert was delivered")
    return int(dispatcher.failed)
