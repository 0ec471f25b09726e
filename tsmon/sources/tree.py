"""The nodes below the PATHs and what each last gave. It does no I/O; one thread owns it."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from tsmon import limits
from tsmon.model.run import Problem
from tsmon.runs.found import Context, Found, Target
from tsmon.sources.folder import GlobNode, PathNode
from tsmon.sources.source import Node


class Tree:
    def __init__(
        self, paths: Iterable[str | os.PathLike[str]], logs: Iterable[str], context: Context
    ) -> None:
        self._context = context
        targets = [Target(PathNode, path, path) for path in map(_absolute, paths)]
        targets += [Target(GlobNode, pattern, pattern) for pattern in map(_absolute, logs)]
        self.nodes: dict[tuple[type[Node], Path], Node] = {
            target.key: target.kind(target, context) for target in targets
        }
        self.roots = list(self.nodes.values())
        self.found: dict[Node, Found] = {}
        """Has no entry for a node that has not been visited."""
        self._counts: Counter[Path] = Counter()

    def __contains__(self, node: Node) -> bool:
        return self.nodes.get(node.target.key) is node

    def accept(self, node: Node, found: Found) -> list[Node]:
        """Note what a visit gave, and return the nodes that are new."""
        before = self.found.get(node)
        self.found[node] = found
        if before and before.children == found.children:
            return []
        if before and not set(before.children) <= set(found.children):
            self._prune()
            parents = list(
                self.found
            )  # A folder that was reached by two ways may now be reached by the other.
        else:
            parents = [node]
        late = before is not None or node.late
        return [new for parent in parents for new in self._add(self.found[parent].children, late)]

    def gave_up(self) -> list[Problem]:
        message = f"the search stopped at the limit of {limits.FOLDERS} folders and logs; name a folder further down"
        return [
            Problem(root, message, partial=True)
            for root, count in self._counts.items()
            if count >= limits.FOLDERS
        ]

    def _add(self, targets: Iterable[Target], late: bool) -> Iterator[Node]:
        for target in targets:
            if target.key not in self.nodes and self._counts[target.root] < limits.FOLDERS:
                self._counts[target.root] += 1
                self.nodes[target.key] = target.kind(target, self._context, late)
                yield self.nodes[target.key]

    def _prune(self) -> None:
        reached = {node.target.key: node for node in self.roots}
        queue = list(self.roots)
        for node in queue:
            for target in self.found.get(node, Found()).children:
                child = self.nodes.get(target.key)
                if child and child.target == target and target.key not in reached:
                    reached[target.key] = child
                    queue.append(child)
        self.nodes = reached
        self.found = {node: self.found[node] for node in queue if node in self.found}
        self._counts = Counter(node.target.root for node in queue[len(self.roots) :])


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))
