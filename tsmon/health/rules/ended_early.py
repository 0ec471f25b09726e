from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.report import State, Status
from tsmon.model.run import Run

# With accumulation, some versions of the Trainer plan a few more steps than the epochs hold.
SHORT_SHARE = 0.9

PAGE = f"""
Training ended as if it were complete, well short of its steps.

Why it matters: The model saw less data than planned, and its learning rate never finished decaying.

Fires on: A finished run with under {SHORT_SHARE:.0%} of `max_steps`.

Stays quiet on: An end right after an evaluation, as early stopping makes, unless the arguments show
that no best model is tracked.

What to do: Nothing, if a callback of yours ended it. Otherwise a streamed dataset ran out: repeat
it, or set `max_steps` to the steps that the data lasts for.
"""


@run_rule("ended-early", "note", PAGE)
def ended_early(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a run that finished well short of `max_steps`, unless early stopping may be why."""
    if status.state is not State.FINISHED or not run.max_steps:
        return
    if not 0 < run.step < SHORT_SHARE * run.max_steps or _may_be_early_stopping(run):
        return
    if run.curves.history.ends_in_a_guess and not _has_a_bar(run):
        return
    message = f"Training ended early, at {run.step_label}, with no error."
    advice = (
        "Unless a callback ended it, the data ran out. Repeat a streamed dataset, or set "
        "`max_steps` to the steps that the data lasts for, so that the learning rate finishes its "
        "decay."
    )
    yield Detection.at(run.step, message, advice)


def _has_a_bar(run: Run) -> bool:
    """Return whether a bar shows the last step, which otherwise is only a count of entries."""
    return any(recording.reported_step == run.step for recording in run.recordings)


def _may_be_early_stopping(run: Run) -> bool:
    """Return whether the run ended right after an evaluation, and may track a best model."""
    curves = run.curves
    if "trainer" in run.arguments and "metric_for_best_model" not in run.arguments:
        return False
    evaluated = (curves.get(name) for name in curves.history if curves.meaning(name).is_eval)
    return any(series is not None and series.steps[-1] >= run.step for series in evaluated)
