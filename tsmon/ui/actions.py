"""Keep, save and stop from the app. Each runs the command, so it goes on if the app is quit."""

import os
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
from tsmon.actions.requests import has_nan_weights, to_keep_first, why_not
from tsmon.health import resume
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.report import Report
from tsmon.recorder.names import SAVE, STOP
from tsmon.settings import Settings
from tsmon.text.numbers import size


class Action(NamedTuple):
    """A tsmon command that a key offers to run, and the words that the screen has for it."""

    question: str
    effect: str
    """What a yes does."""
    words: Sequence[str]
    """The command's words after `tsmon`."""
    doing: str
    done: str
    """What is said on success, before the path that the command has printed."""
    details: str = ""
    """The sentences below the question."""


@dataclass
class ActionEnded(Message):
    """Tells the app how an action has turned out."""

    text: str
    has_failed: bool


def keeping(report: Report, chosen: Checkpoint | None) -> Action:
    """Return the action that keeps the chosen checkpoint, or else the last healthy one."""
    checkpoint, otherwise = (chosen, "") if chosen else resume.pick(report, "healthy")
    if checkpoint is None:
        raise NotDoneError(f"Nothing to keep: {otherwise}")
    name = checkpoint.path.name
    if checkpoint.is_kept:
        raise NotDoneError(f"{name} is already a copy that save_total_limit cannot delete")
    return Action(
        f"Keep {name} of {report.run.name}?",
        f"copy its {size(checkpoint.size)}, safe from save_total_limit",
        _words(report, "keep", "--step", str(checkpoint.step)),
        doing=f"Copying {name}…",
        done="Kept as",
    )


def saving(report: Report) -> Action:
    """Return the action that asks a run's job to save."""
    return Action(
        f"Save {report.run.name} now?",
        "write a checkpoint, and continue training",
        _request(report, SAVE),
        doing="Waiting for the save…",
        done="Saved",
        details=_cost_of_saving(report),
    )


def stopping(report: Report) -> Action:
    """Return the action that asks a run's job to stop, or ends one that takes no requests."""
    if cannot_be_asked := why_not(report, STOP):
        return _ending(report, cannot_be_asked)
    words = _request(report, STOP)
    effect = "write a checkpoint, and end the training"
    details = f"{_cost_of_saving(report)} After the stop, the script does any final save or push."
    if has_nan_weights(report):
        healthy = resume.last_healthy(report)
        left = f"{healthy.path.name} stays as it is" if healthy else "No checkpoint is healthy"
        effect = "end the job with no save"
        details = (
            "The weights are NaN, so nothing is saved, and the script exits with an error before "
            f"any final save or push. {left}."
        )
    question = f"Stop {report.run.name}?"
    return Action(
        question, effect, words, "Waiting for the stop…", "Stopped. Resume from", details.strip()
    )


def _ending(report: Report, cannot_be_asked: str) -> Action:
    """Return the action that ends a run's job with no save.

    Raises NotDoneError if it may not be.
    """
    from tsmon.actions.ending import target_of  # Deferred: psutil would delay the first chart.

    words = _words(report, STOP, "--now")
    try:
        target_of(report.run)
    except NotDoneError as error:
        if not report.run.is_alive:
            raise NotDoneError(cannot_be_asked) from None
        raise NotDoneError(f"{report.run.name} cannot be ended from here: {error}") from None
    healthy = resume.last_healthy(report)
    lost = (
        f"The steps after {healthy.path.name} will be lost"
        if healthy
        else "No checkpoint is healthy"
    )
    return Action(
        f"End {report.run.name} now, with no save?",
        "end the job with no save",
        words,
        "Ending the job…",
        "Ended. Resume from",
        f"This job cannot be asked to save first. {lost}.",
    )


def _cost_of_saving(report: Report) -> str:
    """Return a sentence on what `save_total_limit` does at a requested save.

    Empty if there is none.
    """
    if risks := to_keep_first(report):
        names = " and ".join(risk.text for risk in risks)
        total = size(sum(risk.checkpoint.size for risk in risks))
        return f"The save would delete {names}, so tsmon first keeps a copy ({total})."
    if limit := report.run.number("save_total_limit"):
        return f"The new checkpoint counts towards save_total_limit={limit:.0f}."
    return ""


def _request(report: Report, action: str) -> Sequence[str]:
    """Return the words of `tsmon save` or `tsmon stop`.

    Raises NotDoneError if the job cannot be asked.
    """
    words = _words(report, action)
    if reason := why_not(report, action):
        raise NotDoneError(reason)
    return words


def _words(report: Report, action: str, *flags: str) -> Sequence[str]:
    """Return the words of a command on a run.

    Raises NotDoneError for a run on another host, whose path may be that of another run here.
    """
    words = action, str(report.run.path), *flags
    if host := report.run.id.host:
        raise NotDoneError(f"This run is on {host}. Run there: tsmon {shlex.join(words)}")
    return words


def begin(action: Action, settings: Settings, tell: Callable[[ActionEnded], object]) -> None:
    """Run an action's command in the background, and call `tell` when it has ended."""
    threading.Thread(
        target=lambda: tell(_carry_out(action, settings)), name="tsmon-action", daemon=True
    ).start()


def _flags_for(settings: Settings) -> list[str]:
    """Return the flags with which a command reads and judges a run as the app does."""
    flags = [f"--config={settings.file}"] if settings.file else []
    flags += [f"--logs={pattern}" for pattern in settings.logs]
    flags += [f"--ignore={rule}" for rule in settings.ignore]
    return flags if settings.attach else [*flags, "--no-attach"]


def _carry_out(action: Action, settings: Settings) -> ActionEnded:
    """Run an action's command to its end, and return its last line as the outcome."""
    # -P, or a module in the working folder could stand in for one of tsmon's.
    command = [sys.executable, "-P", "-m", "tsmon", *action.words, *_flags_for(settings)]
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
            has_path = status == 0 and os.fstat(output.fileno()).st_size > 0
            told = output if has_path else errors
            told.seek(0)
            last_line = told.read().decode(errors="replace").strip().rpartition("\n")[2]
    except OSError as error:
        return ActionEnded(
            f"tsmon {action.words[0]} could not be started: {error}", has_failed=True
        )
    if status:
        return ActionEnded(last_line or f"tsmon {action.words[0]} was ended", has_failed=True)
    return ActionEnded(f"{action.done} {last_line}" if has_path else last_line, has_failed=False)
