import math
from collections.abc import Iterator
from typing import NamedTuple

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import Severity, State, Status
from tsmon.model.run import Run
from tsmon.text.numbers import counted, duration

# The first steps are slow, and a bar's clock shows whole seconds.
LEAST_TIMED_SECONDS = 15
LEAST_TIMED_STEPS = 5
# A pace is trusted to within the first share once it has been timed for so long, else the second.
SETTLED_SECONDS = 600
SETTLED_DOUBT, EARLY_DOUBT = 0.02, 0.25
# The limit to ask for leaves room for the last evaluation and save, and for a slower node.
SPARE_SHARE = 0.1

PAGE = f"""
Slurm's time limit will end the job before its last step.

Why it matters: All steps since the last save are lost. It is an error if the job will not save at
all.

Fires on: A running job that needs {SETTLED_DOUBT:.0%} more time than it has left, at its pace so
far; {EARLY_DOUBT:.0%} more in the first {SETTLED_SECONDS // 60} minutes of training. The pace must
rest on {LEAST_TIMED_STEPS} steps and {LEAST_TIMED_SECONDS} seconds. The progress bar is enough.

Stays quiet on: A job with no limit, and a run whose last step or pace is unknown. Early stopping is
not foreseen.

What to do: Resume from the last checkpoint in a new job, or submit again with the limit that is
named, which has {SPARE_SHARE:.0%} to spare. It is a note if a job that depends on another is
queued for the same folder, and a save will come.
"""


class _Loss(NamedTuple):
    """What the time limit will cost, in words, and how grave that is."""

    words: str
    severity: Severity = "warning"


class _Timing(NamedTuple):
    """A pace, and for how long it was timed."""

    steps_per_second: float
    seconds: float


@run_rule("time-limit", "warning", PAGE, is_about_the_time_limit=True)
def time_limit(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a running Slurm job that will hit its time limit before its last step."""
    job = run.find(SlurmJob)
    if job is None or job.state != "RUNNING" or status.state is not State.RUNNING:
        return
    timing = _timing(run, status)
    if timing is None or not (run.max_steps and run.wrote_at and job.ends_at and job.started_at):
        return
    if run.starting or run.wrote_at < job.started_at:  # The pace is that of the job before it.
        return
    pace = timing.steps_per_second
    doubt = SETTLED_DOUBT if timing.seconds >= SETTLED_SECONDS else EARLY_DOUBT
    left = max(0.0, job.ends_at - run.wrote_at)
    needed = (run.max_steps - run.step) / pace
    if needed <= left * (1 + doubt):
        return

    cut = run.step + int(left * pace)
    loss = _loss(run, job.started_at, cut, pace)
    limit = _as_slurm_time((run.wrote_at - job.started_at + needed) * (1 + SPARE_SHARE))
    message = (
        f"The time limit will end the job at about step {cut} of {run.max_steps}. {loss.words}"
    )
    advice = (
        f"--time={limit} would have been enough. Resume in a new job, or have the limit raised."
    )
    if loss.severity == "error":
        advice = f"Submit it again with --time={limit}, or with a lower save_steps."
    elif job.jobs_after:
        yield Detection.at(
            run.step, message, "The job that is queued after this one can resume the run.", "note"
        )
        return
    yield Detection.at(run.step, message, advice, loss.severity)


def _timing(run: Run, status: Status) -> _Timing | None:
    """Return a run's pace by its timeline, else by its bar, or None if it rests on too little."""
    if run.timeline is None or not status.steps_per_second:
        return None
    steps, seconds = run.timeline.steps, run.timeline.seconds
    if _is_enough(steps[-1] - steps[0], seconds[-1] - seconds[0]):
        return _Timing(status.steps_per_second, seconds[-1] - seconds[0])
    for log in run.recordings:
        if len(log.clock.speeds) and log.reported_step == run.step:
            trained, taken = run.step - log.first_bar_step, float(log.clock.seconds[-1])
            if _is_enough(trained, taken):
                # The mean is too low after a slow start, and the bar's speed after an evaluation.
                return _Timing(max(trained / taken, status.steps_per_second), taken)
    return None


def _is_enough(steps: int, seconds: float) -> bool:
    return steps >= LEAST_TIMED_STEPS and seconds >= LEAST_TIMED_SECONDS


def _loss(run: Run, started_at: float, cut: int, pace: float) -> _Loss:
    """Return what is lost if the job is ended at the step `cut`."""
    if run.arguments.get("enable_jit_checkpoint") is True:
        return _Loss("`enable_jit_checkpoint` is on, so the Trainer should save first.")
    never_saves = run.arguments.get("save_strategy") == "no"
    interval = run.interval("save")
    if interval is None and not never_saves:
        return _Loss("The steps after its last save will be lost.")
    last_save = cut // interval * interval if interval else 0
    inherited = (
        checkpoint.step for checkpoint in run.checkpoints if checkpoint.written_at < started_at
    )
    began = max((step for step in inherited if step <= run.step), default=0)
    if last_save <= began:
        return _Loss(
            f"No save comes before that: {_work(cut - began, pace)} will be lost.", "error"
        )
    lost = _work(cut - last_save, pace)
    return _Loss(f"The last save is at step {last_save}: {lost} will be lost.")


def _work(steps: int, pace: float) -> str:
    return f"{counted(steps, 'step')} ({duration(steps / pace)})"


def _as_slurm_time(seconds: float) -> str:
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    days, hours = divmod(hours, 24)
    return f"{days}-{hours:02}:{minutes:02}:00" if days else f"{hours}:{minutes:02}:00"
