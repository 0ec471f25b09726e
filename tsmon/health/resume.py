"""Which checkpoint to use: the best, the newest complete one, or the last from before a fault."""

import json
from collections.abc import Iterable

import numpy as np

from tsmon.health.rule import CURVE_RULES
from tsmon.model.run import Checkpoint, Lineage, Run
from tsmon.model.verdict import ENDED, Finding, Status

_RESUME = "To resume: "
_STRIPPABLE = ("weights", "optimizer", "scheduler")


def lacks(run: Run, checkpoint: Checkpoint) -> tuple[str, ...]:
    """What a checkpoint is missing, apart from what was left out of all of the run's checkpoints on purpose."""
    # The state is written last, so whatever a folder with a state lacks was never saved or was removed.
    whole = [
        other for other in run.checkpoints if other.numbered and "state" not in other.missing
    ] or [checkpoint]

    def left_out(part: str) -> bool:
        started = part == "weights" and any(other.layout for other in whole)
        return part in _STRIPPABLE and not started and all(part in other.missing for other in whole)

    return tuple(part for part in checkpoint.missing if not left_out(part))


def resumable(run: Run, until: int | None = None) -> Checkpoint | None:
    """The newest complete checkpoint of this history, up to a step."""
    own = (c for c in _own(run) if until is None or c.step <= until)
    newest_first = sorted(
        own, key=lambda checkpoint: (checkpoint.step, checkpoint.numbered), reverse=True
    )
    return next((checkpoint for checkpoint in newest_first if not lacks(run, checkpoint)), None)


def healthy_until(run: Run, findings: Iterable[Finding]) -> int | None:
    """The last step before every fault that still harms the weights. None if there is no such fault."""
    return min(
        (last_good_step(run, finding) for finding in findings if spoils(finding)), default=None
    )


def best(run: Run) -> Checkpoint | None:
    """The checkpoint with the best evaluation among those on disk."""
    direction = run.curves.direction(run.curves.best.metric) if run.curves.best else 0
    scored = [
        (direction * value, c)
        for c in _own(run)
        if (value := score(run, c)) is not None and np.isfinite(value)
    ]
    ranked = sorted(scored, key=lambda pair: (-pair[0], pair[1].step, not pair[1].numbered))
    return next((checkpoint for _, checkpoint in ranked if _has_model(run, checkpoint)), None)


def score(run: Run, checkpoint: Checkpoint) -> float | None:
    """The evaluation at a checkpoint's own step, by the metric that decides which is best."""
    series = run.curves.get(run.curves.best.metric) if run.curves.best else None
    if series is None or checkpoint.lineage is not Lineage.OWN:
        return None
    index = int(np.searchsorted(series.steps, checkpoint.step))
    return (
        float(series.values[index])
        if index < len(series) and series.steps[index] == checkpoint.step
        else None
    )


def spoils(finding: Finding) -> bool:
    rule = CURVE_RULES.get(finding.rule)
    return rule is not None and rule.spoils and finding.active and finding.severity != "note"


def last_good_step(run: Run, finding: Finding) -> int:
    """The last step known to be before a finding. An entry covers the steps since the one before it."""
    series = run.curves.get(finding.metric)
    if series is None:
        return finding.first_step
    earlier = series.steps[series.steps < finding.first_step]
    step = int(earlier[-1]) if len(earlier) else 0
    # The update that ruins the weights comes at a step whose loss is still normal.
    gradients = run.curves.grad_norm
    if gradients and finding.rule in ("zero-loss", "nan-loss") and step in gradients.steps:
        sound = gradients.finite.steps[gradients.finite.steps <= step]
        return int(sound[-1]) if len(sound) else 0
    return step


def with_resume_line(advice: str, checkpoint: Checkpoint) -> str:
    path = json.dumps(str(checkpoint.path), ensure_ascii=False)
    return f"{advice} {_RESUME}trainer.train(resume_from_checkpoint={path})"


def split_resume_line(advice: str) -> tuple[str, str]:
    """A finding's advice is one text by contract. The screen shows its line of code apart."""
    words, _, code = advice.partition(f" {_RESUME}")
    return words, code


def rotation_warning(run: Run, status: Status, finding: Finding) -> str | None:
    """Says when `save_total_limit` will delete the last checkpoint from before a fault."""
    limit, curves = run.number("save_total_limit"), run.curves
    good = next(
        (c for c in run.checkpoints if c.path == finding.checkpoint_before and c.numbered), None
    )
    if not (limit and good and spoils(finding)) or status.state in ENDED:
        return None
    if curves.recorded_best is not None and curves.best and curves.best.step == good.step:
        return None  # Rotation spares the best.
    newer = [c for c in run.checkpoints if c.numbered and c.step > good.step and not c.saving]
    saves, interval = max(1, int(limit) - len(newer)), run.interval("save")
    step = max(c.step for c in (good, *newer)) + saves * interval if interval else None
    if step and interval and run.max_steps and step - interval >= run.max_steps:
        return None
    when = "at the next save" if saves == 1 else f"at step {step}" if step else f"in {saves} saves"
    return f"Copy {good.path.name} now: save_total_limit deletes it {when}."


def _has_model(run: Run, checkpoint: Checkpoint) -> bool:
    """Without a state the save was cut short, and its weights may be too."""
    return not {"weights", "state"} & set(lacks(run, checkpoint))


def _own(run: Run) -> list[Checkpoint]:
    return [
        checkpoint
        for checkpoint in run.checkpoints
        if checkpoint.lineage is Lineage.OWN and not checkpoint.saving
    ]
