"""Read everything once, on the calling thread."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from tsmon.model.run import Problem, Run
from tsmon.runs.assemble import assemble
from tsmon.runs.found import Context
from tsmon.runs.grouping import group
from tsmon.settings import Settings
from tsmon.sources.tree import Tree


def load(
    paths: Iterable[str | os.PathLike[str]],
    settings: Settings,
    clock: Callable[[], float] = time.time,
) -> tuple[list[Run], list[Problem]]:
    """The runs below some paths, by name, and the problems that belong to none of them."""
    tree = Tree(paths, settings.logs, Context(clock, clock(), patience=0))
    queue = deque(tree.roots)
    while queue:
        node = queue.popleft()
        found = node.visit()
        queue.extend(tree.accept(node, found))
        if found.loading:
            queue.append(node)
    groups, problems = group(tree.found)
    runs = [
        assemble(found, settings.directions)
        for found in sorted(groups, key=lambda found: found.name)
    ]
    return runs, problems + tree.gave_up()


def the_run_at(path: str, runs: Sequence[Run]) -> Run | None:
    """The run at a path, or the only one below it. Raises ValueError if there are several."""
    real = os.path.realpath(os.path.expanduser(path))
    runs = [run for run in runs if str(run.path) == real] or runs
    if len(runs) > 1:
        raise ValueError(f"{path} holds {len(runs)} runs; name one, such as {runs[0].path}")
    return next(iter(runs), None)
