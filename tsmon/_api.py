"""The public Python API."""

import os
import time
from pathlib import Path

from tsmon.health.judge import judge
from tsmon.model.report import Finding, State
from tsmon.model.run import Run
from tsmon.monitor.load import Loaded, load, paths_to_load, the_run_at
from tsmon.settings import Settings
from tsmon.sources.logs import names_a_training
from tsmon.storage.store import Store


def find_runs(path: str | os.PathLike[str]) -> list[Path]:
    """Return the absolute paths of the runs at or below a path, in the order of their names.

    Raises FileNotFoundError if the path does not exist.
    """
    return paths_to_load(_load(os.path.expanduser(path)).runs)


def load_run(path: str | os.PathLike[str]) -> Run:
    """Read one run from its folder, one of its checkpoints, or a state or log file.

    The run has `name`, `path`, `step`, `max_steps` and `metrics`. The last maps each metric's name
    to a series, whose `steps` and `values` are read-only numpy arrays.

    Raises FileNotFoundError if the path does not exist, and ValueError if it is not one readable
    run.
    """
    path = os.path.expanduser(path)
    runs, problems = _load(path)
    run = the_run_at(path, runs)
    if run and judge(run, time.time()).status.state is not State.UNREADABLE:
        return run
    causes = [
        f"{problem.path}: {problem.message}" for problem in (run.problems if run else problems)
    ]
    raise ValueError("; ".join(causes) or f"{path}: no run found")


def diagnose(run: Run) -> list[Finding]:
    """Return a run's findings, root causes first, with the fields of `check --json`."""
    return list(judge(run, time.time()).findings)


def _load(path: str) -> Loaded:
    store = Store()
    if not names_a_training(store, Path(path)):
        store.stat(Path(path))  # Raises if it does not exist, where a command would wait for it.
    # A job with no folder has no path that a program could load.
    return load([path], Settings(finds_jobs=False))
