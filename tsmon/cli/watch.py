"""`tsmon watch`."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from tsmon.cli.common import settings_from
from tsmon.cli.trial_alert import send_trial
from tsmon.monitor.monitor import Monitor
from tsmon.output.console import is_unicode
from tsmon.settings import Settings, UsageError


def run(arguments: Namespace) -> int:
    settings = settings_from(arguments)
    if arguments.test_alert:
        return send_trial(settings)
    require_terminal()
    return watch(arguments.paths, " ".join(arguments.paths), settings)


def require_terminal() -> None:
    instead = "`tsmon list` prints the runs once, and `tsmon check --follow` follows them without a screen"
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        raise UsageError(f"this command needs a terminal; {instead}")
    if os.environ.get("TERM") in ("dumb", "unknown"):
        raise UsageError(
            f"this terminal (TERM={os.environ['TERM']}) cannot draw a screen; {instead}"
        )


def watch(paths: Sequence[str], title: str, settings: Settings) -> int:
    from tsmon.ui.app import WatchApp
    from tsmon.ui.terminal import run_app

    settings = replace(settings, ascii=settings.ascii or not is_unicode(sys.stderr))
    return run_app(WatchApp(title, settings, Monitor(paths, settings)))
