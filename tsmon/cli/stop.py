"""`tsmon stop`."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from tsmon.actions.dangers import is_spoiled
from tsmon.actions.ending import end, other_live_runs, target_of
from tsmon.actions.errors import NotDoneError
from tsmon.actions.keep import rescue
from tsmon.cli.acting import act
from tsmon.cli.save import ask
from tsmon.health import resume
from tsmon.model.report import Report
from tsmon.output.console import say
from tsmon.recorder.names import STOP


def run(arguments: Namespace) -> int:
    """Run `tsmon stop`: ask a job to save and stop, or with `--now` end it at once."""
    if arguments.now:
        return act(arguments, _end_now)
    return act(arguments, partial(ask, action=STOP, arguments=arguments))


def _end_now(report: Report) -> Path | None:
    """End a run's job with no save, and return the checkpoint to resume from, if there is one."""
    try:
        target = target_of(report.run, other_live_runs(report.run))
        healthy = _safe_checkpoint(report)
        say(end(target))
    except NotDoneError as error:
        raise NotDoneError(f"{report.run.name} was not ended: {error}") from None
    if healthy is None:
        say("there is no healthy checkpoint to resume from")
    return healthy if healthy and healthy.exists() else None


def _safe_checkpoint(report: Report) -> Path | None:
    """Return the last healthy checkpoint, or a copy if spoiled weights could displace it.

    A job that ignores SIGINT may save once more.
    """
    healthy = resume.last_healthy(report)
    if healthy is None:
        return None
    if healthy.numbered and is_spoiled(report):
        try:
            return rescue(report.run.path, healthy)[0]
        except (NotDoneError, OSError) as error:
            say(f"{healthy.path.name} could not be kept: {error}")
    return healthy.path
