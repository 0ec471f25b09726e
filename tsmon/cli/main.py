"""The entry point: it sets up the process, runs one command and turns errors into exit statuses."""

import contextlib
import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from tsmon import debug
from tsmon.cli import debug_log, exits
from tsmon.cli.parser import parse
from tsmon.cli.printing import discard_output
from tsmon.cli.startup import collector_paused, import_numpy_without_threads
from tsmon.output.console import has_terminal, say
from tsmon.settings import UsageError

_ONLY_PRINT_TEXT = {"help", "-h", "--help", "--version"}


def main() -> None:
    """Prepare the streams, run the command, and exit with its status.

    A bare `tsmon` in a terminal means `tsmon watch --mine`.
    """
    argv = sys.argv[1:]
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed, as by `>&-`.
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, "w"), encoding="utf-8"))
    if not argv and has_terminal():
        argv = ["watch", "--mine"]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if argv and argv[0] != "run":  # The job of `run` gets the environment as it is.
        _forget_exported_size()
        if _ONLY_PRINT_TEXT.isdisjoint(argv):
            import_numpy_without_threads()
    _leave(run(argv))


def _forget_exported_size() -> None:
    """Have every library ask the terminal for its size, if the output goes to one.

    JupyterLab exports COLUMNS and LINES once, and tmux passes them on to panes of any size.
    """
    if sys.stdout.isatty():
        for name in ("COLUMNS", "LINES"):
            os.environ.pop(name, None)


def _leave(status: int) -> NoReturn:
    """End the process without Python's own shutdown.

    That kills the daemon threads, and one that is in numpy's C++ then aborts the process.
    """
    for stream in (sys.stdout, sys.stderr):
        if stream is not None:
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
    os._exit(status)


def run(argv: Sequence[str]) -> int:
    """Parse a command line, run its command, and return the exit status."""
    arguments = parse(argv)
    if os.environ.get("TSMON_DEBUG"):
        return _debug_command(arguments)
    try:
        return _run_command(arguments)
    except Exception as error:
        say(f"{debug.describe_fault(error)}. Set TSMON_DEBUG=1 for a traceback and a debug log.")
        return exits.INTERNAL_ERROR


def _debug_command(arguments: Namespace) -> int:
    """Run a command with every fault written to the debug log.

    A fault that ends the command is left for Python to print.
    """
    log_file = debug_log.open_file(complain=say)
    if log_file is None:
        return _run_command(arguments)
    debug.log.addHandler(log_file)
    try:
        return _run_command(arguments)
    except Exception as error:
        say(f"{debug.describe_fault(error)}. The debug log is {log_file.baseFilename}")
        raise
    finally:
        debug.log.removeHandler(log_file)
        log_file.close()


def _run_command(arguments: Namespace) -> int:
    """Run a command, and turn the user's and the system's errors into exit statuses.

    Every error that this lets through is a fault in tsmon.
    """
    try:
        with collector_paused():
            command = import_module(f"tsmon.cli.{arguments.command}")
        status: int = command.run(arguments)
        sys.stdout.flush()
    except UsageError as error:
        say(str(error))
        return exits.UNUSABLE
    except KeyboardInterrupt:
        return exits.INTERRUPTED
    except BrokenPipeError:
        discard_output()
        return exits.PIPE_CLOSED
    except OSError as error:
        say(f"{error.filename or 'cannot write the output'}: {error.strerror}")
        discard_output()
        return exits.UNUSABLE
    return status
