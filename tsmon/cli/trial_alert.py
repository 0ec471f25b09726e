"""`--test-alert`."""

import sys
import time
from pathlib import Path

from tsmon.alerts.dispatcher import DELIVERY_SECONDS, Dispatcher, Timing
from tsmon.alerts.events import Event
from tsmon.cli import exits
from tsmon.model.report import Finding, Guidance, Report, State, Status, Traits
from tsmon.model.run import Run
from tsmon.output.console import say
from tsmon.settings import Settings, UsageError

# Someone is waiting for the answer.
_IMPATIENT = Timing(retries=(1.0, 4.0), retrying=8.0)
_TRIAL = Finding(
    rule="test-alert",
    severity="note",
    active=True,
    metric=None,
    first_step=0,
    last_step=0,
    message="This is a test. Alerts from tsmon will arrive here.",
    guidance=Guidance(),
    traits=Traits(spoils=False),
)


def send_trial(settings: Settings) -> int:
    """Send a test alert to every address and command, and return the exit status."""
    if not (settings.notify or settings.exec):
        raise UsageError("--test-alert needs --notify, --exec, or [alerts] in the settings file")
    report = Report(Run(Path.cwd(), "test"), Status(State.RUNNING), (_TRIAL,))
    dispatcher = Dispatcher(settings, say, sys.stderr.fileno(), _IMPATIENT)
    dispatcher.send([Event("finding", time.time(), report, _TRIAL, alerts=True)])
    dispatcher.close(DELIVERY_SECONDS)
    if dispatcher.failed:
        return exits.FAILED
    say("the test alert was delivered")
    return exits.OK
