"""A run's checkpoints, and which of them belong to its history."""

from collections.abc import Iterable
from dataclasses import replace

from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.recording import Recording
from tsmon.model.run import Run
from tsmon.runs.building.merge import Merger
from tsmon.runs.group import Group
from tsmon.runs.grouping.kept import kept_checkpoints


def checkpoints_of(group: Group, merged: Merger) -> tuple[Checkpoint, ...]:
    """Return all checkpoints of a run by step, kept copies included, each with its lineage."""
    path = group.place.path
    found = [checkpoint for extra in group.extras for checkpoint in extra.checkpoints]
    for checkpoint in group.own.checkpoints if group.own else ():
        if checkpoint.path != path:
            # Where only kept copies are left, the newest stands in for the run's own folder.
            found.append(checkpoint._replace(is_kept=not checkpoint.numbered))
        elif path.name.startswith("checkpoint-"):  # The user has named one checkpoint.
            found.append(checkpoint._replace(numbered=True))
        elif "optimizer" not in checkpoint.missing:  # As the `last-checkpoint` of a Hub clone.
            found.append(checkpoint)
    found = [saved._replace(lineage=_lineage(saved, merged, group.saved)) for saved in found]
    found += [copy for kept in group.kept for copy in kept_checkpoints(kept, merged.history)]
    return tuple(sorted(found, key=lambda checkpoint: (checkpoint.step, not checkpoint.numbered)))


def _lineage(checkpoint: Checkpoint, merged: Merger, saved: Recording) -> Lineage:
    """Return a checkpoint's lineage by the merged history, which may have left the state behind."""
    if not merged.left_state or checkpoint.saving or checkpoint.step < (merged.restart or 0):
        return checkpoint.lineage
    is_newer = checkpoint.written_at > saved.written_at
    if is_newer and checkpoint.step <= merged.history.last_step:
        return checkpoint.lineage  # The new attempt's own, though it repeats the old losses.
    if merged.is_fresh_start or checkpoint.lineage is Lineage.FOREIGN:
        return Lineage.FOREIGN
    return Lineage.ABANDONED


def given_up(checkpoints: Iterable[Checkpoint]) -> tuple[Checkpoint, ...]:
    """Return the checkpoints with none marked as being saved, for a job that has ended."""
    return tuple(checkpoint._replace(saving=False) for checkpoint in checkpoints)


def with_saves_explained(run: Run, state: Recording) -> Run:
    """Return the run with its spared checkpoint marked, and no complaint of states never due."""
    best_step = state.best_step
    if best_step is None and state.best_metric is not None and run.curves.best:
        best_step = run.curves.best.step
    checkpoints = tuple(
        saved._replace(is_spared=True) if saved.numbered and saved.step == best_step else saved
        for saved in run.checkpoints
    )
    problems = run.problems
    if run.saves_no_state:
        problems = tuple(problem for problem in problems if problem.kind != "no-states")
    return replace(run, checkpoints=checkpoints, problems=problems)
