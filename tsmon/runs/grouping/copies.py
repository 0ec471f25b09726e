"""Finds the copies among the logs that belong to no run folder."""

from collections.abc import Sequence

import numpy as np

from tsmon.model.reading import Reading
from tsmon.model.recording import Recording
from tsmon.runs.compare import alike, are_copies
from tsmon.runs.grouping.fingerprint import has_telling_losses
from tsmon.runs.grouping.trainings import LoggedTraining

# Logs that are written side by side are less far apart, and must not take turns at naming the run.
_LEFT_BEHIND_SECONDS = 10


def with_their_copies(trainings: Sequence[LoggedTraining]) -> list[list[LoggedTraining]]:
    """Return the trainings in families that share an attempt. The original leads each."""
    family_of = list(range(len(trainings)))
    for first, second in _pairs_of_copies([training.log for training in trainings]):
        kept, dropped = family_of[first], family_of[second]
        family_of = [kept if family == dropped else family for family in family_of]
    families: dict[int, list[LoggedTraining]] = {}
    for family, training in zip(family_of, trainings, strict=True):
        families.setdefault(family, []).append(training)
    return list(map(_original_first, families.values()))


def _original_first(family: list[LoggedTraining]) -> list[LoggedTraining]:
    """Return a family with the least deep log first, and those that were left behind last."""
    lasts = [training.log.recordings[-1] for training in family]
    furthest = max(lasts, key=lambda last: last.last_step)

    def order(training: LoggedTraining) -> tuple[bool, int, tuple[str, ...]]:
        last, parts = training.log.recordings[-1], training.log.place.path.parts
        is_old = last.written_at < furthest.written_at - _LEFT_BEHIND_SECONDS
        return is_old and last.last_step < furthest.last_step, len(parts), parts

    return sorted(family, key=order)


def _are_known_copies(first: Recording, second: Recording) -> bool:
    """Return whether two logs are copies, and not those of two runs with the same seed."""
    outer, inner = sorted((first.origin.path.parent, second.origin.path.parent))
    are_telling = has_telling_losses(first) and has_telling_losses(second)
    could_be_twins = first.began_at is None and not (are_telling or inner.is_relative_to(outer))
    return not could_be_twins and are_copies(first, second)


def _pairs_of_copies(logs: Sequence[Reading]) -> list[tuple[int, int]]:
    """Return the indexes of the logs that are copies of each other, in pairs.

    Of two copies, the one that ends first has its last loss in the other. So each recording is
    searched for all last losses at once, and only the hits are compared.
    """
    owners: list[int] = []
    recordings: list[Recording] = []
    for index, log in enumerate(logs):
        with_loss = [recording for recording in log.recordings if "loss" in recording.history]
        owners += [index] * len(with_loss)
        recordings += with_loss
    losses = [recording.history["loss"] for recording in recordings]
    last_steps = np.array([loss.steps[-1] for loss in losses])
    last_values = np.array([loss.last for loss in losses])
    files = np.array([hash(recording.origin.path) for recording in recordings])
    pairs = []
    for owner, recording, loss in zip(owners, recordings, losses, strict=True):
        rows = np.minimum(np.searchsorted(loss.steps, last_steps), len(loss) - 1)
        hits = (loss.steps[rows] == last_steps) & alike(loss.values[rows], last_values)
        hits &= files != hash(recording.origin.path)  # A log has no copy within itself.
        for hit in np.flatnonzero(hits).tolist():
            candidate = recordings[hit]
            if candidate.kind == recording.kind and _are_known_copies(recording, candidate):
                pairs.append((owner, owners[hit]))
    return pairs
