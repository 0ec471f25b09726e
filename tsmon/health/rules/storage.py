"""The checkpoints on disk, and the room for more."""

import math
from collections.abc import Iterator

from tsmon.health.resume import lacks, resumable
from tsmon.health.rule import Sign, run_rule
from tsmon.model.run import Checkpoint, Lineage, Run
from tsmon.model.verdict import State, Status
from tsmon.text.numbers import counted, size


def _newest(run: Run) -> Checkpoint | None:
    """The one that `resume_from_checkpoint=True` would take."""
    return next(
        (checkpoint for checkpoint in reversed(run.checkpoints) if checkpoint.numbered), None
    )


@run_rule("incomplete-checkpoint", "warning")
def incomplete_checkpoint(run: Run, status: Status) -> Iterator[Sign]:
    """The newest checkpoint lacks files.

    Why it matters: Automatic resume takes the highest number without checking it, and then fails.

    Fires on: A missing or broken state file, a missing shard, or a missing part that the run's other checkpoints have.

    Stays quiet on: A save in progress, `save_only_model`, and a run that was copied without any weights.

    What to do: Move that folder away, or name a complete checkpoint when you resume.
    """
    newest = _newest(run)
    readable = status.state is not State.UNREADABLE  # Else the cause is named among its problems.
    if readable and newest and not newest.saving and (parts := lacks(run, newest)):
        message = (
            f"{newest.path.name} lacks its {', '.join(parts)}, so automatic resume would fail."
        )
        good = resumable(run)
        advice = "The job probably died while saving. Move that folder away"
        advice += f", or resume from {good.path.name} by name." if good else "."
        yield Sign(None, newest.step, newest.step, message, advice)


@run_rule("mixed-runs", "warning")
def mixed_runs(run: Run, status: Status) -> Iterator[Sign]:
    """The folder holds a higher-numbered checkpoint of another run.

    Why it matters: Automatic resume would take it, and carry on with the other run.

    Fires on: A highest checkpoint whose history differs from the current one from the start. One that a resume from
    an earlier checkpoint has abandoned is a note.

    What to do: Move the old checkpoints away, and give each run an `output_dir` of its own.
    """
    newest = _newest(run)
    if newest and newest.lineage is not Lineage.OWN:
        foreign = newest.lineage is Lineage.FOREIGN
        whose = "belongs to another run" if foreign else "was abandoned by a resume"
        message = f"{newest.path.name} {whose}, and automatic resume would take it."
        advice = "Move it away" + (
            ", and give each run an `output_dir` of its own." if foreign else "."
        )
        yield Sign(None, run.step, run.step, message, advice, severity=None if foreign else "note")


@run_rule("disk-filling", "warning")
def disk_filling(run: Run, status: Status) -> Iterator[Sign]:
    """The free space will not hold the saves that are still to come.

    Why it matters: A full disk ends the run in the middle of a save.

    Fires on: A running run that needs more than is free, given the size of its checkpoints and `save_total_limit`.
    Rotation deletes only after a save, so there must be room for one more than the limit. Quotas are not seen.

    What to do: Free some space, or set `save_total_limit`.
    """
    saved = [
        checkpoint
        for checkpoint in run.checkpoints
        if checkpoint.numbered and not checkpoint.saving
    ]
    interval = run.interval("save")
    if (
        status.state is not State.RUNNING
        or run.free_bytes is None
        or not (saved and interval and run.max_steps)
    ):
        return
    saves = math.ceil((run.max_steps - saved[-1].step) / interval)
    if limit := run.number("save_total_limit"):
        saves = min(saves, max(1, int(limit) + 1 - len(saved)))
    each = max(checkpoint.size for checkpoint in saved[-2:])
    if saves * each > run.free_bytes:
        full_at = min(run.max_steps, saved[-1].step + (run.free_bytes // each + 1) * interval)
        message = (
            f"{size(run.free_bytes)} is free, too little for {counted(saves, 'more save')} of {size(each)}: "
            f"the disk will be full at step {full_at}."
        )
        yield Sign(
            None,
            run.step,
            run.step,
            message,
            "Free some space, or delete checkpoints that you do not need.",
        )
