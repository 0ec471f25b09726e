"""`tsmon save`."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from tsmon.actions.requests import request
from tsmon.cli.acting import act
from tsmon.model.ranks import Rank
from tsmon.model.report import Report
from tsmon.output.console import say
from tsmon.recorder.names import SAVE, TRAINING


def run(arguments: Namespace) -> int:
    return act(arguments, partial(ask, action=SAVE))


def ask(report: Report, action: str) -> Path:
    told: set[str] = set()

    def tell(rank: Rank) -> None:
        if rank.phase not in told:
            told.add(rank.phase)
            doing = "ending its step" if rank.phase == TRAINING else rank.phase
            say(f"waiting for {report.run.name}, which is {doing}")

    return report.run.path / f"checkpoint-{request(report, action, tell)}"
