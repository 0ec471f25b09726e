from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.health.training import evaluations
from tsmon.model.history import Series
from tsmon.model.metrics import Role
from tsmon.model.report import Status
from tsmon.model.run import Run
from tsmon.text.numbers import number

# Without the arguments, a best that is the worst of two may only be the one that was saved.
LEAST_EVALUATIONS = 3

PAGE = f"""
The Trainer keeps the worst checkpoint as its best.

Why it matters: `load_best_model_at_end` loads that one, early stopping counts progress as failure,
and `save_total_limit` deletes the good ones. `greater_is_better` is true by default for any name
that does not end in `loss`, even for an error rate.

Fires on: A `greater_is_better` that contradicts the name of `metric_for_best_model`, once that
metric has improved on its worst value.

As a note: Without the arguments, a saved `best_metric` that is the highest of at least
{LEAST_EVALUATIONS} error rates, although a lower one came with the save.

Stays quiet on: A name that tells no direction, and a direction under `[directions]` that agrees.

What to do: Set `greater_is_better` to the opposite value. For this run, pick the checkpoint
yourself.
"""


@run_rule("inverted-best", "warning", PAGE)
def inverted_best(run: Run, _: Status) -> Iterator[Detection]:
    """Flag a Trainer that takes the worst value of its chosen metric for the best."""
    curves = run.curves
    series = curves.get(curves.chosen_metric)
    if series is None:
        return
    score, direction = evaluations(series), _true_direction(run, series.name)
    if not score or not direction or not _is_inverted(run, score, direction):
        return
    signed_values = direction * score.values
    worst, best = int(signed_values.argmin()), int(signed_values.argmax())
    if best <= worst:  # Nothing has been passed over, or the user wants this metric to get worse.
        return
    better = "higher" if direction > 0 else "lower"
    message = (
        f"The Trainer treats the worst {score.name} as the best, {number(score.values[worst])} at "
        f"step {score.steps[worst]}, though {better} is better."
    )
    advice = (
        f"Set `greater_is_better={direction > 0}`. The true best is {number(score.values[best])}, "
        f"at step {score.steps[best]}: keep that checkpoint yourself."
    )
    detection = Detection(score.name, int(score.steps[0]), int(score.steps[-1]), message, advice)
    # Without the arguments, nothing shows that the Trainer's choice is used for anything.
    yield detection if "greater_is_better" in run.arguments else detection._replace(severity="note")


def _true_direction(run: Run, name: str) -> int:
    """Return 1 if a metric is better when higher, -1 if when lower, and 0 if that is unclear."""
    means = run.curves.meaning(name)
    # A bare `score` can be anything, and an error rate below 0 has been negated by its author.
    is_unclear = means.base == "score" or run.curves.latest(name) < 0
    return run.curves.directions.get(name) or (0 if is_unclear else means.direction)


def _is_inverted(run: Run, score: Series, direction: int) -> bool:
    """Return whether the Trainer picks its best checkpoint against a score's direction."""
    greater_is_better = run.arguments.get("greater_is_better")
    if isinstance(greater_is_better, bool):
        return greater_is_better != (direction > 0)
    if direction > 0 or run.curves.meaning(score.name).role is not Role.SCORE:
        return False
    # The logs may be ahead of the state, whose best knows only the evaluations up to its step.
    saved_step = max(
        (recording.last_step for recording in run.recordings if recording.is_saved), default=0
    )
    seen = score.where(score.steps <= saved_step)
    if len(seen) < LEAST_EVALUATIONS or seen.steps[-1] != saved_step:
        return False
    return bool(seen.last < seen.values.max() == run.curves.recorded_best)
