"""`tsmon watch`."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from tsmon.cli.common import settings_from
from tsmon.cli.hosts import connected, monitor_of
from tsmon.cli.startup import collector_paused
from tsmon.cli.trial_alert import send_trial
from tsmon.output.console import has_terminal, is_unicode
from tsmon.settings import Settings, UsageError, hidden_rules

_INSTEAD = (
    "`tsmon list` prints the runs once, and `tsmon check --follow` follows them without a screen"
)


def run(arguments: Namespace) -> int:
    settings = settings_from(arguments)
    if arguments.test_alert:
        return send_trial(settings)
    require_terminal()
    title = " ".join(arguments.paths)
    if settings.mine:
        title += " and my jobs"
    # The screen covers what has been said of this on stderr.
    notice = None if arguments.ignore else hidden_rules(settings)
    return watch(arguments.paths, title, settings, notice)


def require_terminal() -> None:
    if not has_terminal():
        raise UsageError(f"this command needs a terminal; {_INSTEAD}")
    kind = os.environ.get("TERM")
    if kind in ("dumb", "unknown"):
        raise UsageError(f"this terminal (TERM={kind}) cannot draw a screen; {_INSTEAD}")


def watch(paths: Sequence[str], title: str, settings: Settings, notice: str | None = None) -> int:
    if not is_unicode(sys.stderr):  # Textual draws on stderr.
        settings = replace(settings, ascii=True)
    with connected(paths, settings, follows=True) as hosts:
        # Deferred: a mistake in the flags is told without waiting for Textual.
        with collector_paused():
            from tsmon.ui.app import WatchApp
            from tsmon.ui.terminal import run_app

        return run_app(WatchApp(title, settings, monitor_of(paths, settings, hosts), notice))
