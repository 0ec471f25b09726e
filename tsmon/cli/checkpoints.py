"""`tsmon checkpoints`."""

import os
import sys
from argparse import Namespace
from pathlib import Path

from tsmon.cli.common import read
from tsmon.health import resume
from tsmon.model.verdict import Report
from tsmon.output.checkpoint_table import checkpoint_table
from tsmon.output.console import say, terminal_width, write
from tsmon.settings import SettingsError
from tsmon.text.lines import line

_NONE = {
    "best": "no checkpoint on disk has an evaluation at its step",
    "resumable": "no checkpoint on disk is complete",
    "healthy": "no complete checkpoint on disk is from before the fault",
}


def run(arguments: Namespace) -> int:
    reading = read(arguments)
    given = Path(os.path.realpath(os.path.expanduser(arguments.paths[0])))
    reports = [report for report in reading.reports if report.run.path == given] or reading.reports
    if len(reports) > 1:
        raise SettingsError(f"{arguments.paths[0]} holds {len(reports)} runs; name one, such as {reports[0].run.path}")
    reading.mention_problems()
    if not reports:
        return 2
    report = reports[0]
    if not report.run.checkpoints:
        say(f"{report.run.name} has no checkpoints")
        return 1 if arguments.pick else reading.status
    if arguments.pick:
        return _print_one(report, arguments.pick)
    write(checkpoint_table(report, reading.now, terminal_width()))
    return reading.status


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
