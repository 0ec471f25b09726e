"""`tsmon checkpoints`."""

from argparse import Namespace

from tsmon.cli import exits
from tsmon.cli.acting import print_path
from tsmon.cli.common import Survey, read
from tsmon.health import resume
from tsmon.model.verdict import Report
from tsmon.monitor.load import the_run_at
from tsmon.output.checkpoint_table import checkpoint_table
from tsmon.output.console import say, terminal_width, write
from tsmon.settings import UsageError


def run(arguments: Namespace) -> int:
    survey = read(arguments)
    report = _the_report_at(arguments.paths[0], survey)
    survey.mention_problems()
    if report is None:
        return exits.UNUSABLE
    if not report.run.checkpoints:
        say(f"{report.run.name} has no checkpoints")
        return exits.FAILED if arguments.pick else survey.status
    if arguments.pick:
        return _print_one(report, arguments.pick)
    write(checkpoint_table(report, survey.now, terminal_width()))
    return survey.status


def _the_report_at(path: str, survey: Survey) -> Report | None:
    try:
        chosen = the_run_at(path, [report.run for report in survey.reports])
    except ValueError as error:
        raise UsageError(str(error)) from None
    return next((report for report in survey.reports if report.run is chosen), None)


def _print_one(report: Report, pick: str) -> int:
    checkpoint, otherwise = resume.pick(report, pick)
    if checkpoint is None:
        say(otherwise)
        return exits.FAILED
    absent = list(checkpoint.missing)
    if pick == "best":  # It is wanted for its model, and not to resume from.
        absent = [part for part in absent if part == "weights"]
    if absent and (caveat := resume.caveat(report.run, checkpoint)):
        say(caveat)
    elif absent:
        say(f"{checkpoint.path.name} was saved or copied without its {', '.join(absent)}")
    print_path(checkpoint.path)
    return exits.OK
