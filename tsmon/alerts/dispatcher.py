"""Delivers alerts, with a thread for each address and command, so that none can hold up the monitor or another."""

import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple

from tsmon.alerts.command import run_command
from tsmon.alerts.events import Event
from tsmon.alerts.notifier import Notifier
from tsmon.settings import Settings

DELIVERY_SECONDS = 90.0
"""Enough for a command to time out, or a notification to use all its tries."""
_Queue = SimpleQueue[Event | None]


class Timing(NamedTuple):
    command: float = 60.0
    retries: tuple[float, ...] = (1.0, 4.0, 15.0)
    """The waits before each further try of a notification."""
    gathering: float = 30.0
    """The longest that a notification waits for more events."""


class Dispatcher:
    def __init__(
        self,
        settings: Settings,
        complain: Callable[[str], None],
        output: int = subprocess.DEVNULL,
        timing: Timing = Timing(),  # noqa: B008 (a NamedTuple is immutable)
    ) -> None:
        """Raises UsageError for an address that cannot be used. `complain` is called on other threads."""
        self.failed = False
        self._complain = complain
        self._timing = timing
        # Runs that die together are found within one poll of each other.
        self._lull = min(settings.interval + 1, timing.gathering)
        loops = [
            partial(self._notify, Notifier(url, number))
            for number, url in enumerate(settings.notify, 1)
        ]
        loops += [
            partial(self._execute, text, number, output)
            for number, text in enumerate(settings.exec, 1)
        ]
        self._queues: list[_Queue] = [SimpleQueue() for _ in loops]
        self._threads = [
            threading.Thread(target=loop, args=(queue,), name="tsmon-alerts", daemon=True)
            for loop, queue in zip(loops, self._queues, strict=True)
        ]
        for thread in self._threads:
            thread.start()

    def send(self, events: Iterable[Event]) -> None:
        for event in events:
            for queue in self._queues if event.alerts else ():
                queue.put(event)

    def close(self, patience: float) -> None:
        """Deliver what is waiting, for at most so many seconds."""
        deadline = time.monotonic() + patience
        for queue in self._queues:
            queue.put(None)
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        if any(thread.is_alive() for thread in self._threads):
            self._fail("an alert was still being delivered at exit")

    def _fail(self, message: str) -> None:
        self.failed = True
        self._complain(message)

    def _execute(self, command: str, number: int, output: int, queue: _Queue) -> None:
        while event := queue.get():
            if failure := run_command(command, event, self._timing.command, output):
                self._fail(f"--exec command {number} {failure}")

    def _notify(self, notifier: Notifier, queue: _Queue) -> None:
        closed = False
        while not closed and (first := queue.get()):
            events, closed = self._gather(first, queue)
            for wait in (0.0, *self._timing.retries):
                time.sleep(wait)
                if notifier.send(events):
                    break
            else:
                self._fail(
                    f"{notifier.label} could not be delivered in {len(self._timing.retries) + 1} tries"
                )

    def _gather(self, first: Event, queue: _Queue) -> tuple[list[Event], bool]:
        events, deadline = [first], time.monotonic() + self._timing.gathering
        try:
            while event := queue.get(
                timeout=max(0.0, min(self._lull, deadline - time.monotonic()))
            ):
                events.append(event)
        except Empty:
            return events, False
        return events, True
