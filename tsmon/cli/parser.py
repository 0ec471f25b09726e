"""The commands and their flags. They are a contract: they may be added to, never changed."""

import argparse
import re
from pathlib import Path
from typing import NoReturn

from tsmon import __version__
from tsmon.settings import INTERVALS, THEMES
from tsmon.text.safe import safe

_EXIT_STATUS = (
    "Exit status: 1 if a finding is at or above the --fail-on level; else 2 for bad usage, no run found or an "
    "unreadable run; else 0."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # After a mistyped flag, argparse would repeat a notification's address with its secret.
        super().error(safe(re.sub(r"(\w+://)\S+", r"\1***", message)))


def build() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tsmon",
        description="A terminal monitor for Hugging Face Trainer runs.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"tsmon {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(
            name, help=summary, description=description, epilog=epilog, allow_abbrev=False
        )

    watch = command("watch", "follow runs live, with tables, charts and flags")
    _reading(watch)
    _judging(watch)
    _following(watch)
    _screen(watch)

    table = command("list", "print the table of runs")
    _reading(table)
    _judging(table)
    table.add_argument(
        "--json", action="store_true", help="print the document that check --json prints"
    )
    table.add_argument(
        "--filter", default="", metavar="TEXT", help="such as 'running learning_rate>=1e-4'"
    )
    table.add_argument(
        "--sort", metavar="FIELD", help="a column, a hyperparameter or a metric, the best first"
    )
    table.add_argument("--reverse", action="store_true", help="reverse the order")
    _repeated(table, "--column", "FIELD", "add a hyperparameter or a metric as a column")

    check = command("check", "print what is wrong, and tell it by the exit status", _EXIT_STATUS)
    _reading(check)
    _judging(check)
    check.add_argument(
        "--json", action="store_true", help="print JSON; with --follow, one event a line"
    )
    check.add_argument(
        "--fail-on", choices=("error", "warning"), default="error", help="default: error"
    )
    check.add_argument(
        "--follow", action="store_true", help="go on, and print each event as it happens"
    )
    check.add_argument("--until", choices=("finding", "done"), help="when --follow ends")
    _following(check)

    export = command("export", "print every point at full precision")
    _reading(export)
    export.add_argument("--format", choices=("csv", "jsonl"), default="csv", help="default: csv")

    plot = command("plot", "print charts; several runs are overlaid")
    _reading(plot)
    _repeated(plot, "--metric", "METRIC", "the metric to chart", "-m")
    plot.add_argument("--log", action="store_true", help="use a log scale")
    plot.add_argument("--ascii", action="store_true", help="use ASCII characters only")

    checkpoints = command("checkpoints", "list a run's checkpoints, or print the path of one")
    _reading(checkpoints, several=False)
    _judging(checkpoints)
    picks = checkpoints.add_mutually_exclusive_group()
    for name, text in (
        ("best", "the one with the best evaluation"),
        ("resumable", "the newest complete one"),
        ("healthy", "the newest complete one from before any fault"),
    ):
        picks.add_argument(
            f"--{name}",
            dest="pick",
            action="store_const",
            const=name,
            help=f"print {text}, or exit 1",
        )

    command("explain", "list the rules, or print one's page").add_argument(
        "rule", nargs="?", metavar="RULE"
    )
    _screen(command("demo", "watch simulated runs, some of which go wrong"))
    return parser


def _repeated(
    parser: argparse.ArgumentParser, flag: str, metavar: str, text: str, *short: str
) -> None:
    parser.add_argument(
        *short, flag, action="append", default=[], metavar=metavar, help=f"{text} (repeatable)"
    )


def _reading(parser: argparse.ArgumentParser, several: bool = True) -> None:
    if several:
        text = "a tree of runs, a run, a checkpoint or a file (default: the current folder)"
        parser.add_argument("paths", nargs="*", default=["."], metavar="PATH", help=text)
    else:
        parser.add_argument(
            "paths", nargs="?", default=["."], type=lambda path: [path], metavar="RUN"
        )
    _repeated(parser, "--logs", "GLOB", "console logs that lie elsewhere, such as 'slurm-*.out'")
    parser.add_argument("--config", type=Path, metavar="FILE", help="the settings file")


def _judging(parser: argparse.ArgumentParser) -> None:
    _repeated(parser, "--ignore", "RULE", "turn a rule off")


def _following(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--interval", type=_interval, metavar="S", help="seconds between polls (default: 2)"
    )
    _repeated(parser, "--notify", "URL", "send alerts to an apprise address")
    _repeated(
        parser, "--exec", "COMMAND", "run a shell command for each alert, with the event on stdin"
    )
    parser.add_argument("--test-alert", action="store_true", help="send a test alert and exit")


def _screen(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ascii", action="store_true", help="use ASCII characters only")
    parser.add_argument("--theme", choices=THEMES, help="default: dark")


def _interval(text: str) -> float:
    try:
        if INTERVALS[0] <= float(text) <= INTERVALS[1]:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"must be a number of seconds from {INTERVALS[0]} to {INTERVALS[1]:g}"
    )
