"""The scheduler. It does no I/O, so a folder that hangs holds up nothing but its own visit."""

import heapq
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

from tsmon.model.run import Problem
from tsmon.model.verdict import Snapshot
from tsmon.monitor.budget import Budget
from tsmon.monitor.hints import Hints
from tsmon.monitor.pacing import Pacing
from tsmon.monitor.reports import Reports
from tsmon.monitor.workers import SUPERVISION_SECONDS, Workers
from tsmon.runs.found import Context
from tsmon.settings import Settings
from tsmon.sources.folder import FolderNode
from tsmon.sources.logs import LogNode
from tsmon.sources.source import Node
from tsmon.sources.tree import Tree

# Writing a state takes well under a second, so one that is still cut after this long will stay so.
_WRITE_SECONDS = 3.0
# Work waits this many times its own cost before it is done again, which bounds its share of a core.
_REGROUP_REST = 3
_TICK_REST = 300
_LEAST_HINT_GAP = 0.05
_LONGEST_REST = 1.0


class Monitor:
    """Calls `publish` on its own thread with each new Snapshot, and `fail` if it cannot go on."""

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        settings: Settings,
        *,
        clock: Callable[[], float] = time.time,
        events: bool = True,
        overdue: float = 10.0,
    ) -> None:
        self.clock = clock
        self._interval = settings.interval
        self._overdue = overdue
        self._tree = Tree(paths, settings.logs, Context(clock, clock(), _WRITE_SECONDS))
        self._reports = Reports(settings)
        self._pacing = Pacing(settings.interval)
        self._budget = Budget(min(settings.interval, _LONGEST_REST))
        self._wake = threading.Event()
        self._workers = Workers(self._wake.set)
        self._hints = Hints(self._hint) if events else None
        self._hinted: deque[Path] = deque()
        self._heap: list[tuple[float, int, Node]] = []
        self._due: dict[Node, float] = {}
        self._order = count()
        self._submitted: set[Node] = set()
        self._unread: set[Node] = set()
        self._silent: dict[Node, Problem] = {}
        self._focus: Path | None = None
        self._last: Snapshot | None = None
        self._dirty = True
        self._holding = self._stopped = False
        self._regroup_at = self._tick_at = self._pacing_at = 0.0

    def start(
        self,
        publish: Callable[[Snapshot], None],
        fail: Callable[[Exception], None],
        hold: bool = False,
    ) -> None:
        """With `hold`, reading pauses after the first run until `release`, to leave the CPU to the first screen."""
        self._holding = hold
        threading.Thread(
            target=self._run, args=(publish, fail), name="tsmon-monitor", daemon=True
        ).start()

    def release(self) -> None:
        if self._holding:
            self._holding = False
            self._workers.resume()
            self._pacing_at = 0.0
            self._wake.set()

    def focus(self, path: Path | None) -> None:
        """Name the run on screen, which is read first and looked at often."""
        if path != self._focus:
            self._focus, self._pacing_at = (
                path,
                min(self._pacing_at, time.monotonic() + self._interval),
            )

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def _hint(self, path: Path) -> None:
        self._hinted.append(path)
        self._wake.set()

    def _run(self, publish: Callable[[Snapshot], None], fail: Callable[[Exception], None]) -> None:
        try:
            self._discover(self._tree.roots)
            while not self._stopped:
                self._wake.clear()
                now = time.monotonic()
                self._collect(now)
                self._take_hints(now)
                self._dispatch(now)
                if snapshot := self._conclude(now):
                    publish(snapshot)
                self._wake.wait(self._rest())
        except Exception as error:
            fail(error)
        finally:
            self._workers.stop()
            if self._hints:
                self._hints.stop()

    def _discover(self, nodes: list[Node]) -> None:
        self._unread.update(nodes)
        for node in nodes:
            self._schedule(node, 0.0)

    def _schedule(self, node: Node, at: float) -> None:
        if node not in self._submitted and at < self._due.get(node, math.inf):
            self._due[node] = at
            heapq.heappush(self._heap, (at, next(self._order), node))

    def _schedule_poll(self, node: Node, now: float) -> None:
        # On a grid, so that many nodes share one wake-up.
        period = self._pacing.period(node, self._tree.found[node])
        self._schedule(node, (now // period + 1) * period)

    def _collect(self, now: float) -> None:
        while self._workers.results:
            node, found = self._workers.results.popleft()
            self._submitted.discard(node)
            self._unread.discard(node)
            if node not in self._tree:
                self._dirty = True
                continue
            if found != self._tree.found.get(node):
                self._dirty = True
                self._discover(self._tree.accept(node, found))
            if found.loading:
                self._unread.add(node)
            if found.loading or node.hinted:
                self._schedule(node, now + (0 if found.loading else _LEAST_HINT_GAP))
            elif node in self._tree:
                self._schedule_poll(node, now)

    def _take_hints(self, now: float) -> None:
        nodes = self._tree.nodes
        for path in {self._hinted.popleft() for _ in range(len(self._hinted))}:
            folders = (
                nodes.get((FolderNode, folder)) for folder in (path.parent, path.parent.parent)
            )
            for node in (
                nodes.get((LogNode, path)),
                nodes.get((FolderNode, path)),
                next(filter(None, folders), None),
            ):
                if node:
                    node.hinted = True
                    self._schedule(node, now + _LEAST_HINT_GAP)

    def _dispatch(self, now: float) -> None:
        while self._heap and self._heap[0][0] <= now:
            at, _, node = heapq.heappop(self._heap)
            if self._due.get(node) != at:
                continue
            del self._due[node]
            if node not in self._tree:
                self._dirty |= node in self._unread
                self._unread.discard(node)
                continue
            self._submitted.add(node)
            last = self._tree.found.get(node)
            focused = self._focus is not None and self._focus in (
                node.target.path,
                node.target.path.parent,
            )
            # First the run on screen and the live ones, then a first look at all others, then the long reads.
            urgent = focused or (node in self._pacing.live and not (last and last.loading))
            self._workers.submit(node, last, 0 if urgent else 2 if last and last.loading else 1)
        message = f"no answer for {self._overdue:g} s; the file system may be down"
        late = (
            node
            for node, began in self._workers.running.copy().items()
            if now - began > self._overdue
        )
        silent = {node: Problem(node.target.path, message) for node in late}
        self._dirty |= silent != self._silent
        self._silent = silent
        self._workers.supervise(len(silent), sparingly=self._holding)

    def _conclude(self, now: float) -> Snapshot | None:
        pending = len(self._unread - self._silent.keys()) if self._silent else len(self._unread)
        just_loaded = not pending and (self._last is None or self._last.pending > 0)
        regroup = self._dirty and (now >= self._regroup_at or just_loaded)
        changed = regroup
        if regroup:
            self._dirty = False
            unread = (
                node
                for node in self._unread
                if not (node.late or node in self._silent or node in self._tree.found)
            )
            self._reports.regroup(self._tree.found, self._silent, unread, self.clock())
        elif now >= self._tick_at:
            began = time.thread_time()
            changed = self._reports.tick(self.clock()) and not self._dirty
            period = max(self._interval, _TICK_REST * (time.thread_time() - began))
            self._tick_at = (
                now // self._interval + math.ceil(period / self._interval)
            ) * self._interval
        if not pending and (changed or now >= self._pacing_at):
            self._repace(now)
        if not changed:
            return None
        snapshot = self._reports.snapshot(self._tree.gave_up(), pending)
        if (
            self._holding
            and pending
            and any(report.run.curves.history.size for report in snapshot.reports)
        ):
            self._workers.pause()
            if not self._holding:
                self._workers.resume()
        done = time.monotonic()
        if pending or just_loaded:
            self._budget.reset(done, time.process_time())
        rest = max(_REGROUP_REST * (done - now), self._budget.rest(done, time.process_time()))
        self._regroup_at = done + (0 if self._holding else min(rest, 0.2 if pending else 5))
        last, self._last = self._last, snapshot
        return snapshot if snapshot != last else None

    def _repace(self, now: float) -> None:
        pacing = self._pacing
        live, warm, promising = pacing.live, pacing.warm, pacing.promising
        pacing.update(self._tree, self._reports.with_nodes(), self._focus, self.clock())
        self._pacing_at = now + 30 * self._interval
        for node in (pacing.live - live) | (pacing.warm - warm) | (pacing.promising - promising):
            if node in self._tree.found:
                self._schedule_poll(node, now)
        if self._hints and not self._holding:
            self._hints.watch(pacing.watched)

    def _rest(self) -> float:
        now = time.monotonic()
        times = [self._tick_at, *(at for at, _, _ in self._heap[:1])]
        if self._dirty:
            times.append(self._regroup_at)
        if len(self._submitted) > len(self._silent):
            times.append(now + SUPERVISION_SECONDS)
        return max(0.0, min(times) - now)
