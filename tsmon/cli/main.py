"""The entry point."""

import contextlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from tsmon.cli.memory import keep_tidy
from tsmon.cli.parser import build
from tsmon.output.console import say
from tsmon.settings import UsageError

USAGE_STATUS = 2
FAULT_STATUS = 70


def main() -> None:
    # OpenBLAS would start a thread for each core, which tsmon never uses. The variable is not left for --exec.
    unset = "OPENBLAS_NUM_THREADS" not in os.environ
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    keep_tidy()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if len(sys.argv) > 1 and not {"-h", "--help", "--version"} & set(sys.argv):
        import_module("numpy")
    if unset:
        del os.environ["OPENBLAS_NUM_THREADS"]
    _leave(run(sys.argv[1:]))


def _leave(status: int) -> NoReturn:
    """Python's own shutdown kills the daemon threads, and one that is in numpy's C++ then aborts the process."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


def run(argv: Sequence[str]) -> int:
    parser = build()
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help(sys.stderr)
        return USAGE_STATUS
    try:
        status: int = import_module(f"tsmon.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except UsageError as error:
        say(str(error))
        return USAGE_STATUS
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            say(f"{error.filename or 'cannot write the output'}: {error.strerror}")
        os.dup2(
            os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
        )  # Or Python complains again at exit.
        return 128 + signal.SIGPIPE if isinstance(error, BrokenPipeError) else USAGE_STATUS
    except Exception as error:
        if os.environ.get("TSMON_DEBUG"):
            raise
        say(f"internal error: {type(error).__name__}: {error}. Set TSMON_DEBUG=1 for a traceback.")
        return FAULT_STATUS
    return status
