"""`tsmon save`, and the part of it that `tsmon stop` shares."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from tsmon.actions.at_risk import AtRisk
from tsmon.actions.requests import request
from tsmon.cli.acting import act, the_report
from tsmon.health import resume
from tsmon.model.evidence.ranks import Rank
from tsmon.model.report import Report
from tsmon.output.console import say
from tsmon.recorder.names import SAVE, TRAINING
from tsmon.text.numbers import size


def run(arguments: Namespace) -> int:
    return act(arguments, partial(ask, action=SAVE, arguments=arguments))


def ask(report: Report, action: str, arguments: Namespace) -> Path | None:
    """Have the job save or stop, and return the checkpoint to resume from, if there is one."""
    phases_told: set[str] = set()

    def tell_phase(rank: Rank) -> None:
        """Say what the job is busy with, once for each phase."""
        if rank.phase not in phases_told:
            phases_told.add(rank.phase)
            doing = "finishing its step" if rank.phase == TRAINING else rank.phase
            say(f"waiting for {report.run.name}, which is {doing}")

    def tell_copy(risk: AtRisk) -> None:
        say(f"first keeping {risk.text}, {size(risk.checkpoint.size)}: the save would delete it")

    reply = request(report, action, tell_phase, tell_copy)
    if reply.has_saved:
        return report.run.path / f"checkpoint-{reply.step}"
    # Read again, since the job may have found the NaN only after it was asked.
    latest = the_report(arguments)
    healthy = resume.last_healthy(latest) if latest else None
    left = f"the last healthy one is {healthy.path.name}" if healthy else "none is healthy"
    say(f"stopped at step {reply.step} with no new checkpoint, since the weights are NaN; {left}")
    return healthy.path if healthy else None
