"""Which checkpoint to use: the best, the newest complete one, or the last from before a fault."""

import json
import math
import shlex
from collections.abc import Iterable

import numpy as np

from tsmon.health.stretch import step_before
from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.report import ENDED, Finding, Guidance, Report, Status
from tsmon.model.run import Run

# `save_only_model` leaves out the last two, and people copy runs without their weights.
_OPTIONAL_PARTS = ("weights", "optimizer", "scheduler")
_TRAINING_PARTS = {"optimizer", "scheduler"}
# The update just before the first NaN loss may be the one that ruined the weights.
STEPS_BEFORE_NAN = 2


def lacks(run: Run, checkpoint: Checkpoint) -> tuple[str, ...]:
    """Return the parts that a checkpoint misses or cannot load, unless left out on purpose."""
    left_out = _left_out(run, checkpoint) if checkpoint.missing else set()
    absent = [part for part in checkpoint.missing if part not in left_out]
    return tuple(dict.fromkeys([*absent, *(flaw.part for flaw in checkpoint.flaws)]))


def _left_out(run: Run, checkpoint: Checkpoint) -> set[str]:
    """Return the parts that no checkpoint of the run has, and so were never meant to be there."""
    numbered = [save for save in run.checkpoints if save.numbered]
    optional = set(_OPTIONAL_PARTS)
    # The state is written last, so what a folder with a state lacks was not lost in a cut save.
    whole = [save for save in numbered if "state" not in save.missing] or [checkpoint]
    if run.saves_no_state:
        optional.add("state")
        whole = numbered[:1]
    parts = optional.intersection(*(save.missing for save in whole))
    if any(save.layout for save in whole):  # Some weight files exist, so all were meant to.
        parts.discard("weights")
    return parts | _TRAINING_PARTS if run.arguments.get("save_only_model") is True else parts


def is_model_only(checkpoint: Checkpoint) -> bool:
    """Return whether a checkpoint lacks only its optimizer or its scheduler."""
    return bool(checkpoint.missing) and _TRAINING_PARTS.issuperset(checkpoint.missing)


def outcome_of_resuming(run: Run, checkpoint: Checkpoint) -> str:
    """Return the end of the sentence "Resuming would ...", for a checkpoint that misses a part."""
    uses_deepspeed = run.arguments.get("deepspeed") or checkpoint.layout == "DeepSpeed"
    if is_model_only(checkpoint) and not uses_deepspeed:
        return "restart the optimizer and the schedule"
    return "fail"


def caveat(run: Run, checkpoint: Checkpoint) -> str | None:
    """Return what to know before resuming from a checkpoint, if there is anything."""
    if not is_model_only(checkpoint):
        return None
    outcome = outcome_of_resuming(run, checkpoint)
    return f"{checkpoint.path.name} holds the model only, so resuming from it would {outcome}"


def newest_numbered(run: Run) -> Checkpoint | None:
    """Return the checkpoint that `resume_from_checkpoint=True` would take."""
    numbered = [checkpoint for checkpoint in run.checkpoints if checkpoint.numbered]
    return numbered[-1] if numbered else None


def resumable(run: Run, until: int | None = None) -> Checkpoint | None:
    """Return the newest complete checkpoint of this history, up to a step.

    With no such bound, one that its job saved before a requeue counts too.
    """
    saves = _finished_saves(run)
    if until is None:
        saves += [saved for saved in run.checkpoints if saved.lineage is Lineage.BEFORE_REQUEUE]
    else:
        saves = [checkpoint for checkpoint in saves if checkpoint.step <= until]
    saves.sort(key=lambda checkpoint: (checkpoint.step, checkpoint.numbered), reverse=True)
    with_state = (checkpoint for checkpoint in saves if "state" not in checkpoint.missing)
    return next((checkpoint for checkpoint in with_state if not lacks(run, checkpoint)), None)


def best(run: Run) -> Checkpoint | None:
    """Return the checkpoint on disk with the best evaluation, and of equals the earliest."""
    if run.curves.best is None:
        return None
    direction = run.curves.direction(run.curves.best.metric)
    signed_values = {}
    for checkpoint in _finished_saves(run):
        value = score(run, checkpoint)
        if value is not None and math.isfinite(value):
            signed_values[checkpoint] = direction * value

    def best_first(checkpoint: Checkpoint) -> tuple[float, int, bool]:
        return -signed_values[checkpoint], checkpoint.step, not checkpoint.numbered

    for checkpoint in sorted(signed_values, key=best_first):
        # Without a state the save was cut short, and its weights may be too.
        if not checkpoint.flaws and {"weights", "state"}.isdisjoint(lacks(run, checkpoint)):
            return checkpoint
    return None


def pick(report: Report, which: str) -> tuple[Checkpoint | None, str]:
    """Return the `best`, `resumable` or `healthy` checkpoint, and what to say if there is none."""
    run = report.run
    flawed = [checkpoint for checkpoint in _finished_saves(run) if checkpoint.flaws]
    why = f" ({flawed[-1].path.name}/{flawed[-1].flaws[0].text})" if flawed else ""
    if which == "best":
        return best(run), f"no usable checkpoint on disk has an evaluation at its step{why}"
    newest = resumable(run)
    if which == "resumable" or newest is None:
        return newest, f"no checkpoint on disk is complete{why}"
    return last_healthy(report), f"no complete checkpoint on disk is from before the fault{why}"


def last_healthy(report: Report) -> Checkpoint | None:
    """Return the newest complete checkpoint from before every fault that still does harm."""
    bounds = (healthy_until(report.run, report.findings), _step_before_nan_weights(report.run))
    return resumable(report.run, min((step for step in bounds if step is not None), default=None))


def _step_before_nan_weights(run: Run) -> int | None:
    """Return the last step with sound weights, if the recorder has found NaN in them since."""
    ranks = run.find(Ranks)
    if ranks is None or ranks.first.nan_weights_step is None:
        return None
    return max(0, ranks.first.nan_weights_step - STEPS_BEFORE_NAN)


def score(run: Run, checkpoint: Checkpoint) -> float | None:
    """Return the evaluation at a checkpoint's step, by the metric that decides which is best."""
    if run.curves.best is None or checkpoint.lineage is not Lineage.OWN:
        return None
    series = run.curves.get(run.curves.best.metric)
    if series is None:
        return None
    index = int(np.searchsorted(series.steps, checkpoint.step))
    if index < len(series) and series.steps[index] == checkpoint.step:
        return float(series.values[index])
    return None


def healthy_until(run: Run, findings: Iterable[Finding]) -> int | None:
    """Return the last step before every fault that still harms the weights, if there is one."""
    steps = [last_good_step(run, finding) for finding in findings if finding.spoils]
    return min(steps, default=None)


def last_good_step(run: Run, finding: Finding) -> int:
    """Return the last step known to be before a finding.

    A log covers the steps since the one before it, so the fault may have begun at any of those.
    """
    if finding.last_good_step is not None:
        return finding.last_good_step
    series = run.curves.get(finding.metric)
    if series is None:
        sound_step = _step_before_nan_weights(run)
        return finding.first_step if sound_step is None else min(sound_step, finding.first_step)
    return step_before(series, finding.first_step)


def with_resume_command(guidance: Guidance, checkpoint: Checkpoint) -> Guidance:
    """Return the guidance with the line of Python that resumes from a checkpoint, if one would."""
    sentences = guidance.sentences
    if "weights" in checkpoint.missing:
        name = checkpoint.path.name
        lack = f"To resume you need the weights of {name}, which are not in its folder."
        return guidance._replace(sentences=(*sentences, lack))
    if is_model_only(checkpoint):
        sentences += (
            f"{checkpoint.path.name} holds the model only: a resume restarts the optimizer and "
            "the schedule, and under DeepSpeed it fails.",
        )
    path = json.dumps(str(checkpoint.path), ensure_ascii=False)
    command = f"trainer.train(resume_from_checkpoint={path})"
    return guidance._replace(sentences=sentences, resume_command=command)


def guidance_on_rotation(run: Run, status: Status, finding: Finding) -> Guidance:
    """Return a finding's guidance, with a warning if its last good checkpoint will be deleted.

    The Trainer deletes old checkpoints under `save_total_limit`.
    """
    limit = run.number("save_total_limit")
    if not limit or not finding.spoils or status.state in ENDED:
        return finding.guidance
    kept = {checkpoint.step for checkpoint in _finished_saves(run) if checkpoint.is_kept}
    for checkpoint in run.checkpoints:
        is_at_risk = _is_rotated(checkpoint) and checkpoint.step not in kept
        if checkpoint.path == finding.checkpoint_before and is_at_risk:
            when = _time_of_deletion(run, checkpoint, int(limit))
            if when:
                warning = f"Copy {checkpoint.path.name} now: save_total_limit deletes it {when}."
                command = f"tsmon keep {shlex.quote(str(run.path))} --step {checkpoint.step}"
                advice = f"`{command}` copies it to another folder, where it is safe."
                return finding.guidance._replace(rotation_warning=warning, keep_advice=advice)
    return finding.guidance


def _is_rotated(checkpoint: Checkpoint) -> bool:
    """Return whether `save_total_limit` applies to a checkpoint."""
    return checkpoint.numbered and not checkpoint.is_spared


def _time_of_deletion(run: Run, checkpoint: Checkpoint, limit: int) -> str | None:
    """Return in words when rotation deletes a checkpoint, or None if the run ends first."""
    saved = [save.step for save in run.checkpoints if save.numbered and not save.saving]
    newer = [step for step in saved if step > checkpoint.step]
    # The Trainer's best one keeps its place however old it is.
    spared = [save for save in run.checkpoints if save.is_spared and save.step < checkpoint.step]
    saves_left = max(1, limit - len(newer) - len(spared))
    when = f"in {saves_left} saves"
    if interval := run.interval("save"):
        step = max(newer, default=checkpoint.step) + saves_left * interval
        # The Trainer also saves at the last step, which can be up to an interval before `step`.
        if run.max_steps and step - interval >= run.max_steps:
            return None
        when = f"at step {step}"
    return "at the next save" if saves_left == 1 else when


def _finished_saves(run: Run) -> list[Checkpoint]:
    """Return the finished saves of the history on screen."""
    return [
        checkpoint
        for checkpoint in run.checkpoints
        if checkpoint.lineage is Lineage.OWN and not checkpoint.saving
    ]
