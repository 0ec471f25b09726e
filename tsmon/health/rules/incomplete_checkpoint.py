from collections.abc import Iterator

from tsmon.health.resume import lacks, newest_numbered, outcome_of_resuming, resumable
from tsmon.health.rule import Detection, run_rule
from tsmon.model.report import State, Status
from tsmon.model.run import Run

PAGE = """
The newest checkpoint lacks files.

Why it matters: Automatic resume takes the highest number without checking it. It then fails, or
silently restarts the optimizer and the schedule.

Fires on: A missing or broken state file, a missing shard, or a missing part that the run's other
checkpoints have. Under DeepSpeed, also a missing `latest` file or rank's optimizer shard.

Stays quiet on: A save in progress, `save_only_model`, a trainer that never saves a state, and a run
that was copied without any weights.

What to do: Move that folder away, or name a complete checkpoint when you resume.
"""


@run_rule("incomplete-checkpoint", "warning", PAGE)
def incomplete_checkpoint(run: Run, status: Status) -> Iterator[Detection]:
    if status.state is State.UNREADABLE:  # Its problems already name the cause.
        return
    newest = newest_numbered(run)
    if newest is None or newest.saving:
        return
    parts = lacks(run, newest)
    if not parts:
        return
    message = f"{newest.path.name} lacks its {', '.join(parts)}, so automatic resume would "
    message += f"{outcome_of_resuming(run, newest)}."
    advice = "The job probably died while saving. Move that folder away"
    if complete := resumable(run):
        advice += f", or resume from {complete.path.name} by name"
    yield Detection.at(newest.step, message, f"{advice}.")
