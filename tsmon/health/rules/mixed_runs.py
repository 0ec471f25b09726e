from collections.abc import Iterator

from tsmon.health.resume import newest_numbered, resumable
from tsmon.health.rule import Detection, run_rule
from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.report import State, Status
from tsmon.model.run import Run

_LIVE = (State.RUNNING, State.WAITING, State.HUNG, State.QUEUED)

PAGE = """
The folder's highest checkpoint does not belong to the training that is shown.

Why it matters: Automatic resume would take it. If the job began again from step 0 by mistake, as
after a requeue, it repeats all the work up to that checkpoint.

Fires on: A highest checkpoint whose history differs from the current one from the start. One that a
resume from an earlier checkpoint has abandoned is a note. So is any checkpoint of another run in a
copied folder, where the later run cannot be told.

What to do: If the job was meant to resume, have its script pass `resume_from_checkpoint`. If it is
a new run, give it an `output_dir` of its own.
"""


@run_rule("mixed-runs", "warning", PAGE)
def mixed_runs(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a folder with checkpoints of another run, or ones that a restart left behind."""
    newest = newest_numbered(run)
    if newest is None:
        return
    name = newest.path.name
    if newest.lineage is Lineage.FOREIGN:
        yield _another_start(run, status, name)
    elif newest.lineage is Lineage.BEFORE_REQUEUE:
        message = f"The requeued job began again at step 0, and did not resume from {name}."
        advice = f"Have the script pass `resume_from_checkpoint`, and start it again from {name}."
        yield Detection.at(run.step, message, advice)
    elif newest.lineage is Lineage.ABANDONED:
        message = (
            f"The run was resumed from a checkpoint before {name}, but automatic resume would take "
            f"{name}."
        )
        yield Detection.at(
            run.step, message, "Pass a checkpoint's path as `resume_from_checkpoint`.", "note"
        )
    elif run.copied and (foreign := _of_another_run(run)):
        message = (
            f"{foreign[-1].path.name} belongs to another run. The file times are those of a copy, "
            "and do not tell which run came later; the longer one is shown."
        )
        advice = "Give each run a folder of its own, or copy with `cp -a`, which keeps the times."
        yield Detection.at(run.step, message, advice, "note")


def _another_start(run: Run, status: Status, name: str) -> Detection:
    """Return the detection for a highest checkpoint that the shown training did not start from.

    Only two saved histories prove two runs, and a live job may have been meant to resume.
    """
    if status.state not in _LIVE and resumable(run):
        message = f"{name} belongs to another run, and automatic resume would take it."
        advice = "Move it away, and give each run an `output_dir` of its own."
    else:
        message = f"Training began again at step 0, and did not resume from {name}."
        advice = (
            f"If it was meant to resume, start it again from {name}. If it is a new run, give it "
            "an `output_dir` of its own, since automatic resume would take that checkpoint."
        )
    return Detection.at(run.step, message, advice)


def _of_another_run(run: Run) -> list[Checkpoint]:
    return [saved for saved in run.checkpoints if saved.lineage is Lineage.FOREIGN]
