"""A run's checkpoints, and which of them belong to its history."""

from collections.abc import Iterable
from dataclasses import replace

from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.reading import NO_STATES
from tsmon.model.recording import Recording
from tsmon.model.run import Run
from tsmon.runs.building.merge import Merger
from tsmon.runs.group import Group
from tsmon.runs.grouping.kept import kept_checkpoints


def checkpoints_of(group: Group, merged: Merger) -> tuple[Checkpoint, ...]:
    path = group.place.path
    found = [checkpoint for extra in group.extras for checkpoint in extra.checkpoints]
    for checkpoint in group.own.checkpoints if group.own else ():
        if checkpoint.path != path:
            found.append(checkpoint)
        elif path.name.startswith("checkpoint-"):  # The user has named one checkpoint.
            found.append(checkpoint._replace(numbered=True))
    found = [one._replace(lineage=_lineage(one, merged, group.saved)) for one in found]
    found += [one for kept in group.kept for one in kept_checkpoints(kept, merged.history)]
    return tuple(sorted(found, key=lambda checkpoint: (checkpoint.step, not checkpoint.numbered)))


def _lineage(checkpoint: Checkpoint, merged: Merger, saved: Recording) -> Lineage:
    """The source has judged it by the state, which a resume may have left behind."""
    if not merged.left_state or checkpoint.saving or checkpoint.step < (merged.restart or 0):
        return checkpoint.lineage
    is_newer = checkpoint.written_at > saved.written_at
    if is_newer and checkpoint.step <= merged.history.last_step:
        return checkpoint.lineage  # The new attempt's own, though it repeats the old losses.
    if merged.is_fresh_start or checkpoint.lineage is Lineage.FOREIGN:
        return Lineage.FOREIGN
    return Lineage.ABANDONED


def given_up(checkpoints: Iterable[Checkpoint]) -> tuple[Checkpoint, ...]:
    """What looked like a save in progress will never be completed."""
    return tuple(checkpoint._replace(saving=False) for checkpoint in checkpoints)


def with_saves_explained(run: Run, state: Recording) -> Run:
    """With the checkpoint that rotation spares, and no complaint of states that were never due."""
    best_step = state.best_step
    if best_step is None and state.best_metric is not None and run.curves.best:
        best_step = run.curves.best.step
    checkpoints = tuple(
        one._replace(is_spared=True) if one.numbered and one.step == best_step else one
        for one in run.checkpoints
    )
    problems = run.problems
    if run.saves_no_state:
        problems = tuple(problem for problem in problems if problem.message != NO_STATES)
    return replace(run, checkpoints=checkpoints, problems=problems)
