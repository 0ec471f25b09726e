"""The commands and their flags. They are a contract: they may be added to, never changed."""

import argparse
import re
from argparse import ArgumentParser
from pathlib import Path
from typing import NoReturn

from tsmon import __version__
from tsmon.charts.view import AXES, SMOOTHINGS, parse_y_range
from tsmon.cli import flags
from tsmon.text.safe import safe

_ABOUT = """A terminal monitor for Hugging Face Trainer runs.

`tsmon PATH` watches the runs in a folder. `tsmon` alone watches the current
folder and your training jobs, wherever they write."""
HIDDEN_COMMAND = "stream"
_STREAM = "Serve a HOST:PATH. Another tsmon runs this through ssh."
_NAME_WIDTH = len("checkpoints  ")
_EXIT_STATUS = (
    "Exit status: 1 if a finding is at or above the --fail-on level; else 2 for bad usage, no run "
    "found or an unreadable run; else 0."
)
_PICKS = {
    "best": "the checkpoint with the best evaluation (if RUN is a sweep, that of its best run)",
    "resumable": "the newest complete checkpoint",
    "healthy": "the newest complete checkpoint from before any fault",
}

_UNIT_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d{1,9})?)([dhms])", re.ASCII)
_SHORTEST_PERIOD = 1


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # After a mistyped flag, argparse would repeat a notification's address with its secret.
        super().error(safe(re.sub(r"(\w+://)\S+", r"\1***", message)))


def build() -> tuple[ArgumentParser, dict[str, ArgumentParser]]:
    """Return the parser of the whole command line, and those of the commands in its help."""
    parser = _Parser(
        prog="tsmon",
        usage="%(prog)s [PATH...]\n       %(prog)s COMMAND [ARGUMENT...]",
        description=_ABOUT,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"tsmon {__version__}")
    commands = parser.add_subparsers(dest="command", prog="tsmon", help=argparse.SUPPRESS)
    listing: list[str] = []
    listed: dict[str, ArgumentParser] = {}

    def group(title: str) -> None:
        listing.append(f"\n{title}:")

    def command(name: str, summary: str) -> ArgumentParser:
        """Add a command with its line in the help, and return its parser."""
        listing.append(f"  {name:{_NAME_WIDTH}}{summary}")
        sentence = f"{summary[0].upper()}{summary[1:]}."
        listed[name] = commands.add_parser(name, description=sentence, allow_abbrev=False)
        return listed[name]

    group("watch and check")
    _watch(command("watch", "follow runs live, with tables, charts and flags"))
    _check(command("check", "print what is wrong, and exit with 1 if a run has an error"))
    flags.add_screen(command("demo", "watch simulated runs, some of which go wrong"))
    _explain(command("explain", "list the health rules, or explain one"))
    group("print results")
    _list(command("list", "print the table of runs"))
    _compare(command("compare", "rank the runs of a sweep, and say which to stop"))
    _plot(command("plot", "print charts, or write them as a figure file"))
    _checkpoints(command("checkpoints", "list a run's checkpoints, or print the path of one"))
    _report(command("report", "write a report on the runs as one HTML file"))
    _export(command("export", "print every logged value as CSV or JSON lines"))
    group("record and control jobs")
    _run(command("run", "start a training command, and record its logs and errors"))
    _enable(command("enable", "record every Trainer run of a Python environment"))
    _environment(command("disable", "undo `enable` in a Python environment"))
    _keep(command("keep", "copy a checkpoint so that save_total_limit cannot delete it"))
    _request(command("save", "ask a job that was started with `run --control` to save now"))
    _stop(command("stop", "have a job save and stop, or end it at once with --now"))
    group("set up your shell")
    _completion(command("completion", "print a script that completes commands and flags"))
    commands.add_parser(HIDDEN_COMMAND, description=_STREAM, allow_abbrev=False)
    listing.append("\n`tsmon help COMMAND` lists a command's flags.")
    parser.epilog = "\n".join(listing).lstrip()
    return parser, listed


def _watch(parser: ArgumentParser) -> None:
    """Add the arguments of `tsmon watch`."""
    flags.add_paths(parser)
    flags.add_reading(parser)
    flags.add_judging(parser)
    flags.add_following(parser)
    flags.add_screen(parser)


def _list(parser: ArgumentParser) -> None:
    """Add the arguments of `tsmon list`."""
    flags.add_paths(parser)
    flags.add_reading(parser)
    flags.add_judging(parser)
    flags.add_switch(parser, "--json", "print the same JSON as check --json")
    parser.add_argument(
        "--filter",
        default="",
        metavar="TEXT",
        help="show only the runs that match, such as 'running learning_rate>=1e-4'",
    )
    parser.add_argument(
        "--sort",
        metavar="FIELD",
        help="sort by a column, a hyperparameter or a metric, the best first",
    )
    flags.add_switch(parser, "--reverse", "reverse the order")
    flags.add_repeated(
        parser, "--column", metavar="FIELD", text="add a hyperparameter or a metric as a column"
    )


def _check(parser: ArgumentParser) -> None:
    """Add the arguments of `tsmon check`."""
    parser.epilog = _EXIT_STATUS
    flags.add_paths(parser)
    flags.add_reading(parser)
    flags.add_judging(parser)
    flags.add_switch(parser, "--json", "print JSON; with --follow, one event per line")
    parser.add_argument(
        "--fail-on",
        choices=("error", "warning"),
        default="error",
        help="exit with 1 from this level up (default: error)",
    )
    flags.add_switch(
        parser, "--follow", "keep running, and print each new finding and change of state"
    )
    parser.add_argument(
        "--until",
        choices=("finding", "done", "finished"),
        help="with --follow, exit at the first finding of the --fail-on level, or when training "
        "is done; finished is like done, but exits with 1 if a run did not finish",
    )
    text = "with --follow, also send a summary of the live runs this often, such as 30m or 2h"
    parser.add_argument("--every", type=_period, metavar="TIME", help=text)
    text = (
        "with --follow, copy a broken run's last healthy checkpoint, and have a job of `run "
        "--control` save before its Slurm time limit"
    )
    flags.add_switch(parser, "--guard", text)
    flags.add_switch(
        parser, "--stop-broken", "like --guard, and kill a job that has NaN weights or hangs"
    )
    flags.add_following(parser)


def _export(parser: ArgumentParser) -> None:
    """Add the arguments of `tsmon export`."""
    flags.add_paths(parser)
    flags.add_reading(parser)
    parser.add_argument("--format", choices=("csv", "jsonl"), default="csv", help="default: csv")


def _plot(parser: ArgumentParser) -> None:
    """Add the arguments of `tsmon plot`."""
    flags.add_paths(parser)
    flags.add_reading(parser)
    flags.add_repeated(parser, "-m", "--metric", metavar="METRIC", text="the metric to chart")
    flags.add_switch(parser, "--together", "put the metrics on one chart")
    parser.add_argument("--x", choices=AXES, default="step", help="the x axis (default: step)")
    parser.add_argument("--y", type=_y_range, metavar="LOW:HIGH", help="the range of the y axis")
    text = "the smoothing (default: auto, which smooths noisy curves only)"
    parser.add_argument("--smooth", choices=SMOOTHINGS, default="auto", help=text)
    flags.add_switch(parser, "--log", "use a log scale")
    text = "write a .svg, .png or .pdf file; - writes SVG to stdout"
    parser.add_argument("-o", "--output", metavar="FILE", help=text)
    flags.add_switch(parser, "--ascii", "use ASCII characters only")


def _run(parser: ArgumentParser) -> None:
    """Add the arguments of `tsmon run`."""
    parser.usage = "%(prog)s [-h] [--control | --preflight] -- COMMAND..."
    flags.add_switch(
        parser, "--control", "let `tsmon save` and `tsmon stop` make the job save or stop"
    )
    flags.add_switch(
        parser,
        "--preflight",
        "train a few steps, check the labels, tokens and weights, and exit without saving",
    )
    text = "such as: python train.py, or torchrun --nproc_per_node 8 train.py"
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND", help=text)


def _enable(parser: ArgumentParser) -> None:
    """Add the arguments of `tsmon enable`."""
    parser.epilog = "TSMON_DISABLED=1 turns the recorder off for one process."
    _environment(parser)
    flags.add_switch(
        parser, "--status", "change nothing; say whether it is enabled, and exit 1 if not"
    )


def _environment(parser: ArgumentParser) -> None:
    text = "the environment's interpreter (default: the python on PATH)"
    parser.add_argument("--python", default="python", metavar="PYTHON", help=text)


def _keep(parser: ArgumentParser) -> None:
    """Add the arguments of `tsmon keep`."""
    parser.epilog = (
        "It prints the copy's path. By default it copies the newest complete checkpoint."
    )
    flags.add_one_run(parser)
    flags.add_judging(parser)
    picks = parser.add_mutually_exclusive_group()
    for name in ("healthy", "best"):
        text = f"keep {_PICKS[name]}"
        picks.add_argument(f"--{name}", dest="pick", action="store_const", const=name, help=text)
    picks.add_argument("--step", type=int, metavar="N", help="keep checkpoint-N")
    text = "put the copy there (default: _tsmon in the run's folder)"
    parser.add_argument("--to", type=Path, metavar="DIR", help=text)


def _request(parser: ArgumentParser) -> None:
    """Add the arguments that `tsmon save` and `tsmon stop` share."""
    parser.epilog = (
        "If the new save would make save_total_limit delete the best or the last healthy "
        "checkpoint, tsmon copies that one first."
    )
    flags.add_one_run(parser)
    flags.add_judging(parser)


def _stop(parser: ArgumentParser) -> None:
    _request(parser)
    flags.add_switch(
        parser, "--now", "kill the job without saving; this works without `run --control`"
    )


def _checkpoints(parser: ArgumentParser) -> None:
    """Add the arguments of `tsmon checkpoints`."""
    flags.add_one_run(parser)
    flags.add_judging(parser)
    picks = parser.add_mutually_exclusive_group()
    for name, which in _PICKS.items():
        text = f"print the path of {which}, or exit 1"
        picks.add_argument(f"--{name}", dest="pick", action="store_const", const=name, help=text)


def _compare(parser: ArgumentParser) -> None:
    """Add the arguments of `tsmon compare`."""
    flags.add_ranking(parser)
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print JSON")
    forms.add_argument("--markdown", action="store_true", help="print Markdown")


def _report(parser: ArgumentParser) -> None:
    """Add the arguments of `tsmon report`."""
    flags.add_ranking(parser)
    text = "the .html file to write; - writes to stdout"
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=text)


def _explain(parser: ArgumentParser) -> None:
    parser.add_argument("rule", nargs="?", metavar="RULE", help="a rule's name, such as zero-loss")


def _completion(parser: ArgumentParser) -> None:
    parser.epilog = 'For bash, add this line to ~/.bashrc: eval "$(tsmon completion bash)"'
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def _y_range(text: str) -> tuple[float, float]:
    if ends := parse_y_range(text):
        return ends
    raise argparse.ArgumentTypeError("must be two different numbers, such as 0.8:0.9")


def _period(text: str) -> float:
    """Parse a time such as `1h30m` into seconds.

    A bare number is refused: it could mean minutes.
    """
    seconds = sum(float(count) * _UNIT_SECONDS[unit] for count, unit in _AMOUNT.findall(text))
    if _AMOUNT.sub("", text) or seconds < _SHORTEST_PERIOD:
        raise argparse.ArgumentTypeError("must be a time of 1s or more, such as 90s, 2h or 1h30m")
    return seconds
