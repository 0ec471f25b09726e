"""What the guard must know of a run before it acts: facts about its weights, its hang, its time."""

import math

import numpy as np

from tsmon.actions.requests import has_nan_weights
from tsmon.health.status import is_suspended
from tsmon.model.evidence.ranks import Ranks, time_series
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import Report, State
from tsmon.model.run import Run
from tsmon.recorder.names import EVALUATING, SAVING

# A save may be slower than the earlier ones, as when a checkpoint must be kept first.
_SAVE_LENGTHS = 2
_UNTIMED_SAVE_SECONDS = 150
# Slurm is asked once a minute, and may end a job half a minute early.
_SPARE_SECONDS = 60
_RECENT_PAUSES = 3


def is_spoiled(report: Report) -> bool:
    """Return whether an error has harmed a run's weights, so that later checkpoints are worse."""
    errors = (finding for finding in report.findings if finding.severity == "error")
    return has_nan_weights(report) or any(error.spoils for error in errors)


def is_lost_to_nan(report: Report) -> bool:
    """Return whether a run's weights are NaN, by its recorder's word or by its latest log.

    The Trainer logs a NaN loss as 0, which only a NaN grad norm or eval loss tells from a true 0.
    """
    if has_nan_weights(report):
        return True
    curves = report.run.curves
    if not curves.loss or not is_spoiled(report):
        return False
    if curves.loss.last != 0:
        return not math.isfinite(curves.loss.last)
    witness = curves.grad_norm or curves.eval_loss
    return witness is not None and not math.isfinite(witness.last)


def logs_since(run: Run, step: int) -> int:
    """Return how many training logs a run has after a step."""
    history = run.curves.history
    return int((history.steps[history.training_entries] > step).sum())


def is_stuck(report: Report) -> bool:
    """Return whether a run is flagged as hung, and has not merely been suspended."""
    is_flagged = any(finding.traits.is_halt for finding in report.flags)
    return report.status.state is State.HUNG and is_flagged and not is_suspended(report.run)


def shows_its_steps(run: Run) -> bool:
    """Return whether tsmon would see a run step, so that its silence is more than a guess."""
    has_timed_log = run.timeline is not None and not run.timeline.from_saves
    return has_timed_log or run.find(Ranks) is not None


def must_save_now(report: Report, now: float) -> bool:
    """Return whether a job that takes requests has just the time for a save before its limit."""
    job, ranks = report.run.find(SlurmJob), report.run.find(Ranks)
    left = job.seconds_left(now) if job else None
    if left is None or ranks is None or not ranks.first.has_control:
        return False
    if not any(finding.traits.is_about_the_time_limit for finding in report.findings):
        return False
    save = _recent_length(ranks, SAVING) or _UNTIMED_SAVE_SECONDS
    # The request is taken only after the step or the evaluation that is under way.
    wait = _recent_length(ranks, EVALUATING) + 1 / (report.status.steps_per_second or math.inf)
    return left <= _SAVE_LENGTHS * save + wait + _SPARE_SECONDS


def _recent_length(ranks: Ranks, use: str) -> float:
    """Return the seconds of the longest of the last few saves or evaluations, or 0 if none."""
    so_far = ranks.first.time_spent.figures.get(time_series(use), np.zeros(0))
    lengths = np.diff(so_far, prepend=0)
    return float(lengths[lengths > 0][-_RECENT_PAUSES:].max(initial=0))
