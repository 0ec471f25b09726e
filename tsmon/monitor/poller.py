"""Keeps every source's latest poll at hand. It does no I/O itself, so nothing can hang it."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from tsmon.model.paths import parent_of
from tsmon.model.run import Problem
from tsmon.monitor.pacing import Pacing
from tsmon.monitor.probe_tasks import Answered, ProbeTasks
from tsmon.monitor.reports import Followed
from tsmon.monitor.schedule import Schedule
from tsmon.monitor.workers import SUPERVISION_SECONDS, Priority, Workers
from tsmon.sources.source import Poll, Source
from tsmon.sources.tree import Tree

# A burst of events makes one poll.
_HINT_SECONDS = 0.05
# The news of a round of polls waits this long for the rest of the round.
_ROUND_SECONDS = 0.15
# Before the first chart, the jobs and the recent runs wait at most this long for the PATHs.
_GIVE_WAY_SECONDS = 0.5


class Poller:
    """Has each source polled when it is due, and collects the results.

    Only the monitor's thread uses it, except for `hint`, `focus` and the workers' pause.
    """

    def __init__(
        self,
        tree: Tree,
        probe_tasks: ProbeTasks,
        interval: float,
        overdue_seconds: float,
        wake: Callable[[], None],
    ) -> None:
        self.workers = Workers(wake)
        self.pacing = Pacing(interval)
        self.focus: Path | None = None
        self.has_news = True
        """Whether anything that calls for an update has changed since `clear_news`."""
        self.rests_until = 0.0
        """The time before which no poll begins, since its news would only wait."""
        self.overdue: dict[Source, Problem] = {}
        self._tree = tree
        self._probe_tasks = probe_tasks
        self._overdue_seconds = overdue_seconds
        self._wake = wake
        self._schedule = Schedule()
        self._hints: deque[Path] = deque()
        self._submitted: set[Source] = set()
        self._round_began = 0.0
        self._heartbeats_due_at = math.inf
        """When the heartbeats that have come count as news, if no other news comes first."""
        self._gives_way_until = math.inf
        self._unread: set[Source] = set()
        self._runs: Mapping[Path, Followed] = {}
        self._begin(tree.roots)

    @property
    def pending(self) -> int:
        """How many sources have not been read through yet, and may still be."""
        return len(self._unread) - len(self._unread & self.overdue.keys())

    @property
    def round_ends_at(self) -> float:
        """The time until which more news is awaited, so that one update takes all of it."""
        return self._round_began + _ROUND_SECONDS if self._submitted and not self.pending else 0.0

    def unseen(self) -> list[Source]:
        """Return the sources that were there at the start, and have not been polled at all."""
        waiting = self._unread - self._tree.polls.keys() - self.overdue.keys()
        return [source for source in waiting if not source.late and source in self._tree]

    def wake_at(self, now: float) -> float:
        """Return the time at which `advance` next has something to do."""
        is_working = len(self._submitted) > len(self.overdue)
        next_poll_at = max(min(self._schedule.next_at, self._heartbeats_due_at), self.rests_until)
        return min(next_poll_at, now + SUPERVISION_SECONDS if is_working else math.inf)

    def clear_news(self) -> None:
        """Note that an update has taken in all polls so far."""
        self.has_news, self._heartbeats_due_at = False, math.inf

    def hint(self, path: Path) -> None:
        """Have the sources near a path polled soon. Any thread may call this."""
        self._hints.append(path)
        self._wake()

    def advance(self, now: float, *, sparingly: bool) -> None:
        """Take what the workers have found, and give them what is due."""
        while self.workers.results:
            self._collect(*self.workers.results.popleft(), now)
        for path in {self._hints.popleft() for _ in range(len(self._hints))}:
            self._hurry(self._concerned_by(path), now)
        if not self._submitted:
            self._round_began = now
        if now >= self._heartbeats_due_at:
            self.has_news, self._heartbeats_due_at = True, math.inf
        if now >= self.rests_until:
            for source in self._schedule.take_due(now):
                if sparingly and self._gives_way(source, now):
                    self._poll_at(source, now + SUPERVISION_SECONDS)
                else:
                    self._submit(source)
        self._note_overdue(now)
        self.workers.supervise(len(self.overdue), sparingly=sparingly)

    def follow(self, runs: Mapping[Path, Followed]) -> None:
        """Take the runs that the polls have made, so that the probes can look at them."""
        self._runs = runs
        self._begin(self._probe_tasks.follow({path: known.run for path, known in runs.items()}))

    def repace(self, now: float, clock_time: float) -> None:
        """Sort the sources anew, and bring forward the polls of those that have changed sort."""
        pacing = self.pacing
        live, warm, promising = pacing.live, pacing.warm, pacing.promising
        pacing.update(self._tree, self._probe_tasks, self._runs.values(), self.focus, clock_time)
        for source in (pacing.live - live) | (pacing.warm - warm) | (pacing.promising - promising):
            self._poll_later(source, self._tree.polls.get(source, Poll(source.place)), now)

    def _concerned_by(self, path: Path) -> list[Source]:
        """Return the sources for which an event at a path may mean news."""
        sources = self._tree.at([path])
        # An event in a checkpoint is news for the run's folder above it.
        above = self._tree.folder(path.parent) or self._tree.folder(path.parent.parent)
        if above is None:
            return sources
        # An entry goes to all of a run's logs at once, and one update should serve them all.
        run = self._runs.get(above.place.path)
        beside = self._tree.at(run.group.paths) if run else []
        return [*sources, above, *(source for source in beside if source.grows)]

    def _begin(self, sources: Iterable[Source]) -> None:
        """Schedule the first poll of new sources."""
        for source in sources:
            self._unread.add(source)
            self._poll_at(source, time.monotonic() + source.first_wait)

    def _gives_way(self, source: Source, now: float) -> bool:
        """Return whether a source should wait, since a PATH may yet give the first chart."""
        if not source.first_wait:
            return False
        self._gives_way_until = min(self._gives_way_until, now + _GIVE_WAY_SECONDS)
        return now < self._gives_way_until and not all(due.first_wait for due in self._unread)

    def _hurry(self, sources: Iterable[Source], now: float) -> None:
        """Schedule a thorough poll of these sources at once."""
        for source in sources:
            source.hinted = True
            self._poll_at(source, now + _HINT_SECONDS)

    def _poll_at(self, source: Source, at: float) -> None:
        if source not in self._submitted:
            self._schedule.add(source, at)

    def _poll_later(self, source: Source, poll: Poll, now: float) -> None:
        self._poll_at(source, _next_on_grid(now, self.pacing.period(source, poll)))

    def _is_wanted(self, source: Source) -> bool:
        return source in self._tree or source in self._probe_tasks

    def _forget(self, source: Source) -> None:
        """Stop waiting for a source that is not wanted any more."""
        self._unread.discard(source)
        self._probe_tasks.note_read(source)
        self.has_news = True

    def _submit(self, source: Source) -> None:
        """Queue a source's poll, sooner if it is live or in focus. Forget an unwanted one."""
        if not self._is_wanted(source):
            self._forget(source)
            return
        self._submitted.add(source)
        last, path = self._tree.polls.get(source), source.place.path
        if self.focus in (path, parent_of(path)):
            priority = Priority.URGENT
        elif last and last.behind:
            priority = Priority.LONG_READ
        else:
            priority = Priority.URGENT if source in self.pacing.live else Priority.USUAL
        self.workers.submit(source, last, priority)

    def _collect(self, source: Source, poll: Poll, now: float) -> None:
        """Take the result of a poll, and schedule the source's next one."""
        self._submitted.discard(source)
        if not self._is_wanted(source):
            self._forget(source)
            return
        if isinstance(poll, Answered):
            self._take_answer(poll, now)
        elif poll is not (last := self._tree.polls.get(source)) and poll != last:
            if last and poll.adds_only_heartbeats_to(last):
                due_at = _next_on_grid(now, self.pacing.heartbeat_period)
                self._heartbeats_due_at = min(self._heartbeats_due_at, due_at)
            else:
                self.has_news = True
            self._begin(self._tree.accept(source, poll))
        if poll.behind:
            self._unread.add(source)
            self._poll_at(source, now)
            return
        self.has_news |= source in self._unread
        self._unread.discard(source)
        if source.hinted:  # Again, since this poll began.
            self._poll_at(source, now + _HINT_SECONDS)
        else:
            self.has_news |= self._probe_tasks.note_read(source)
            self._poll_later(source, poll, now)

    def _take_answer(self, poll: Answered, now: float) -> None:
        """Pass a new answer of the probes on, and hurry the logs if it waits for them."""
        path = poll.place.path
        if poll.answer == self._probe_tasks.answers.get(path):
            return
        self.has_news = True
        sources = self._tree.at(self._runs[path].group.paths)
        if not self._probe_tasks.take(poll, sources):
            self._hurry(sources, now)

    def _note_overdue(self, now: float) -> None:
        """Make a problem of each poll that has been running for too long."""
        message = f"no answer for {self._overdue_seconds:g} s; the file system may be down"
        overdue = {
            source: Problem(source.place.path, message)
            for source, began in self.workers.running.copy().items()
            if now - began > self._overdue_seconds
        }
        self.has_news |= overdue != self.overdue
        self.overdue = overdue


def _next_on_grid(now: float, period: float) -> float:
    """Return the next multiple of a period, so that many sources share one wake-up."""
    return (now // period + 1) * period
