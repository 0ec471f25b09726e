"""Follows some paths for ever, and publishes a Snapshot at each change."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from tsmon.machine.allocator import release_free_memory, share_one_heap
from tsmon.model.report import Snapshot
from tsmon.model.run_id import RunId
from tsmon.monitor.budget import Budget, rest_after_tick, rest_after_update
from tsmon.monitor.hints import Hints
from tsmon.monitor.poller import Poller
from tsmon.monitor.probe_tasks import ProbeTasks
from tsmon.monitor.reports import Reports
from tsmon.settings import Settings
from tsmon.sources.slurm.source import SlurmSource
from tsmon.sources.source import Context, Source
from tsmon.sources.tree import Tree
from tsmon.storage.store import Store

# The longest that polls wait for the budget.
_LONGEST_BUDGET_REST = 1.0
# Runs cool down with no news at all, so the pacing is also redone after so many polls.
_POLLS_TO_REPACE = 30
_UPDATES_TO_RELEASE = 50


class Monitor:
    """Reads and judges the runs below some paths, again and again, on a thread of its own."""

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        settings: Settings,
        *,
        clock: Callable[[], float] = time.time,
        store: Store | None = None,
        events: bool = True,
        overdue: float = 10.0,
    ) -> None:
        self.clock = clock
        self._interval = settings.interval
        self._wake = threading.Event()
        context = Context(store or Store(), clock, clock(), mine=settings.mine)
        probe_tasks = ProbeTasks(context, attach=settings.attach)
        finds_jobs = settings.attach and settings.finds_jobs
        self._slurm = SlurmSource(context)
        self._tree = Tree(paths, settings.logs, context, finds_jobs=finds_jobs, slurm=self._slurm)
        self._poller = Poller(self._tree, probe_tasks, settings.interval, overdue, self._wake.set)
        self._hints = Hints(self._poller.hint) if events else None
        self._reports = Reports(settings, probe_tasks)
        self._budget = Budget(min(settings.interval, _LONGEST_BUDGET_REST))
        self._last: Snapshot | None = None
        self._holding = self._stopped = False
        self._updates = 0
        self._update_at = 0.0
        """The time until which news waits for the next update."""
        self._tick_at = 0.0
        """When the statuses are next held against the clock."""
        self._repace_at = 0.0
        """When the sources are next sorted into live, warm and cold, if no news comes first."""

    def start(
        self,
        publish: Callable[[Snapshot], None],
        fail: Callable[[Exception], None],
        *,
        hold: bool = False,
    ) -> None:
        """Start the thread. It calls `publish` with each new snapshot, and `fail` if it must end.

        With `hold`, reading pauses after the first run until `release`, so the first screen is
        quick.
        """
        share_one_heap()
        self._holding = hold
        arguments = publish, fail
        threading.Thread(
            target=self._run, args=arguments, name="tsmon-monitor", daemon=True
        ).start()

    def release(self) -> None:
        """Go on with the reading that `start` was told to hold."""
        if self._holding:
            self._holding = False
            self._poller.workers.resume()
            self._repace_at = 0.0
            self._wake.set()

    def make_way(self) -> None:
        """Pause the loading until `carry_on`, so that a key does not share the CPU with it."""
        if self._last and self._last.pending:
            self._poller.workers.pause()

    def carry_on(self) -> None:
        """Go on with the loading that has made way, unless it is held."""
        if not self._holding:
            self._poller.workers.resume()

    def focus(self, run_id: RunId | None) -> None:
        """Name the run on screen, which is read first and looked at often."""
        path = run_id.path if run_id and run_id.host is None else None
        if path != self._poller.focus:
            self._poller.focus = path
            self._repace_at = min(self._repace_at, time.monotonic() + self._interval)

    def stop(self) -> None:
        self._stopped = True
        self._slurm.close()
        self._wake.set()

    def _run(self, publish: Callable[[Snapshot], None], fail: Callable[[Exception], None]) -> None:
        """Poll and publish snapshots until stopped. An exception ends it, and goes to `fail`."""
        try:
            while not self._stopped:
                self._wake.clear()
                now = time.monotonic()
                self._poller.advance(now, sparingly=self._holding)
                if snapshot := self._next_snapshot(now):
                    publish(snapshot)
                self._wake.wait(self._rest())
        except Exception as error:
            fail(error)
        finally:
            self._poller.workers.stop()
            if self._hints:
                self._hints.stop()

    def _next_snapshot(self, now: float) -> Snapshot | None:
        """Judge what has changed, if that is due, and return the snapshot if it is a new one."""
        was_loading = self._last is None or self._last.pending > 0
        just_loaded = was_loading and not self._poller.pending
        changed = False
        if self._poller.has_news and (now >= self._next_update_at or just_loaded):
            self._update()
            changed = True
        elif now >= self._tick_at:
            # With news waiting, the reports are of older files than the clock.
            changed = self._tick(now) and not self._poller.has_news
        if not self._poller.pending and (changed or now >= self._repace_at):
            self._repace(now)
        if not changed:
            return None
        snapshot = self._reports.snapshot(self._tree.gave_up(), self._poller.pending)
        self._hold_if_worth_showing(snapshot)
        self._plan_update(now, is_loading=was_loading or snapshot.pending > 0)
        last, self._last = self._last, snapshot
        return snapshot if snapshot != last else None

    @property
    def _next_update_at(self) -> float:
        return max(self._update_at, self._poller.round_ends_at)

    def _update(self) -> None:
        """Make reports of the latest polls."""
        poller = self._poller
        poller.clear_news()
        overdue = {problem.path: problem for problem in poller.overdue.values()}
        incomplete = {path for path in map(_run_of, poller.unseen()) if path}
        self._reports.update(self._tree.polls.values(), overdue, incomplete, self.clock())
        poller.follow(self._reports.runs)
        self._updates += 1
        if self._updates % _UPDATES_TO_RELEASE == 0 and not poller.pending:
            release_free_memory()

    def _tick(self, now: float) -> bool:
        """Judge the runs whose status the time has changed. Return whether any report changed."""
        began = time.thread_time()
        changed = self._reports.tick(self.clock())
        rest = rest_after_tick(time.thread_time() - began)
        # On the polls' grid, to share their wake-up.
        intervals = max(1, math.ceil(rest / self._interval))
        self._tick_at = (now // self._interval + intervals) * self._interval
        return changed

    def _repace(self, now: float) -> None:
        """Decide anew how often each source is polled, and which folders are watched."""
        self._poller.repace(now, self.clock())
        self._repace_at = now + _POLLS_TO_REPACE * self._interval
        if self._hints and not self._holding:
            self._hints.watch(self._poller.pacing.watched)

    def _hold_if_worth_showing(self, snapshot: Snapshot) -> None:
        """Pause the reading once there is a curve to show, if `start` was told to hold."""
        if self._holding and snapshot.pending and snapshot.has_curves:
            self._poller.workers.pause()
            if not self._holding:  # The screen's thread has released it meanwhile.
                self._poller.workers.resume()

    def _plan_update(self, began: float, *, is_loading: bool) -> None:
        """Decide how long the next polls and the next update must wait."""
        now, cpu = time.monotonic(), time.process_time()
        if is_loading:
            self._budget.reset(now, cpu)
        self._poller.rests_until = now + self._budget.rest(now, cpu)
        rest = rest_after_update(now - began, is_loading=self._poller.pending > 0)
        self._update_at = now if self._holding else now + rest

    def _rest(self) -> float:
        """Return the seconds that the thread may sleep."""
        now = time.monotonic()
        wake_at = min(self._tick_at, self._poller.wake_at(now))
        if self._poller.has_news:
            wake_at = min(wake_at, self._next_update_at)
        return max(0.0, wake_at - now)


def _run_of(source: Source) -> Path | None:
    """Return the folder of the run that a source would add to, if it is or leads to a log."""
    path = source.place.path
    for folder in (path, *path.parents[:2]):
        if folder.name == "runs":
            return folder.parent
    return path.parent if source.grows else None
