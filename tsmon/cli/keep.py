"""`tsmon keep`."""

import os
import sys
import time
from argparse import Namespace
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from tsmon.actions.errors import NotDoneError
from tsmon.actions.keep import keep
from tsmon.cli.acting import act
from tsmon.health import resume
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.report import Report
from tsmon.output.console import say
from tsmon.storage.store import absolute
from tsmon.text.numbers import size


def run(arguments: Namespace) -> int:
    return act(arguments, partial(_keep, arguments=arguments))


def _keep(report: Report, arguments: Namespace) -> Path:
    """Copy the chosen checkpoint with a progress bar, and return the copy's path."""
    checkpoint = _chosen(report, arguments)
    if checkpoint.is_kept and not arguments.to:
        return checkpoint.path
    folder = report.run.path
    if checkpoint.path == folder:  # The user has named the checkpoint itself.
        folder = folder.parent
    if caveat := resume.caveat(report.run, checkpoint):
        say(caveat)
    say(f"keeping {checkpoint.path.name} ({size(checkpoint.size)})")
    columns = (BarColumn(), DownloadColumn(), TimeRemainingColumn())
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("", total=checkpoint.size)
        copy = keep(
            folder,
            checkpoint,
            absolute(arguments.to) if arguments.to else None,
            lambda done, total: bar.update(task, completed=done, total=total),
            is_live=report.is_live(time.time()),
        )
    _name_outside_links(copy)
    return copy


def _name_outside_links(copy: Path) -> None:
    """Tell the user which files of a copy are only links to something outside it."""
    for parent, folders, files in os.walk(copy):
        for path in (Path(parent, name) for name in (*folders, *files)):
            if path.is_symlink() and path.readlink().is_absolute():
                say(f"{path.relative_to(copy)} is kept only as a link to {path.readlink()}")


def _chosen(report: Report, arguments: Namespace) -> Checkpoint:
    """Return the checkpoint that the flags pick. Raises NotDoneError if there is none."""
    run = report.run
    if arguments.step is None:
        checkpoint, otherwise = resume.pick(report, arguments.pick or "resumable")
        if checkpoint is None:
            raise NotDoneError(otherwise)
        return checkpoint
    at_step = [checkpoint for checkpoint in run.checkpoints if checkpoint.step == arguments.step]
    if not at_step:
        steps = ", ".join(map(str, sorted({saved.step for saved in run.checkpoints}))) or "none"
        raise NotDoneError(f"{run.name} has no checkpoint at step {arguments.step}; it has {steps}")
    checkpoint = at_step[0]  # The Trainer's own comes before a copy.
    if checkpoint.saving:
        raise NotDoneError(f"{checkpoint.path.name} is still being saved")
    if checkpoint.flaws:
        say(f"{checkpoint.path.name} cannot be used. {checkpoint.flaws[0].text}")
    elif lacking := resume.lacks(run, checkpoint):
        say(f"{checkpoint.path.name} lacks its {', '.join(lacking)}")
    return checkpoint
