"""From what the nodes have found to a Snapshot, redoing only the runs that changed."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from tsmon import foreground
from tsmon.health.judge import judge
from tsmon.health.status import status
from tsmon.model.run import Problem
from tsmon.model.verdict import Report, Snapshot, State
from tsmon.runs.assemble import assemble
from tsmon.runs.found import Found
from tsmon.runs.grouping import Group, group
from tsmon.settings import Settings
from tsmon.sources.source import Node


class Reports:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._runs: dict[Path, tuple[Group, Report]] = {}
        self._problems: list[Problem] = []

    def regroup(
        self,
        found: Mapping[Node, Found],
        silent: Mapping[Node, Problem],
        unread: Iterable[Node],
        now: float,
    ) -> None:
        """`silent` are the nodes whose visit is overdue, and `unread` those whose first reading is still to come."""
        incomplete = set(map(_run_of, unread))
        foreground.give_way()
        groups, self._problems = group(found)
        unowned = dict(silent)
        runs = {}
        for fresh in sorted(groups, key=lambda fresh: fresh.name):
            fresh.problems += [unowned.pop(node) for node in fresh.nodes if node in unowned]
            fresh.loading |= fresh.target.path in incomplete
            known, report = self._runs.get(fresh.target.path, (None, None))
            if report is None or fresh != known:
                foreground.give_way()
                run = assemble(fresh, self._settings.directions, report.run if report else None)
                report = judge(run, now, self._settings.ignore)
            runs[fresh.target.path] = fresh, report
        self._runs = runs
        self._problems += unowned.values()

    def tick(self, now: float) -> bool:
        """Judge again the runs whose status the passing of time has changed. True if there were any."""
        stale = [
            (path, known, report)
            for path, (known, report) in self._runs.items()
            if report.status.state is not State.FINISHED
            and status(report.run, now) != report.status
        ]
        for path, known, report in stale:
            self._runs[path] = known, judge(report.run, now, self._settings.ignore)
        return bool(stale)

    def with_nodes(self) -> list[tuple[Report, list[Node]]]:
        return [(report, known.nodes) for known, report in self._runs.values()]

    def snapshot(self, problems: list[Problem], pending: int) -> Snapshot:
        return Snapshot(
            tuple(report for _, report in self._runs.values()),
            (*self._problems, *problems),
            pending,
        )


def _run_of(node: Node) -> Path | None:
    """The folder whose run a node would add to, if it is a log or on the way to an event file."""
    path = node.target.path
    above = next((folder for folder in (path, *path.parents[:2]) if folder.name == "runs"), None)
    return above.parent if above else path.parent if node.grows else None
