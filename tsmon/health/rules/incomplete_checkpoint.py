from collections.abc import Iterator

from tsmon.health.resume import lacks, newest_numbered, outcome_of_resuming, resumable
from tsmon.health.rule import Detection, run_rule
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.report import State, Status
from tsmon.model.run import Run

PAGE = """
The newest checkpoint lacks files, or a checkpoint has a file that cannot be used.

Why it matters: Automatic resume takes the highest number without checking it. It then fails, or
silently restarts the optimizer and the schedule.

Fires on: A missing or broken state file, a missing shard, or a missing part that the run's other
checkpoints have. Under DeepSpeed, also a missing `latest` file or rank's optimizer shard. In any
checkpoint, a file of weights or of the optimizer that is cut short or is a Git LFS pointer; weights
with no tensors or with tensors of size 0; and an adapter in which every `lora_B` is zero.

Stays quiet on: A save in progress, `save_only_model`, a trainer that never saves a state, and a run
that was copied without any weights.

What to do: Move that folder away, or name a complete checkpoint when you resume. If the weights are
empty, fix how the script saves before you continue training.
"""


@run_rule("incomplete-checkpoint", "warning", PAGE)
def incomplete_checkpoint(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a newest checkpoint that lacks files, or else any with flawed files."""
    if status.state is State.UNREADABLE:  # Its problems already name the cause.
        return
    newest = newest_numbered(run)
    flawed = [checkpoint for checkpoint in run.checkpoints if checkpoint.flaws]
    if newest and not newest.saving and _lacks_files(run, newest):
        yield _missing_parts(run, newest)
    elif flawed:
        yield _flawed_files(run, flawed)


def _lacks_files(run: Run, checkpoint: Checkpoint) -> bool:
    return not checkpoint.flaws and bool(lacks(run, checkpoint))


def _missing_parts(run: Run, newest: Checkpoint) -> Detection:
    """Return the detection that names what the newest checkpoint lacks for a resume."""
    parts, outcome = ", ".join(lacks(run, newest)), outcome_of_resuming(run, newest)
    message = f"{newest.path.name} lacks its {parts}, so automatic resume would {outcome}."
    advice = "The job probably died while saving. Move that folder away"
    if complete := resumable(run):
        advice += f", or resume from {complete.path.name} by giving its path"
    return Detection.at(newest.step, message, f"{advice}.")


def _flawed_files(run: Run, flawed: list[Checkpoint]) -> Detection:
    """Return the detection for the newest checkpoint with a flaw, which counts the others."""
    checkpoint = flawed[-1]
    flaw = checkpoint.flaws[0]
    message = f"{checkpoint.path.name} cannot be used. {flaw.text}."
    if len(flawed) > 1:
        message += f" In all, {len(flawed)} checkpoints cannot be used."
    advice = "If it is a copy, fetch that file again. Otherwise move the folder away."
    if flaw.is_hollow:
        advice = (
            "Check that the weights are being trained, and that under ZeRO-3 or FSDP they are "
            "gathered before each save."
        )
        if checkpoint.layout == "DeepSpeed":
            advice += " Its global_step folder may still hold them: try zero_to_fp32.py."
    if complete := resumable(run):
        advice += f" The newest complete checkpoint is {complete.path.name}."
    return Detection.at(checkpoint.step, message, advice)
