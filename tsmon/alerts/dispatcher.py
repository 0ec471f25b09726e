"""Delivers alerts. Each address and command has a thread, so a slow one holds up nothing else."""

import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from tsmon.alerts.command import run_command
from tsmon.alerts.events import Alert
from tsmon.alerts.notifier import Notifier
from tsmon.alerts.pending import PendingAlert
from tsmon.settings import Settings
from tsmon.text.numbers import counted, duration

DELIVERY_SECONDS = 90.0
"""How long to wait for alerts at exit: enough for a command's timeout, or several retries."""
# Fewer failed tries are a hiccup.
_FAILURES_TO_MENTION = 4


class Timing(NamedTuple):
    """The time limits of delivery, in seconds."""

    command: float = 60.0
    retries: tuple[float, ...] = (1.0, 4.0, 15.0, 30.0)
    """The waits before each further try of a notification. The last one is repeated."""
    retrying: float = 3600.0
    """The age at which an alert is given up."""
    gathering: float = 30.0
    """The longest that a notification waits for more events."""


_USUAL_TIMING = Timing()


class Dispatcher:
    """Hands each alert to every `--notify` address and `--exec` command."""

    def __init__(
        self,
        settings: Settings,
        complain: Callable[[str], None],
        output: int = subprocess.DEVNULL,
        timing: Timing = _USUAL_TIMING,
    ) -> None:
        """Start a thread for each address and command.

        `complain` is called on those threads, and commands print to the descriptor `output`. Raises
        UsageError for an address that cannot be used.
        """
        self.failed = False
        self.on_delivery: Callable[[], None] = lambda: None
        """Is called on a target's thread whenever fewer alerts wait for it."""
        self._complain = complain
        self._output = output
        self._timing = timing
        # Runs that die together are found within one poll of each other.
        self._lull = min(settings.interval + 1, timing.gathering)
        self._change = threading.Condition()
        self._is_closing = False
        self._outboxes: list[list[PendingAlert]] = []
        self._threads: list[threading.Thread] = []
        # Every address is checked before any thread starts.
        notifiers = [Notifier(url, position) for position, url in enumerate(settings.notify, 1)]
        for notifier in notifiers:
            self._start(partial(self._keep_notifying, notifier))
        for position, command in enumerate(settings.exec, 1):
            self._start(partial(self._keep_executing, command, position))

    def send(self, events: Iterable[Alert]) -> None:
        """Queue the events that are worth an alert, and return at once."""
        if alerts := [PendingAlert.of(event) for event in events if event.alerts]:
            self.resume([alerts] * len(self._outboxes))

    def undelivered(self) -> list[list[PendingAlert]]:
        """Return the alerts that wait for each target, the addresses first."""
        with self._change:
            return [list(outbox) for outbox in self._outboxes]

    def resume(self, undelivered: Sequence[Sequence[PendingAlert]]) -> None:
        """Queue alerts for each target, as `undelivered` gives them."""
        with self._change:
            for outbox, alerts in zip(self._outboxes, undelivered, strict=False):
                outbox += [alert for alert in alerts if self._is_worth_trying(alert)]
            self._change.notify_all()

    def close(self, patience: float) -> None:
        """Deliver what is waiting, for at most so many seconds."""
        deadline = time.monotonic() + patience
        with self._change:
            self._is_closing = True
            self._change.notify_all()
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        if any(thread.is_alive() for thread in self._threads):
            self._fail("an alert was still being delivered at exit")

    def _start(self, deliver: Callable[[list[PendingAlert]], None]) -> None:
        """Start a thread that delivers alerts to one target, from an outbox of its own."""
        outbox: list[PendingAlert] = []
        thread = threading.Thread(target=deliver, args=(outbox,), name="tsmon-alerts", daemon=True)
        thread.start()
        self._outboxes.append(outbox)
        self._threads.append(thread)

    def _fail(self, message: str) -> None:
        self.failed = True
        self._complain(message)

    def _is_worth_trying(self, alert: PendingAlert) -> bool:
        return time.time() - alert.time < self._timing.retrying

    def _await_alerts(self, outbox: list[PendingAlert]) -> bool:
        """Wait until an alert is in the outbox. Return False if none will come."""
        with self._change:
            self._change.wait_for(lambda: outbox or self._is_closing)
            return bool(outbox)

    def _pause(
        self, outbox: list[PendingAlert], count: int, seconds: float, *, is_closing: bool
    ) -> None:
        """Wait so long, or until the outbox has over `count` alerts, or closing begins."""
        with self._change:
            self._change.wait_for(
                lambda: len(outbox) > count or self._is_closing != is_closing, seconds
            )

    def _remove(self, outbox: list[PendingAlert], count: int) -> None:
        """Drop the first `count` alerts of an outbox, and announce that they are delivered."""
        with self._change:
            del outbox[:count]
        self.on_delivery()

    def _keep_executing(self, command: str, position: int, outbox: list[PendingAlert]) -> None:
        """Run an `--exec` command once for each alert in its outbox, with no retry."""
        while self._await_alerts(outbox):
            alert = outbox[0]
            self._remove(outbox, 1)  # Before it runs, since a command may not be safe to repeat.
            if failure := run_command(command, alert, self._timing.command, self._output):
                self._fail(f"--exec command {position} {failure}")

    def _keep_notifying(self, notifier: Notifier, outbox: list[PendingAlert]) -> None:
        while self._await_alerts(outbox):
            self._gather(outbox)
            self._notify(notifier, outbox)

    def _gather(self, outbox: list[PendingAlert]) -> None:
        """Wait for the events that follow without a lull, so that they share one notification."""
        deadline, count = time.monotonic() + self._timing.gathering, 0
        while count < len(outbox):
            count = len(outbox)
            seconds = min(self._lull, deadline - time.monotonic())
            self._pause(outbox, count, seconds, is_closing=False)

    def _notify(self, notifier: Notifier, outbox: list[PendingAlert]) -> None:
        """Send all that waits as one notification, and try again until it arrives or is too old."""
        waits, failures = self._timing.retries, 0
        while alerts := outbox[:]:
            is_closing = self._is_closing
            if notifier.send(alerts):
                self._remove(outbox, len(alerts))
                return
            failures += 1
            if failures == _FAILURES_TO_MENTION:
                self._complain(f"{notifier.label} cannot be delivered; tsmon keeps trying")
            expired = sum(not self._is_worth_trying(alert) for alert in alerts)
            if expired:
                self._remove(outbox, expired)
                self._fail(
                    f"{notifier.label} could not be delivered for "
                    f"{duration(self._timing.retrying)}; dropped {counted(expired, 'alert')}"
                )
            if left := len(alerts) - expired:
                self._pause(
                    outbox, left, waits[min(failures, len(waits)) - 1], is_closing=is_closing
                )
