from collections.abc import Iterator

from tsmon.health.resume import resumable
from tsmon.health.rule import Detection, run_rule
from tsmon.health.status import (
    LEAST_PATIENCE_SECONDS,
    PATIENCE_GAPS,
    UNSEEN_PROCESS_SECONDS,
    UNTIMED_SECONDS,
)
from tsmon.model.evidence import Interruption, Life, RequestedStop, Termination
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.evidence.slurm import Cancellation
from tsmon.model.report import State, Status
from tsmon.model.run import Run
from tsmon.text.numbers import duration

# After a day its owner knows, and a folder of old experiments should not be full of warnings.
OLD_NEWS_SECONDS = 86400

PAGE = f"""
The run ended short of its last step, and left no traceback.

Fires on: SIGTERM, also if the Trainer saved first under `enable_jit_checkpoint`; a training process
that is gone; or, where none can be checked, silence for over {LEAST_PATIENCE_SECONDS / 60:g}
minutes and over {PATIENCE_GAPS} times the run's longest regular gap. A process that tsmon never saw
may be in a container, so it needs that many gaps of silence too, and {UNSEEN_PROCESS_SECONDS}
seconds. It is a note after {OLD_NEWS_SECONDS / 3600:g} hours, and after Ctrl+C, `tsmon stop` or
your own `scancel`. In a recorded job, a heartbeat stands in for the process.

Stays quiet on: Silence that cannot be judged: in a copied folder whose files tell nothing of time,
or where only the saves of `save_strategy="best"` are seen. For {UNTIMED_SECONDS / 60:g} minutes, a
resume that has not logged yet, and an evaluation or save that is due and has never been timed.

What to do: Look for the kernel's out-of-memory killer (`dmesg`), a time limit or a preemption, and
resume.
"""


@run_rule("run-stopped", "warning", PAGE, is_halt=True)
def run_stopped(run: Run, status: Status) -> Iterator[Detection]:
    """Say why a run has stopped. A stop by the user, or one long ago, is only a note."""
    if status.state is not State.STOPPED:
        return
    stopped = f"Stopped at {run.step_label}"
    if run.find(RequestedStop):
        yield _by_request(run)
        return
    if run.find(Interruption):
        how = "its Slurm job was cancelled" if run.find(Cancellation) else "interrupted with Ctrl+C"
        yield Detection.at(run.step, f"{stopped}: {how}.", _way_on(run), "note")
        return

    if termination := run.find(Termination):
        saved = ", and saved a checkpoint first" if termination.saved else ""
        message = f"{stopped}: it was told to end with SIGTERM{saved}."
    elif (life := run.find(Life)) and not life.alive:
        message = f"{stopped}: its {'heartbeat' if life.by_heartbeat else 'process'} is gone."
    else:
        message = f"{stopped}: nothing written for {duration(status.silence)}."
    suspects = "a time limit, a preemption or the kernel's out-of-memory killer"
    if termination:
        suspects = "a time limit or a preemption"
    advice = f"If you did not stop it, look for {suspects}."
    is_old_news = status.silence >= OLD_NEWS_SECONDS
    yield Detection.at(run.step, message, advice, "note" if is_old_news else "warning")


def _by_request(run: Run) -> Detection:
    """Return the note for a run that `tsmon stop` has ended."""
    stopped = f"Stopped by request at {run.step_label}"
    checkpoint, ranks = resumable(run), run.find(Ranks)
    message, advice = f"{stopped}.", _way_on(run)
    if ranks and ranks.first.nan_weights_step is not None:
        message = f"{stopped}, with NaN weights."
        advice = "Find the cause of the NaN before you train again."
    elif checkpoint and checkpoint.step == run.step:
        message, advice = f"{stopped}, with a checkpoint.", "You can resume from it."
    return Detection.at(run.step, message, advice, "note")


def _way_on(run: Run) -> str:
    """Return advice on resuming that promises only a checkpoint which is on disk."""
    checkpoint = resumable(run)
    if checkpoint is None or "weights" in checkpoint.missing:
        return "No checkpoint to resume from was found."
    return "You can resume from its last checkpoint."
