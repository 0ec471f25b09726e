"""`tsmon checkpoints`."""

import os
import sys
from argparse import Namespace

from tsmon.cli.common import read
from tsmon.health import resume
from tsmon.model.verdict import Report
from tsmon.monitor.load import the_run_at
from tsmon.output.checkpoint_table import checkpoint_table
from tsmon.output.console import say, terminal_width, write
from tsmon.settings import UsageError
from tsmon.text.lines import line

_NONE = {
    "best": "no checkpoint on disk has an evaluation at its step",
    "resumable": "no checkpoint on disk is complete",
    "healthy": "no complete checkpoint on disk is from before the fault",
}


def run(arguments: Namespace) -> int:
    survey = read(arguments)
    try:
        chosen = the_run_at(arguments.paths[0], [report.run for report in survey.reports])
    except ValueError as error:
        raise UsageError(str(error)) from None
    survey.mention_problems()
    report = next((report for report in survey.reports if report.run is chosen), None)
    if report is None:
        return 2
    if not report.run.checkpoints:
        say(f"{report.run.name} has no checkpoints")
        return 1 if arguments.pick else survey.status
    if arguments.pick:
        return _print_one(report, arguments.pick)
    write(checkpoint_table(report, survey.now, terminal_width()))
    return survey.status


def _print_one(report: Report, pick: str) -> int:
    run = report.run
    until = resume.healthy_until(run, report.findings) if pick == "healthy" else None
    checkpoint = resume.best(run) if pick == "best" else resume.resumable(run, until)
    if checkpoint is None:
        say(_NONE["resumable" if pick == "healthy" and until is None else pick])
        return 1
    if absent := [part for part in checkpoint.missing if pick != "best" or part == "weights"]:
        say(f"{checkpoint.path.name} was saved or copied without its {', '.join(absent)}")
    if sys.stdout.isatty():
        write([line(str(checkpoint.path))])
    else:  # A script needs the path's very bytes.
        sys.stdout.buffer.write(os.fsencode(checkpoint.path) + b"\n")
    return 0
