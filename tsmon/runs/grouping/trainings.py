"""Which calls of `train()` in one console are attempts of one training, and which are not."""

from collections.abc import Sequence

from tsmon.model.evidence import Pruning
from tsmon.model.recording import Recording


def split_trainings(recordings: Sequence[Recording]) -> list[list[Recording]]:
    """Return the trainings of a log or a pane, each as its attempts, the oldest first."""
    trainings: list[list[Recording]] = []
    last_trained: Recording | None = None
    for recording in recordings:
        if not trainings or (last_trained and _begins_another(last_trained, recording)):
            trainings.append([])
            last_trained = None
        trainings[-1].append(recording)
        if recording.has_trained:
            last_trained = recording
    return trainings


def is_complete(recording: Recording) -> bool:
    """Return whether an attempt came to its end, so that there is nothing to try again."""
    has_full_bar = recording.reported_step == recording.max_steps
    return has_full_bar or bool(recording.history.summaries.any()) or recording.ending == Pruning()


def _begins_another(before: Recording, after: Recording) -> bool:
    """Return False for a resume, a retry with the same total, and an attempt with no step."""
    if not (after.has_trained or after.max_steps) or _resumes(before, after):
        return False
    totals = {before.max_steps, after.max_steps} - {None}
    return is_complete(before) or len(totals) > 1


def _resumes(before: Recording, after: Recording) -> bool:
    if before.first_trained_step is None or after.first_trained_step is None:
        return False
    return after.first_trained_step > before.first_trained_step and not after.trains_from_step_0
