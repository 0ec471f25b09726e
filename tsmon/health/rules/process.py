"""Whether the training process is alive, and how fast it goes."""

import re
from collections.abc import Iterator

import numpy as np

from tsmon.health.rule import Sign, run_rule
from tsmon.health.stats import median
from tsmon.model.run import Run
from tsmon.model.verdict import State, Status
from tsmon.text.numbers import duration, number

_DAY = 86400
_SLOWER = 2
_SLOW_STRETCHES = 5
_SLOW_SECONDS = 120


@run_rule("run-crashed", "error")
def run_crashed(run: Run, status: Status) -> Iterator[Sign]:
    """The console log of the latest attempt ends in a traceback, an out-of-memory error or a scheduler's kill.

    Fires on: The state `crashed`. The message quotes the exception; under torchrun, that of the first rank to fail.
    A crash after the end of training is a warning.

    Stays quiet on: Exceptions that training went on after, and Ctrl+C.

    What to do: Read the log tab, mend the cause, and resume from the last complete checkpoint.
    """
    if status.state is State.CRASHED and run.crash:
        advice = "Read the end of the log, and mend the cause."
        if re.search("out.?of.?memory|oom.kill", run.crash, re.IGNORECASE):
            advice = "Lower the batch size and raise the accumulation to match, or turn on gradient checkpointing."
        elif "TIME LIMIT" in run.crash:
            advice = "The job ran out of time. Submit it again."
        yield Sign(None, run.step, run.step, f"Crashed at {run.position}: {run.crash}", advice)
    elif status.state is State.FINISHED and run.crash and not run.maybe_caught:
        message = f"Training finished, but the script then failed: {run.crash}"
        yield Sign(
            None,
            run.step,
            run.step,
            message,
            "Check that the final model was saved.",
            severity="warning",
        )


@run_rule("run-hung", "error")
def run_hung(run: Run, status: Status) -> Iterator[Sign]:
    """The training process exists but has stopped logging.

    Fires on: Silence for over 5 minutes and over three times the run's longest regular gap, while the process that
    its tfevents file names is still there.

    Stays quiet on: An evaluation or save that is due and has never been timed, for an hour.

    What to do: `py-spy dump --pid PID` shows where it waits. A stuck collective or a dead data loader is likely.
    """
    if status.state is State.HUNG:
        message = f"No log for {duration(status.silence)} at {run.position}, though the process is still there."
        advice = "It probably waits for another rank or a data loader; `py-spy dump` shows where. End it and resume."
        yield Sign(None, run.step, run.step, message, advice)


@run_rule("run-stopped", "warning")
def run_stopped(run: Run, status: Status) -> Iterator[Sign]:
    """The run ended short of its last step, and left no traceback.

    Fires on: A training process that is gone; or, where none can be checked, silence for over 5 minutes and over
    three times the run's longest regular gap. It is a note after a day, and after Ctrl+C.

    Stays quiet on: A copied folder whose files tell nothing of time, and long evaluations and saves.

    What to do: Look for the kernel's out-of-memory killer (`dmesg`), a time limit or a preemption, and resume.
    """
    if status.state is State.STOPPED:
        gone = (
            "its process is gone"
            if run.process_alive is False
            else f"nothing written for {duration(status.silence)}"
        )
        message = (
            f"Stopped at {run.position}: {'interrupted with Ctrl+C' if run.interrupted else gone}."
        )
        advice = "If you did not stop it, look for a time limit, a preemption or the kernel's out-of-memory killer."
        advice = "It can go on from its last checkpoint." if run.interrupted else advice
        quiet = run.interrupted or status.silence >= _DAY
        yield Sign(None, run.step, run.step, message, advice, severity="note" if quiet else None)


@run_rule("slowdown", "warning")
def slowdown(run: Run, status: Status) -> Iterator[Sign]:
    """Steps lastingly take far longer than they did.

    Fires on: A running run whose last five stretches, over at least two minutes, each took twice its usual time.

    Stays quiet on: Evaluations, saves and pauses between resumes.

    What to do: Look for another job on the GPU, a throttled card, a slow data source, or memory that has run into swap.
    """
    if status.state is not State.RUNNING or run.timeline is None:
        return
    steps, seconds = run.timeline.steps, run.timeline.seconds
    # Stretches long enough for a clock in whole seconds, counted back from the latest.
    marks = np.arange(
        seconds[-1],
        seconds[0],
        -max(_SLOW_SECONDS / _SLOW_STRETCHES, (seconds[-1] - seconds[0]) / 500),
    )
    picks = np.searchsorted(seconds, marks[::-1])
    picks = picks[np.diff(picks, prepend=-1) > 0]
    per_step = np.diff(seconds[picks]) / np.diff(steps[picks])
    if len(per_step) < 2 * _SLOW_STRETCHES:
        return
    usual = median(
        per_step[: max(_SLOW_STRETCHES, int(np.searchsorted(steps[picks], steps[-1] // 2)))]
    )
    normal = np.flatnonzero(per_step <= _SLOWER * usual)
    start = int(normal[-1]) + 1 if len(normal) else 0
    if len(per_step) - start >= _SLOW_STRETCHES:
        first, now = int(steps[picks[start]]), median(per_step[start:])
        message = (
            f"A step takes {number(now, 2)} s since step {first}, up from {number(usual, 2)} s."
        )
        advice = (
            "Look for another job on the GPU, a throttled card, a slow data source, or swapping."
        )
        yield Sign(None, first, run.step, message, advice)
