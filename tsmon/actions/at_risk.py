"""Finds the checkpoints that a requested save would cost, so that they can be kept first."""

from typing import NamedTuple

from tsmon.health import resume
from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.report import Report
from tsmon.model.run import Run
from tsmon.recorder.names import TRAINING


class AtRisk(NamedTuple):
    """A checkpoint that is worth keeping, and that rotation is about to delete."""

    checkpoint: Checkpoint
    worth: str
    """Why it is worth keeping: `the best` or `the last healthy one`."""

    @property
    def text(self) -> str:
        return f"{self.checkpoint.path.name} ({self.worth})"


def at_risk(report: Report) -> list[AtRisk]:
    """Return the last healthy and the best checkpoint, if a save would delete their only copies."""
    run, ranks = report.run, report.run.find(Ranks)
    if ranks is None:
        return []
    worth = {resume.best(run): "the best"}
    # Otherwise the new checkpoint is healthy too, or the job itself holds rotation back.
    if resume.healthy_until(run, report.findings) is not None or not ranks.first.checks_weights:
        worth[resume.last_healthy(report)] = "the last healthy one"
    kept = whole_copies(run)

    def lost_by(saves: int) -> list[AtRisk]:
        """Return the valuable checkpoints that this many saves will delete, unless kept."""
        return [
            AtRisk(checkpoint, worth[checkpoint])
            for checkpoint in _deleted_by(run, saves)
            if checkpoint in worth and checkpoint.step not in kept
        ]

    # The Trainer's own save can come first: after an evaluation, or while a copy is being made.
    may_save_first = ranks.phase != TRAINING or bool(lost_by(1))
    return lost_by(2 if may_save_first else 1)


def whole_copies(run: Run) -> dict[int, Checkpoint]:
    """Return by their steps the kept copies that are complete, and of the history on screen."""
    own = (checkpoint for checkpoint in run.checkpoints if checkpoint.lineage is Lineage.OWN)
    return {copy.step: copy for copy in own if copy.is_kept and not resume.lacks(run, copy)}


def _deleted_by(run: Run, saves: int) -> list[Checkpoint]:
    """Return the checkpoints that `save_total_limit` can delete in the course of so many saves."""
    limit = run.number("save_total_limit")
    if limit is None:
        return []
    numbered = [checkpoint for checkpoint in run.checkpoints if checkpoint.numbered]
    excess = max(0, len(numbered) + saves - int(limit))
    by_step = [checkpoint for checkpoint in numbered if not checkpoint.is_spared]
    # Which are the oldest goes by step or by time, depending on the version and the disk.
    by_time = sorted(by_step, key=lambda checkpoint: checkpoint.written_at)
    return list(dict.fromkeys([*by_step[:excess], *by_time[:excess]]))
