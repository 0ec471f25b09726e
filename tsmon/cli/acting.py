"""What the commands that act on one run share."""

import contextlib
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import NoReturn

from tsmon.actions.errors import NotDoneError
from tsmon.cli import exits
from tsmon.cli.common import read
from tsmon.model.report import Report
from tsmon.monitor.load import the_run_at
from tsmon.output.console import say, write
from tsmon.settings import UsageError
from tsmon.text.lines import line


def the_report(arguments: Namespace) -> Report | None:
    """Read and judge the one run that a command names. None if there is no run."""
    reports = read(arguments).reports
    try:
        run = the_run_at(arguments.paths[0], [report.run for report in reports])
    except ValueError as error:
        raise UsageError(str(error)) from None
    return next((report for report in reports if report.run is run), None)


def act(arguments: Namespace, action: Callable[[Report], Path | None]) -> int:
    """Do an action on the named run, print the checkpoint that it gives, and return the status."""
    report = the_report(arguments)
    if report is None:
        return exits.UNUSABLE
    try:
        with _cleaning_up_at_signals():
            path = action(report)
    except NotDoneError as error:
        say(str(error))
        return exits.FAILED
    except OSError as error:
        say(f"{error.filename or report.run.path}: {error.strerror}")
        return exits.FAILED
    except _Signalled as signalled:
        return exits.BY_SIGNAL + signalled.number
    if path:
        print_path(path)
    return exits.OK


def print_path(path: Path) -> None:
    """Print a path: made harmless on a terminal, and byte for byte to a script."""
    if sys.stdout.isatty():
        write([line(str(path))])
    else:
        sys.stdout.buffer.write(os.fsencode(path) + b"\n")


class _Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@contextlib.contextmanager
def _cleaning_up_at_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into an exception, so that drafts and requests are removed."""

    def unwind(number: int, frame: FrameType | None) -> NoReturn:
        raise _Signalled(number)

    # Under nohup, SIGHUP is ignored and stays so.
    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
