"""What the commands that read runs share."""

import os
import time
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tsmon import settings as settings_file
from tsmon.cli import exits
from tsmon.cli.hosts import connected, log_in
from tsmon.health.rules import RULES
from tsmon.model.report import Report, Severity, Snapshot, State, rank
from tsmon.model.run import Problem
from tsmon.monitor.load import survey
from tsmon.output.console import say
from tsmon.output.diagnosis import NO_RUN_HELP
from tsmon.query.limits import UnknownFields
from tsmon.remote.places import places
from tsmon.settings import Settings, UsageError, file_notice
from tsmon.storage.store import absolute
from tsmon.text.choices import unknown

# Each of these flags replaces the setting of its name. No command has them all.
_SETTING_FLAGS = (
    *("ignore", "flag_if", "logs", "notify", "exec"),
    *("interval", "theme", "ascii", "mine"),
    "alert_verdicts",
)
# The other commands act on a run's files, or print a path for a script here to use.
_ACROSS_HOSTS = ("list", "check", "compare", "export", "plot", "report")


class Survey(NamedTuple):
    """All runs below the PATHs, read once."""

    reports: list[Report]
    problems: list[Problem]
    """The problems that belong to no run."""
    now: float
    status: int
    """The exit status: UNUSABLE if there is no run or something could not be read, else OK."""

    def mention_problems(self) -> None:
        """Print the runs' own problems, for commands whose output has no place for them."""
        for report in self.reports:
            mention(report.run.problems)


def settings_from(arguments: Namespace) -> Settings:
    """Return the settings of the file, with the given flags in place of its values."""
    given: dict[str, Any] = {}
    for name in _SETTING_FLAGS:
        if value := getattr(arguments, name, None):
            given[name] = tuple(value) if isinstance(value, list) else value
    if arguments.no_attach:
        if given.get("mine"):
            raise UsageError(
                "--mine looks at your processes, so it cannot be combined with --no-attach"
            )
        given["attach"] = False
    for rule in given.get("ignore", ()):
        if rule not in RULES:
            raise UsageError(unknown("rule", rule, RULES))
    settings = settings_file.load(arguments.config, RULES, say)
    if notice := settings_notice(arguments, settings):
        say(notice)
    return replace(settings, **given)


def settings_notice(arguments: Namespace, settings: Settings) -> str | None:
    """Return a line on how the settings file changes this command's results, if it does."""
    if arguments.command == "export":  # It prints what was logged, and judges nothing.
        return None
    flags = [name for name in _SETTING_FLAGS if getattr(arguments, name, None)]
    return file_notice(settings, flags)


def read(arguments: Namespace) -> Survey:
    """Read and judge the runs below a command's PATHs once.

    It prints the problems that belong to no run, and says so if there is no run.
    """
    settings = settings_from(arguments)
    snapshot = _snapshot(arguments, settings)
    reports, problems, now = list(snapshot.reports), list(snapshot.problems), time.time()
    mention(problems)
    if hasattr(arguments, "flag_if"):
        mention(UnknownFields(settings.flag_if).problems(reports))
    refused = _any_refused(arguments.paths, problems)
    if not reports and not refused:
        say(f"no run found in {', '.join(arguments.paths)}. {NO_RUN_HELP}")
    if refused or not reports or is_incomplete(reports, problems):
        return Survey(reports, problems, now, exits.UNUSABLE)
    return Survey(reports, problems, now, exits.OK)


def _snapshot(arguments: Namespace, settings: Settings) -> Snapshot:
    """Read the runs here and on other hosts. Raises UsageError if the command cannot use a host."""
    if arguments.command not in _ACROSS_HOSTS:
        for host in places(arguments.paths).on_hosts:
            raise UsageError(
                f"this command does not take HOST:PATH; run it on that host: ssh {host} tsmon ..."
            )
    with connected(arguments.paths, settings, follows=False) as hosts:
        if hosts is None:
            return survey(arguments.paths, settings)
        log_in(hosts)
        return hosts.read_once()


def _any_refused(paths: Sequence[str], problems: Iterable[Problem]) -> bool:
    """Return whether a PATH itself could not be read, as opposed to something below it."""
    spellings = set()
    for path in map(absolute, paths):
        spellings |= {str(path), os.path.realpath(path)}
    named = (str(problem.path) for problem in problems if not problem.partial)
    hosts = places(paths).on_hosts
    return any(name in spellings or name in hosts or _is_on(hosts, name) for name in named)


def _is_on(hosts: Iterable[str], name: str) -> bool:
    return any(name.startswith(f"{host}:") for host in hosts)


def mention(problems: Iterable[Problem]) -> None:
    """Print each problem on stderr."""
    for problem in problems:
        say(f"{problem.path}: {problem.message}")


def is_incomplete(reports: Sequence[Report], problems: Iterable[Problem]) -> bool:
    """Return whether a fault could lie in what was not searched, or could not be read."""
    of_runs = (problem for report in reports for problem in report.run.problems)
    return any_unreadable(reports) or any(
        problem.may_hide_a_fault for problem in (*problems, *of_runs)
    )


def any_unreadable(reports: Sequence[Report]) -> bool:
    return any(report.status.state is State.UNREADABLE for report in reports)


def reaches(severity: Severity, level: Severity) -> bool:
    """Return whether a severity is at or above a level."""
    return rank(severity) >= rank(level)
