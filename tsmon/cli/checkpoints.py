"""`tsmon checkpoints`."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from tsmon.cli import exits
from tsmon.cli.acting import print_path
from tsmon.cli.common import Survey, read
from tsmon.health import resume
from tsmon.model.report import Report
from tsmon.monitor.load import the_run_at
from tsmon.output.checkpoint_table import checkpoint_table
from tsmon.output.console import say, terminal_width, write
from tsmon.settings import UsageError
from tsmon.sweeps.metric import shared_metric
from tsmon.sweeps.ranking import ranked
from tsmon.text.numbers import number


def run(arguments: Namespace) -> int:
    """List a run's checkpoints or print the path of one, and return the exit status."""
    survey = read(arguments)
    report = _the_report_at(arguments.paths[0], survey, arguments.pick)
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


def _the_report_at(path: str, survey: Survey, pick: str | None) -> Report | None:
    """Return the run at a path. With `--best`, a folder of several runs stands for its winner."""
    try:
        chosen = the_run_at(path, [report.run for report in survey.reports])
    except ValueError as error:
        if pick == "best" and (winner := _winner(survey.reports)):
            return winner
        raise UsageError(str(error)) from None
    return next((report for report in survey.reports if report.run is chosen), None)


def _winner(reports: Sequence[Report]) -> Report | None:
    """Return the winner of the evaluated runs and name it, or None unless they are one sweep."""
    evaluated = [report for report in reports if report.run.curves.best]
    metric = shared_metric(evaluated)
    if metric is None:
        return None
    ranking = ranked(evaluated, metric)
    winner = ranking.winner
    if winner is None or winner.best is None or ranking.is_by_level:
        return None
    if not all(metric in report.run.metrics for report in evaluated):
        return None
    so_far = " so far" if ranking.is_under_way else ""
    say(
        f"{winner.report.run.name} is the best{so_far} of {len(reports)} runs, with {metric} "
        f"{number(winner.best.value)} at step {winner.best.step}"
    )
    return _judged_by(winner.report, metric)


def _judged_by(report: Report, metric: str) -> Report:
    """Return a report whose best is by the sweep's metric, whichever its own Trainer chose."""
    arguments = {**report.run.arguments, "metric_for_best_model": metric}
    directions = {metric: report.run.curves.direction(metric)}
    curves = replace(report.run.curves, arguments=arguments, directions=directions)
    return report._replace(run=replace(report.run, curves=curves))


def _print_one(report: Report, pick: str) -> int:
    """Print the path of the picked checkpoint, say what it lacks, and return the exit status."""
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
