"""Keep, save and stop from the app. Each runs the command, so it goes on if the app is quit."""

import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textual.message import Message

from tsmon.actions.errors import NotDoneError
from tsmon.actions.requests import why_not
from tsmon.health import resume
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.report import Report
from tsmon.recorder.names import SAVE, STOP
from tsmon.text.numbers import size


class Action(NamedTuple):
    question: str
    effect: str
    """What a yes does."""
    words: Sequence[str]
    """Of the command, after `tsmon`."""
    doing: str
    done: str
    """The checkpoint's path follows it."""


@dataclass
class ActionEnded(Message):
    text: str
    has_failed: bool


def keeping(report: Report, chosen: Checkpoint | None) -> Action:
    """Without a choice it is the last healthy one."""
    checkpoint, otherwise = (chosen, "") if chosen else resume.pick(report, "healthy")
    if checkpoint is None:
        raise NotDoneError(f"Nothing to keep: {otherwise}")
    name = checkpoint.path.name
    if checkpoint.is_kept:
        raise NotDoneError(f"{name} is a kept copy already")
    return Action(
        f"Keep {name} of {report.run.name}?",
        f"copy its {size(checkpoint.size)} out of rotation's reach",
        _words(report, "keep", "--step", str(checkpoint.step)),
        doing=f"Copying {name}…",
        done="Kept as",
    )


def saving(report: Report) -> Action:
    question = f"Save {report.run.name} now?"
    effect = "write a checkpoint, which counts towards save_total_limit"
    return Action(question, effect, _request(report, SAVE), "Waiting for the save…", "Saved")


def stopping(report: Report) -> Action:
    question, effect = f"Stop {report.run.name}?", "write a checkpoint, and end the training"
    return Action(question, effect, _request(report, STOP), "Waiting for the stop…", "Stopped at")


def _request(report: Report, action: str) -> Sequence[str]:
    words = _words(report, action)
    if reason := why_not(report, action):
        raise NotDoneError(reason)
    return words


def _words(report: Report, action: str, *flags: str) -> Sequence[str]:
    """The command runs here, where the path of another host's run may be that of another run."""
    words = action, str(report.run.path), *flags
    if host := report.run.id.host:
        raise NotDoneError(f"This run is on {host}. Run there: tsmon {shlex.join(words)}")
    return words


def begin(action: Action, tell: Callable[[ActionEnded], object]) -> None:
    threading.Thread(
        target=lambda: tell(_carry_out(action)), name="tsmon-action", daemon=True
    ).start()


def _carry_out(action: Action) -> ActionEnded:
    # -P, or a module in the working folder could stand in for one of tsmon's.
    command = [sys.executable, "-P", "-m", "tsmon", *action.words]
    try:
        # Files, since a pipe would break when the app is quit.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            status = subprocess.call(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
            told = errors if status else output
            told.seek(0)
            last_line = told.read().decode(errors="replace").strip().rpartition("\n")[2]
    except OSError as error:
        return ActionEnded(
            f"tsmon {action.words[0]} could not be started: {error}", has_failed=True
        )
    if status:
        return ActionEnded(last_line or f"tsmon {action.words[0]} was ended", has_failed=True)
    return ActionEnded(f"{action.done} {last_line}", has_failed=False)
