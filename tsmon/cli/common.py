"""What the commands that read runs share."""

import os
import time
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tsmon import settings as settings_file
from tsmon.health.judge import judge
from tsmon.health.rules import RULES
from tsmon.model.run import Problem
from tsmon.model.verdict import Report, Severity, State, rank
from tsmon.monitor.load import load
from tsmon.output.console import say
from tsmon.output.diagnosis import NO_RUN_HELP
from tsmon.settings import Settings, UsageError, unknown


class Survey(NamedTuple):
    reports: list[Report]
    problems: list[Problem]
    now: float
    status: int
    """2 if a PATH or a run could not be read or there is no run, else 0."""

    def mention_problems(self) -> None:
        """For the commands whose output has no place for them."""
        for problem in (problem for report in self.reports for problem in report.run.problems):
            say(f"{problem.path}: {problem.message}")


def settings_from(arguments: Namespace) -> Settings:
    """The settings file, with the flags that were given in place of its values."""
    flags = {
        name: getattr(arguments, name, None)
        for name in ("ignore", "logs", "notify", "exec", "interval", "theme", "ascii")
    }
    for rule in flags["ignore"] or ():
        if rule not in RULES:
            raise UsageError(unknown("rule", rule, RULES))
    given: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in flags.items()
        if value
    }
    return replace(settings_file.load(getattr(arguments, "config", None), RULES, say), **given)


def read(arguments: Namespace) -> Survey:
    settings = settings_from(arguments)
    runs, problems = load(arguments.paths, settings)
    now = time.time()
    reports = [judge(run, now, settings.ignore) for run in runs]
    for problem in problems:
        say(f"{problem.path}: {problem.message}")
    given = {
        resolve(os.path.expanduser(path))
        for path in arguments.paths
        for resolve in (os.path.abspath, os.path.realpath)
    }
    refused = any(str(problem.path) in given and not problem.partial for problem in problems)
    if not reports and not refused:
        say(f"no run found in {', '.join(arguments.paths)}. {NO_RUN_HELP}")
    return Survey(
        reports, problems, now, 2 if refused or not reports or any_unreadable(reports) else 0
    )


def any_unreadable(reports: Sequence[Report]) -> bool:
    return any(report.status.state is State.UNREADABLE for report in reports)


def reaches(severity: Severity, level: Severity) -> bool:
    return rank(severity) >= rank(level)
