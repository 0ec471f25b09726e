"""Delivers alerts. Each address and command has a thread, so a slow one holds up nothing else."""

import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple

from tsmon.alerts.command import run_command
from tsmon.alerts.events import Alert
from tsmon.alerts.notifier import Notifier
from tsmon.settings import Settings

DELIVERY_SECONDS = 90.0
"""How long to wait for alerts at exit: enough for a command's timeout, or all retries."""

_Queue = SimpleQueue[Alert | None]
"""What waits for one address or command. None tells its thread to end."""


class Timing(NamedTuple):
    """The time limits of delivery, in seconds."""

    command: float = 60.0
    retries: tuple[float, ...] = (1.0, 4.0, 15.0)
    """The waits before each further try of a notification."""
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
        self._complain = complain
        self._output = output
        self._timing = timing
        # Runs that die together are found within one poll of each other.
        self._lull = min(settings.interval + 1, timing.gathering)
        self._queues: list[_Queue] = []
        self._threads: list[threading.Thread] = []
        # Every address is checked before any thread starts.
        notifiers = [Notifier(url, position) for position, url in enumerate(settings.notify, 1)]
        for notifier in notifiers:
            self._start(partial(self._keep_notifying, notifier))
        for position, command in enumerate(settings.exec, 1):
            self._start(partial(self._keep_executing, command, position))

    def send(self, events: Iterable[Alert]) -> None:
        """Queue the events that are worth an alert, and return at once."""
        for event in events:
            if event.alerts:
                for queue in self._queues:
                    queue.put(event)

    def close(self, patience: float) -> None:
        """Deliver what is waiting, for at most so many seconds."""
        deadline = time.monotonic() + patience
        for queue in self._queues:
            queue.put(None)
        for thread in self._threads:
            thread.join(_seconds_until(deadline))
        if any(thread.is_alive() for thread in self._threads):
            self._fail("an alert was still being delivered at exit")

    def _start(self, deliver: Callable[[_Queue], None]) -> None:
        queue: _Queue = SimpleQueue()
        thread = threading.Thread(target=deliver, args=(queue,), name="tsmon-alerts", daemon=True)
        thread.start()
        self._queues.append(queue)
        self._threads.append(thread)

    def _fail(self, message: str) -> None:
        self.failed = True
        self._complain(message)

    def _keep_executing(self, command: str, position: int, queue: _Queue) -> None:
        while event := queue.get():
            failure = run_command(command, event, self._timing.command, self._output)
            if failure:
                self._fail(f"--exec command {position} {failure}")

    def _keep_notifying(self, notifier: Notifier, queue: _Queue) -> None:
        while first := queue.get():
            self._notify(notifier, [first, *self._gather(queue)])

    def _gather(self, queue: _Queue) -> list[Alert]:
        """Return the events that follow without a lull, so that they share one notification."""
        deadline = time.monotonic() + self._timing.gathering
        events: list[Alert] = []
        while True:
            try:
                event = queue.get(timeout=min(self._lull, _seconds_until(deadline)))
            except Empty:
                return events
            if event is None:
                queue.put(None)  # The thread is to end once these are sent.
                return events
            events.append(event)

    def _notify(self, notifier: Notifier, events: list[Alert]) -> None:
        """Send one notification, with retries, and complain if all of them fail."""
        waits = (0.0, *self._timing.retries)
        for wait in waits:
            time.sleep(wait)
            if notifier.send(events):
                return
        self._fail(f"{notifier.label} could not be delivered in {len(waits)} tries")


def _seconds_until(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic())
