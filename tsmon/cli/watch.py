"""`tsmon watch`."""

import os
import sys
from argparse import Namespace
from dataclasses import replace

from tsmon.cli.common import settings_from, settings_notice
from tsmon.cli.hosts import connected, monitor_of
from tsmon.cli.startup import collector_paused
from tsmon.cli.trial_alert import send_trial
from tsmon.monitor.monitor import Monitor
from tsmon.output.console import has_terminal, is_unicode
from tsmon.settings import Settings, UsageError
from tsmon.ui.remembered import ViewFile

_INSTEAD = (
    "`tsmon list` prints the runs once, and `tsmon check --follow` follows them as plain text"
)


def run(arguments: Namespace) -> int:
    """Run `tsmon watch`: show the runs full screen until the user quits, or send a test alert."""
    settings = settings_from(arguments)
    if arguments.test_alert:
        return send_trial(settings)
    require_terminal()
    title = " ".join(arguments.paths)
    if settings.mine:
        title += " and my jobs"
    # The screen covers what has been said of this on stderr.
    notice = settings_notice(arguments, settings)
    view_file = ViewFile(arguments.paths, keeps_theme=arguments.theme is not None)
    with connected(arguments.paths, settings, follows=True) as hosts:
        monitor = monitor_of(arguments.paths, settings, hosts)
        return watch(monitor, title, settings, notice, view_file)


def require_terminal() -> None:
    """Raise UsageError unless there is a terminal that can draw a screen."""
    if not has_terminal():
        raise UsageError(f"this command needs a terminal; {_INSTEAD}")
    kind = os.environ.get("TERM")
    if kind in ("dumb", "unknown"):
        raise UsageError(f"this terminal (TERM={kind}) cannot show a full-screen app; {_INSTEAD}")


def watch(
    monitor: Monitor,
    title: str,
    settings: Settings,
    notice: str | None = None,
    view_file: ViewFile | None = None,
) -> int:
    """Run the app until the user quits, and return the exit status."""
    # Deferred: a mistake in the flags is told without waiting for Textual.
    with collector_paused():
        from tsmon.ui.app import WatchApp
        from tsmon.ui.terminal import run_app

    if not is_unicode(sys.stderr):  # Textual draws on stderr.
        settings = replace(settings, ascii=True)
    return run_app(WatchApp(title, settings, monitor, notice, view_file))
