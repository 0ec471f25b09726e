"""Reads everything once, on the calling thread."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tsmon.model.report import Snapshot
from tsmon.model.run import Problem, Run
from tsmon.monitor.judging import answered, assembled, judged
from tsmon.probes.registry import all_probes, ask
from tsmon.runs.grouping.grouper import Grouper
from tsmon.runs.grouping.trainings import numbered, without_number
from tsmon.settings import Settings
from tsmon.sources.slurm.source import SlurmSource, slurm_jobs
from tsmon.sources.source import Context
from tsmon.sources.tree import Tree
from tsmon.storage.store import Store, absolute
from tsmon.sweeps.outlooks import Outlooks
from tsmon.sweeps.rate_advice import with_rate_advice


class Loaded(NamedTuple):
    runs: list[Run]
    """The runs, in the order of their names."""
    problems: list[Problem]
    """The problems that belong to no run."""


def load(
    paths: Iterable[str | os.PathLike[str]],
    settings: Settings,
    clock: Callable[[], float] = time.time,
) -> Loaded:
    """Read all runs below the paths to their end, and have the probes look at each."""
    store = Store()
    store.waits_for_pipes = True
    context = Context(store, clock, clock(), mine=settings.mine, is_single_look=True)
    finds_jobs = settings.attach and settings.finds_jobs
    tree = Tree(paths, settings.logs, context, finds_jobs=finds_jobs, slurm=SlurmSource(context))
    queue = deque(tree.roots)
    while queue:
        source = queue.popleft()
        poll = source.poll()
        queue.extend(tree.accept(source, poll))
        if poll.behind:
            queue.append(source)
    # A log may have been read before its job was known.
    for source in tree.at(context.job_logs):
        tree.accept(source, source.poll())
    groups, problems, _ = Grouper().group(tree.polls.values(), slurm_jobs(tree.polls.values()))
    probes = all_probes(store, attach=settings.attach, is_single_look=True)
    runs = [assembled(group, settings) for group in groups]
    return Loaded([answered(run, ask(probes, run)) for run in runs], problems + tree.gave_up())


def survey(paths: Iterable[str], settings: Settings) -> Snapshot:
    """Read and judge all runs below the paths."""
    runs, problems = load(paths, settings)
    now = time.time()
    reports = with_rate_advice([judged(run, now, settings) for run in runs])
    return Snapshot(tuple(Outlooks().added_to(reports)), tuple(problems))


def the_run_at(path: str, runs: Sequence[Run]) -> Run | None:
    """Return the run at a path, or the only one below it. Raises ValueError for several."""
    real = Store().resolve(absolute(path))
    paths = paths_to_load(runs)
    if real in paths:
        return runs[paths.index(real)]
    if len(runs) > 1:
        raise ValueError(f"{path} holds {len(runs)} runs; name one, such as {paths[0]}")
    return runs[0] if runs else None


def paths_to_load(runs: Sequence[Run]) -> list[Path]:
    """Return for each run a path that names it alone.

    That is its own, but `LOG#1` for the first of a log's trainings, whose own path leads to all.
    """
    with_several = {named[0] for run in runs if (named := without_number(run.path))}
    paths = []
    for run in runs:
        logs = with_several.intersection(recording.origin.path for recording in run.recordings)
        is_first = logs and not (without_number(run.path) or run.checkpoints)
        paths.append(numbered(min(logs), 1) if is_first else run.path)
    return paths
