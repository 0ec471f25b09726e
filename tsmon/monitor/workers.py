"""Daemon threads that poll sources.

`ThreadPoolExecutor` joins its threads at exit, so a dead mount would hang it.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from enum import IntEnum
from itertools import count
from queue import PriorityQueue
from typing import NamedTuple

from tsmon.sources.source import Poll, Source

# More would gain little on a slow disk, and would make the keys wait for the interpreter lock.
_MOST_THREADS = 8
_PAUSE_SECONDS = 1.0
_STARVED_SECONDS = 0.7
SUPERVISION_SECONDS = 0.03


class Priority(IntEnum):
    STOP = 0
    URGENT = 1
    """For the run on screen, and the live ones."""
    USUAL = 2
    LONG_READ = 3


class _Task(NamedTuple):
    """A source that waits to be polled. One with no source ends a thread."""

    priority: Priority
    order: int
    source: Source | None = None
    last: Poll | None = None


class _Sample(NamedTuple):
    wall: float
    cpu: float


class Workers:
    """Polls sources on a pool of threads.

    There is one at first, since parsing gains nothing from more. Others are added when reads wait.
    """

    def __init__(self, wake: Callable[[], None]) -> None:
        self.results: deque[tuple[Source, Poll]] = deque()
        self.running: dict[Source, float] = {}
        """The polls under way, with the times at which they began."""
        self._wake = wake
        self._tasks: PriorityQueue[_Task] = PriorityQueue()
        self._order = count()
        self._threads = 0
        self._open = threading.Event()
        self._open.set()
        self._sampled: _Sample | None = None

    def submit(self, source: Source, last: Poll | None, priority: Priority) -> None:
        """Queue a poll of a source. Its result will appear in `results`."""
        if not self._threads:
            self._add(1)
        self._tasks.put(_Task(priority, next(self._order), source, last))

    def supervise(self, stuck: int, *, sparingly: bool) -> None:
        """Add threads if polls wait while the process is mostly idle.

        With `sparingly`, add one only if no poll moves at all. The `stuck` ones do not count as
        threads.
        """
        if self._tasks.empty() or not self._open.is_set():
            self._sampled = None
            return
        now = _Sample(time.monotonic(), time.process_time())
        before = self._sampled or now
        if self._sampled and now.wall - before.wall < SUPERVISION_SECONDS:
            return
        self._sampled = now
        began = list(self.running.copy().values())
        if before is now or not began or len(began) < self._threads:
            return
        room = _MOST_THREADS + stuck - self._threads
        is_mostly_idle = now.cpu - before.cpu < (now.wall - before.wall) / 2
        if now.wall - max(began) > _STARVED_SECONDS:
            self._add(min(1, room))
        elif is_mostly_idle and not sparingly:
            self._add(min(self._threads, room))

    def pause(self) -> None:
        """Start no more polls until `resume`, or for a second."""
        self._open.clear()

    def resume(self) -> None:
        self._open.set()

    def stop(self) -> None:
        self.resume()
        for _ in range(self._threads):
            self._tasks.put(_Task(Priority.STOP, next(self._order)))

    def _add(self, threads: int) -> None:
        """Start so many more threads that run polls."""
        for _ in range(threads):
            self._threads += 1
            threading.Thread(target=self._work, name="tsmon-reader", daemon=True).start()

    def _work(self) -> None:
        """Run queued polls on this thread until told to end, and wake the monitor for them."""
        while (task := self._tasks.get()).source:
            if not self._open.wait(_PAUSE_SECONDS):
                self.resume()
            self.running[task.source] = time.monotonic()
            poll = task.source.poll()
            del self.running[task.source]
            self.results.append((task.source, poll))
            # A round of polls shares one wake-up. In a long one the monitor comes by itself.
            is_loading = task.last is None or poll.behind
            if is_loading or self._tasks.empty():
                self._wake()
