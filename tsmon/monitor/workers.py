"""Daemon threads that visit nodes. `ThreadPoolExecutor` joins its threads at exit, so a dead mount would hang it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import count
from queue import PriorityQueue

from tsmon.runs.found import Found
from tsmon.sources.source import Node

# More would gain little on a slow disk, and would make the keys wait for the interpreter lock.
_MOST = 8
_PAUSE_SECONDS = 1.0
_STARVED_SECONDS = 0.7
SUPERVISION_SECONDS = 0.03


class Workers:
    """One thread to begin with, since parsing gains nothing from more, and others when reads wait on the disk."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.results: deque[tuple[Node, Found]] = deque()
        self.running: dict[Node, float] = {}
        """The visits under way, with the times at which they began."""
        self._wake = wake
        self._jobs: PriorityQueue[tuple[int, int, Node | None, Found | None]] = PriorityQueue()
        self._order = count()
        self._threads = 0
        self._open = threading.Event()
        self._open.set()
        self._sampled: tuple[float, float] | None = None

    def submit(self, node: Node, last: Found | None, priority: int) -> None:
        if not self._threads:
            self._add(1)
        self._jobs.put((priority, next(self._order), node, last))

    def supervise(self, stuck: int, sparingly: bool) -> None:
        """Add threads if jobs wait while the process is mostly idle, or `sparingly` only if no job moves at all.

        The threads that are `stuck` do not count towards the limit.
        """
        now = time.monotonic(), time.process_time()
        if self._jobs.empty() or not self._open.is_set():
            self._sampled = None
        elif self._sampled is None:
            self._sampled = now
        elif (wall := now[0] - self._sampled[0]) >= SUPERVISION_SECONDS:
            blocked = len(self.running) >= self._threads
            starved = (
                blocked
                and now[0] - max(self.running.copy().values(), default=now[0]) > _STARVED_SECONDS
            )
            if starved or (blocked and not sparingly and now[1] - self._sampled[1] < wall / 2):
                self._add(min(1 if starved else self._threads, _MOST + stuck - self._threads))
            self._sampled = now

    def pause(self) -> None:
        """Start no more jobs until `resume`, or for a second."""
        self._open.clear()

    def resume(self) -> None:
        self._open.set()

    def stop(self) -> None:
        self.resume()
        for _ in range(self._threads):
            self._jobs.put((-1, next(self._order), None, None))

    def _add(self, threads: int) -> None:
        for _ in range(threads):
            self._threads += 1
            threading.Thread(target=self._work, name="tsmon-reader", daemon=True).start()

    def _work(self) -> None:
        while True:
            _, _, node, last = self._jobs.get()
            if node is None:
                return
            if not self._open.wait(_PAUSE_SECONDS):
                self.resume()
            self.running[node] = time.monotonic()
            found = node.visit()
            del self.running[node]
            self.results.append((node, found))
            if found is not last or self._jobs.empty():
                self._wake()
