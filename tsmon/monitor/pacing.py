"""How often each node is looked at: live runs often, and the rest so rarely that idling is free."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from tsmon.model.verdict import Report, State
from tsmon.runs.found import Found
from tsmon.sources.folder import FolderNode
from tsmon.sources.source import Node
from tsmon.sources.tree import Tree

_LOG_SECONDS = 0.25
# A run that ended this recently may yet write its summary, or be started again.
_WARM_SECONDS = {State.FINISHED: 600}
_DAY = 86400
# watchdog keeps a thread for each watch.
_WATCHES = 16


class Pacing:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self.live: set[Node] = set()
        self.warm: set[Node] = set()
        self.promising: set[Node] = set()
        self.watched: frozenset[Path] = frozenset()
        self._live_logs = self._total = 0

    def update(
        self, tree: Tree, runs: Iterable[tuple[Report, list[Node]]], focus: Path | None, now: float
    ) -> None:
        starts = [
            target.key for root in tree.roots for target in tree.found.get(root, Found()).children
        ]
        self.live, self.warm = set(tree.roots), set()
        self.live.update(
            node for key in starts if isinstance(node := tree.nodes.get(key), FolderNode)
        )
        watched = [node.target.path for node in self.live if isinstance(node, FolderNode)]
        folders: Mapping[Path, Node] = {
            path: node for (kind, path), node in tree.nodes.items() if kind is FolderNode
        }
        for report, nodes in sorted(runs, key=lambda pair: -(pair[0].run.wrote_at or now)):
            state = report.status.state
            if report.is_live(now):
                group = self.live
            elif report.run.path == focus or (report.age(now) or 0) < _WARM_SECONDS.get(
                state, _DAY
            ):
                group = self.warm
            else:
                group = set()
            group.update(nodes)
            # A new attempt's event file appears beside the last one's, and a new run beside the others.
            for node in nodes:
                parent = folders.get(node.target.path.parent)
                while parent and parent not in self.warm and (group or not node.grows):
                    self.warm.add(parent)
                    parent = folders.get(parent.target.path.parent)
            if group and len(watched) < _WATCHES:
                watched += [report.run.path] if report.run.path in folders else []
                watched += [
                    checkpoint.path for checkpoint in report.run.checkpoints if checkpoint.saving
                ]
        self.warm.update(node for node, found in tree.found.items() if found.problems)
        self.warm -= self.live
        self.promising = (
            {node for node, found in tree.found.items() if found.promising} - self.live - self.warm
        )
        self.watched = frozenset(watched[:_WATCHES])
        self._live_logs, self._total = sum(node.grows for node in self.live), len(tree.nodes)

    def period(self, node: Node, found: Found) -> float:
        """Seconds until the next visit. They stretch with the number of nodes, which bounds the calls per second."""
        interval = self._interval
        if found.unsettled:
            return interval
        if node in self.live and node.grows:
            return min(interval, _LOG_SECONDS * -(-self._live_logs // 10))
        if node in self.live:
            return interval * -(-len(self.live) // 200)
        rarely = max(10, self._total // 40)
        for group in (self.warm, self.promising):
            if node in group:
                return interval * min(rarely, -(-len(group) // 30))
        return interval * rarely
