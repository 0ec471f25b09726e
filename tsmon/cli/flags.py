"""The flags that several commands share."""

import argparse
import contextlib
from argparse import ArgumentParser
from pathlib import Path

from tsmon.model.expression import ExpressionError, Threshold
from tsmon.settings import INTERVALS, THEMES


def add_paths(parser: ArgumentParser) -> None:
    """Add the PATH arguments and `--mine`."""
    text = (
        "an output_dir, a folder of them, a checkpoint or a log file; HOST:PATH reads it through "
        "ssh (default: .)"
    )
    parser.add_argument("paths", nargs="*", default=["."], metavar="PATH", help=text)
    add_switch(
        parser,
        "--mine",
        "also show your jobs on this host and in Slurm, and your recent runs, wherever they write",
    )


def add_one_run(parser: ArgumentParser) -> None:
    """Add the RUN argument, and the flags for reading it."""
    # One path, but in a list like the other commands' PATHs.
    parser.add_argument(
        "paths",
        nargs="?",
        default=["."],
        type=lambda path: [path],
        metavar="RUN",
        help="the run's output_dir (default: .)",
    )
    add_reading(parser)


def add_reading(parser: ArgumentParser) -> None:
    """Add the flags that say where tsmon looks for a run's logs and its settings."""
    text = "also read console logs outside the PATH, such as 'slurm-*.out'"
    add_repeated(parser, "--logs", metavar="GLOB", text=text)
    add_switch(parser, "--no-attach", "read files only: look for no process, pane, GPU or Slurm")
    parser.add_argument("--config", type=Path, metavar="FILE", help="the settings file")


def add_judging(parser: ArgumentParser) -> None:
    """Add the flags that turn rules off, or add a condition of the user's."""
    add_repeated(parser, "--ignore", metavar="RULE", text="turn a rule off")
    text = "warn while a condition is true, such as 'kl>2' (repeatable)"
    parser.add_argument(
        "--flag-if", action="append", default=[], type=_threshold, metavar="EXPR", help=text
    )


def add_ranking(parser: ArgumentParser) -> None:
    """Add the PATHs and the flags of a command that ranks runs."""
    add_paths(parser)
    add_reading(parser)
    add_judging(parser)
    text = "the metric to rank by; further ones are shown beside it"
    add_repeated(parser, "-m", "--metric", metavar="METRIC", text=text)


def add_following(parser: ArgumentParser) -> None:
    """Add the flags for polls and alerts."""
    parser.add_argument(
        "--interval", type=_interval, metavar="S", help="seconds between polls (default: 2)"
    )
    add_repeated(
        parser,
        "--notify",
        metavar="URL",
        text="send alerts to an Apprise URL, such as ntfys://my-topic",
    )
    text = "run a shell command for each alert, with the alert as JSON on stdin"
    add_repeated(parser, "--exec", metavar="COMMAND", text=text)
    add_switch(parser, "--alert-verdicts", "also alert when a run of a sweep is worth stopping")
    add_switch(parser, "--test-alert", "send a test alert and exit")


def add_screen(parser: ArgumentParser) -> None:
    """Add the flags for the app's looks."""
    add_switch(parser, "--ascii", "use ASCII characters only")
    parser.add_argument("--theme", choices=THEMES, help="the colour theme (default: dark)")


def add_switch(parser: ArgumentParser, flag: str, text: str) -> None:
    """Add an option that takes no value."""
    parser.add_argument(flag, action="store_true", help=text)


def add_repeated(parser: ArgumentParser, *flags: str, metavar: str, text: str) -> None:
    """Add an option that may be given several times."""
    parser.add_argument(
        *flags, action="append", default=[], metavar=metavar, help=f"{text} (repeatable)"
    )


def _interval(text: str) -> float:
    """Return the seconds that `--interval` names, or refuse a value out of range."""
    shortest, longest = INTERVALS
    with contextlib.suppress(ValueError):
        seconds = float(text)
        if shortest <= seconds <= longest:
            return seconds
    raise argparse.ArgumentTypeError(f"must be a number of seconds from {shortest} to {longest:g}")


def _threshold(text: str) -> Threshold:
    try:
        return Threshold.parse(text)
    except ExpressionError as error:
        raise argparse.ArgumentTypeError(error.placed_in(text)) from None
