"""The public Python API."""

import os
import time
from pathlib import Path

from tsmon.health.judge import judge
from tsmon.model.run import Run
from tsmon.model.verdict import Finding, State
from tsmon.monitor.load import load, the_run_at
from tsmon.settings import Settings


def find_runs(path: str | os.PathLike[str]) -> list[Path]:
    """The absolute paths of the runs at or below a path, in the order of their names.

    Raises FileNotFoundError if the path does not exist.
    """
    os.stat(os.path.expanduser(path))
    return [run.path for run in load([path], Settings())[0]]


def load_run(path: str | os.PathLike[str]) -> Run:
    """Read one run from its folder, one of its checkpoints, or a state or log file.

    The run has `name`, `path`, `step`, `max_steps` and `metrics`. The last maps each metric's name to a series,
    whose `steps` and `values` are read-only numpy arrays.

    Raises FileNotFoundError if the path does not exist, and ValueError if it is not one readable run.
    """
    os.stat(path := os.path.expanduser(path))
    runs, problems = load([path], Settings())
    run = the_run_at(path, runs)
    if run is None or judge(run, time.time()).status.state is State.UNREADABLE:
        causes = [
            f"{problem.path}: {problem.message}" for problem in (run.problems if run else problems)
        ]
        raise ValueError("; ".join(causes) or f"{path}: no run found")
    return run


def diagnose(run: Run) -> list[Finding]:
    """A run's findings, root causes first, with the fields of `tsmon check --json` as attributes."""
    return list(judge(run, time.time()).findings)
