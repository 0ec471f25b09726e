import math
from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence import FreeSpace
from tsmon.model.report import State, Status
from tsmon.model.run import Run
from tsmon.text.numbers import counted, size

# The newest checkpoint may lack a part, and older ones may be from before a change of settings.
MEASURED_CHECKPOINTS = 2

PAGE = f"""
The free space will not hold the saves that are still to come.

Why it matters: A full disk ends the run in the middle of a save.

Fires on: A running run that needs more than is free, given `save_total_limit` and the size of the
largest of its last {MEASURED_CHECKPOINTS} checkpoints. Rotation deletes only after a save, so there
must be room for one more than the limit.

Stays quiet on: A run that has not saved yet, or whose save interval or last step is unknown. Quotas
are not seen.

What to do: Free some space, or set `save_total_limit`.
"""


@run_rule("disk-filling", "warning", PAGE)
def disk_filling(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a running job whose remaining saves will not fit in the free disk space."""
    space = run.find(FreeSpace)
    free = space.size if space else None
    if status.state is not State.RUNNING or free is None:
        return
    saved = [
        checkpoint
        for checkpoint in run.checkpoints
        if checkpoint.numbered and not checkpoint.saving
    ]
    interval = run.interval("save")
    if not saved or not interval or not run.max_steps:
        return

    saves = math.ceil((run.max_steps - saved[-1].step) / interval)
    if limit := run.number("save_total_limit"):
        most_on_disk = int(limit) + 1  # Rotation deletes only after a save.
        saves = min(saves, max(1, most_on_disk - len(saved)))
    each = max(checkpoint.size for checkpoint in saved[-MEASURED_CHECKPOINTS:])
    if saves * each <= free:
        return

    saves_that_fit = free // each
    full_at = min(run.max_steps, saved[-1].step + (saves_that_fit + 1) * interval)
    message = (
        f"{size(free)} is free, too little for {counted(saves, 'more save')} of {size(each)}: "
        f"the disk will be full at step {full_at}."
    )
    yield Detection.at(
        run.step, message, "Free some space, or delete checkpoints that you do not need."
    )
