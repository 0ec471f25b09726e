"""How often each source is polled: live runs often, and the rest so rarely that idling is free."""

import math
from collections.abc import Iterable
from pathlib import Path

from tsmon.model.evidence.ranks import Ranks
from tsmon.model.paths import parent_of
from tsmon.model.recording import RECORDER
from tsmon.model.report import Report, State
from tsmon.model.run import Run
from tsmon.monitor.probe_tasks import ProbeTasks
from tsmon.monitor.reports import Followed
from tsmon.sources.folder import FolderSource
from tsmon.sources.source import Poll, Source
from tsmon.sources.tree import Tree

_LOG_SECONDS = 0.25
# Each look at a job starts a tmux client, and redraws the screen.
_FAST_POLL_SECONDS = 2.0
# A recording brings each entry and the end at once, so its job can be looked at more rarely.
_RECORDED_FACTOR = 2
# A run that ended this recently may yet write its summary, or be started again.
_WARM_AFTER_FINISH_SECONDS = 600
_WARM_SECONDS = 86400
# So many sources of each sort share one period. More stretch it, which bounds the calls a second.
_LOGS_A_PERIOD = 10
_LIVE_A_PERIOD = 200
_WARM_A_PERIOD = 30
_COLD_A_PERIOD = 40
_LEAST_COLD_PERIODS = 10
# watchdog keeps a thread for each watch.
_WATCHES = 16


class Pacing:
    """Sorts the sources by how often they are polled.

    The live ones belong to a run that is training. The warm ones may change soon, and the promising
    ones are folders that may come to hold a run. All others are cold.
    """

    def __init__(self, interval: float) -> None:
        self.live: set[Source] = set()
        self.warm: set[Source] = set()
        self.promising: set[Source] = set()
        self.watched: frozenset[Path] = frozenset()
        """The folders whose events are worth having."""
        self._interval = interval
        self._of_recorded_runs: set[Source] = set()
        self._live_logs = 0
        self._total = 0

    def update(
        self,
        tree: Tree,
        probe_tasks: ProbeTasks,
        runs: Iterable[Followed],
        focus: Path | None,
        now: float,
    ) -> None:
        """Sort all sources anew, and choose the folders to watch."""
        named = [
            tree.sources.get(child.key) for root in tree.roots for child in tree.children_of(root)
        ]
        folders = [source for source in named if isinstance(source, FolderSource)]
        self.live, self.warm = {*tree.roots, *folders}, set()
        self._of_recorded_runs = set()
        watched = [folder.place.path for folder in folders]
        for run in sorted(runs, key=lambda run: -(run.report.run.wrote_at or now)):
            watched += self._add_run(run, tree, probe_tasks, focus, now)
        self.warm.update(source for source, poll in tree.polls.items() if poll.problems)
        self.warm -= self.live
        self.promising = {source for source, poll in tree.polls.items() if poll.promising}
        self.promising -= self.live | self.warm
        self.watched = frozenset(watched[:_WATCHES])
        self._live_logs = sum(source.grows for source in self.live)
        self._total = len(tree.sources)

    def period(self, source: Source, poll: Poll) -> float:
        """Return the seconds until a source's next poll."""
        interval = self._interval
        if poll.unsettled:
            return interval
        if source in self.live:
            return self._live_period(source, poll)
        cold = max(_LEAST_COLD_PERIODS, self._total // _COLD_A_PERIOD)
        for group in (self.warm, self.promising):
            if source in group:
                return interval * min(cold, math.ceil(len(group) / _WARM_A_PERIOD))
        return interval * cold

    @property
    def heartbeat_period(self) -> float:
        """The seconds for which a recorder's heartbeat may wait to be shown with other news."""
        return _RECORDED_FACTOR * min(self._interval, _FAST_POLL_SECONDS)

    def _live_period(self, source: Source, poll: Poll) -> float:
        """Return the seconds until the next poll of a source whose run is training."""
        crowding = max(1, math.ceil(self._live_logs / _LOGS_A_PERIOD))
        fast_period = min(self._interval, _FAST_POLL_SECONDS * crowding)
        if poll.is_of_the_recorder:  # It closes its file after each write, which raises an event.
            return fast_period
        if source.grows:
            return min(self._interval, _LOG_SECONDS * crowding)
        if source.polls_fast:
            return fast_period * (_RECORDED_FACTOR if source in self._of_recorded_runs else 1)
        return self._interval * math.ceil(len(self.live) / _LIVE_A_PERIOD)

    def _add_run(
        self, run: Followed, tree: Tree, probe_tasks: ProbeTasks, focus: Path | None, now: float
    ) -> list[Path]:
        """Count an active run's sources as live or warm, and return its folders to watch."""
        report, sources = run.report, tree.at(run.group.paths)
        path, is_live = report.run.path, report.is_live(now)
        is_active = is_live or path == focus or _is_warm(report, now)
        # A new attempt's event file appears beside the last one's, and a new run beside the others.
        for source in sources:
            if is_active or not source.grows:
                self._warm_above(tree, source.place.path)
        if not is_active:
            return []
        if is_live and path in probe_tasks.by_path:
            sources.append(probe_tasks.by_path[path])
        (self.live if is_live else self.warm).update(sources)
        if report.run.find(Ranks):
            self._of_recorded_runs.update(sources)
        return _folders_to_watch(report.run, tree, is_live=is_live)

    def _warm_above(self, tree: Tree, path: Path) -> None:
        """Count the folders above a path as warm."""
        parent = tree.folder(parent_of(path))
        while parent and parent not in self.warm:
            self.warm.add(parent)
            parent = tree.folder(parent_of(parent.place.path))


def _folders_to_watch(run: Run, tree: Tree, *, is_live: bool) -> list[Path]:
    """Return a run's own folder, that of its live recording, and those that it is saving to."""
    folders = [run.path] if tree.folder(run.path) else []
    if is_live:
        recorded = [log for log in run.recordings if log.kind == RECORDER]
        folders += [parent_of(log.origin.path) for log in recorded[-1:]]
    return folders + [saved.path for saved in run.checkpoints if saved.saving]


def _is_warm(report: Report, now: float) -> bool:
    """Whether a run wrote recently enough that it may write again."""
    finished = report.status.state is State.FINISHED
    return (report.age(now) or 0) < (_WARM_AFTER_FINISH_SECONDS if finished else _WARM_SECONDS)
