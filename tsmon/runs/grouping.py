"""Which folders are runs, which logs belong to which run, and what each run is called."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tsmon.model.history import EMPTY, History, Source
from tsmon.model.run import Problem
from tsmon.runs.agreement import agree
from tsmon.runs.found import Feed, Found, Saved, Target
from tsmon.runs.matching import Known, Matcher, fits
from tsmon.sources.checkpoints.states import STATE_NAME
from tsmon.sources.folder import FolderNode
from tsmon.sources.source import Node

_EVENTS_FOLDER = re.compile(r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_.*")


@dataclass
class Group:
    """Everything that makes one run."""

    target: Target
    name: str = ""
    saved: Saved | None = None
    extras: list[Saved] = field(default_factory=list)
    """Folders such as `final_model`."""
    feeds: list[Feed] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    loading: bool = False
    nodes: list[Node] = field(default_factory=list, compare=False)

    def take(self, node: Node, found: Found) -> None:
        self.nodes.append(node)
        self.problems += found.problems
        self.loading |= found.feed.loading if found.feed else found.loading
        self.feeds += [found.feed] if found.feed else []

    @property
    def reference(self) -> History:
        """The best history at hand to recognise the run's other files by."""
        if self.saved and self.saved.state:
            return self.saved.state.history
        return self.feeds[-1].attempts[-1].history if self.feeds else EMPTY


def group(found: Mapping[Node, Found]) -> tuple[list[Group], list[Problem]]:
    """The runs, and the problems that belong to none."""
    return _Grouping(found).result()


class _Grouping:
    def __init__(self, found: Mapping[Node, Found]) -> None:
        self._found = found
        self._folders = {node.target.path: node for node in found if isinstance(node, FolderNode)}
        self._runs: dict[Path, Group] = {}

    def result(self) -> tuple[list[Group], list[Problem]]:
        for node, found in self._found.items():
            if found.saved:
                self._run(node.target).saved = found.saved
                self._run(node.target).take(node, found)
        logs = {node: self._home(node.target) for node, found in self._found.items() if found.feed}
        loose = {node: home for node, home in logs.items() if not self._join_by_place(node, home)}
        self._absorb_extras()
        self._join_loose(loose)
        problems: list[Problem] = []
        for node, found in self._found.items():
            if found.problems and not (found.saved or found.feed):
                owner = self._runs.get(node.target.path) or self._nearest(node.target.path)
                (owner.problems if owner and node.target.parts else problems).extend(found.problems)
        return _named(self._runs.values()), problems

    def _run(self, target: Target) -> Group:
        if target.path not in self._runs:
            self._runs[target.path] = Group(target)
        return self._runs[target.path]

    def _nearest(self, path: Path) -> Group | None:
        return next((self._runs[parent] for parent in path.parents if parent in self._runs), None)

    def _home(self, log: Target) -> Node | None:
        """The folder whose run would have written a log at this place."""
        folder = log.path.parent
        if folder.parent.name == "runs" and _EVENTS_FOLDER.fullmatch(folder.name):
            return self._folders.get(folder.parent.parent) or self._folders.get(folder)
        if folder.name == "files" and folder.parent.parent.name == "wandb":
            return self._folders.get(folder.parents[2])
        return self._folders.get(folder)

    def _join_by_place(self, node: Node, home: Node | None) -> bool:
        """The Trainer's own event files and JSONL logs make their folder a run."""
        found = self._found[node]
        assert found.feed is not None
        source = found.feed.attempts[0].source
        if home and (
            source is Source.JSONL
            or (source is Source.EVENTS and home.target.path != node.target.path.parent)
        ):
            self._at(home).take(node, found)
            return True
        return False

    def _at(self, home: Node) -> Group:
        run = self._run(home.target)
        run.nodes += [] if home in run.nodes else [home]
        return run

    def _absorb_extras(self) -> None:
        for path, run in list(self._runs.items()):
            parent = (
                self._runs.get(path.parent)
                if run.saved and run.saved.as_checkpoint and not run.feeds
                else None
            )
            if parent and run.saved and run.target.parts and agree(parent.reference, run.reference):
                parent.extras.append(run.saved)
                parent.nodes += run.nodes
                parent.problems += run.problems
                del self._runs[path]

    def _join_loose(self, logs: dict[Node, Node | None]) -> None:
        if not logs:
            return
        holders = {parent for path in self._runs for parent in path.parents}
        matcher = Matcher({path: _known(run) for path, run in self._runs.items()})
        left: dict[Node, Found] = {}
        for node, home in logs.items():
            found = self._found[node]
            assert found.feed is not None
            place = home.target.path if home and home.target.path in self._runs else None
            alone = place is not None and place not in holders
            shares = {place: found.feed} if alone else matcher.share_out(found.feed)
            for path, feed in shares.items():
                owner = path or place
                run = self._runs[owner] if owner else self._nearest(node.target.path)
                if run and (owner or fits(feed.attempts, run.reference) is not False):
                    run.take(node, found._replace(feed=_dated(feed, found.feed, run)))
                else:
                    left[node] = found._replace(feed=feed)
        # A folder is named as the run of its logs only if they cannot be those of several runs.
        consoles = Counter(logs[node] for node in left if "tfevents" not in node.target.path.name)
        holders |= {
            parent for node in left if (home := logs[node]) for parent in home.target.path.parents
        }
        for node, found in left.items():
            home = logs[node]
            if (
                home
                and consoles[home] <= 1
                and home.target.path not in holders
                and node.target.parts
            ):
                self._at(home).take(node, found)
            else:
                self._run(node.target).take(node, found)


def _known(run: Group) -> Known:
    if run.saved is None or run.saved.state is None:
        return Known(run.reference, None, ())
    return Known(
        run.reference,
        run.saved.state.max_steps,
        [checkpoint.step for checkpoint in run.saved.checkpoints],
    )


def _dated(share: Feed, whole: Feed, run: Group) -> Feed:
    """A log that has gone on to another run tells nothing of when this one last wrote."""
    if share.attempts[-1] is whole.attempts[-1]:
        return share
    return share._replace(
        written_at=run.saved.wrote_at if run.saved else 0.0, changed=False, ends=()
    )


def _named(runs: Iterable[Group]) -> list[Group]:
    """Name each run by its way from the root. Equal names get more and more of the root in front."""
    runs = list(runs)
    clashing, depth = runs, 0
    while clashing:
        for run in clashing:
            root, parts = run.target.root, run.target.parts
            taken = depth + (0 if parts else 2 if root.name == STATE_NAME else 1)
            run.name = os.path.join(*root.parts[max(0, len(root.parts) - taken) :], *parts)
        counts = Counter(run.name for run in runs)
        clashing = [
            run for run in runs if counts[run.name] > 1 and depth < len(run.target.root.parts)
        ]
        depth += 1
    return runs
