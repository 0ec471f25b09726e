from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.inspection import Inspection
from tsmon.model.report import Status
from tsmon.model.run import Run

# A fair split of scraped text shares up to a tenth of its rows, since such text has copies.
SHARED_SHARE = 0.2
LEAST_SHARED_ROWS = 4

PAGE = f"""
The eval set is in the training set.

Why it matters: The eval scores measure what the model has memorised. They hide overfitting, and
pick the wrong checkpoint.

Fires on: A job under `tsmon run` in which {SHARED_SHARE:.0%} of a sample of different eval rows,
and at least {LEAST_SHARED_ROWS}, have exactly the tokens of a training row.

Stays quiet on: The few copies that a fair split has, and an eval set with `train` in its name.

What to do: Remove duplicates, and then split once with `train_test_split`.
"""


@run_rule("eval-in-train", "warning", PAGE)
def eval_in_train(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a run in which many of the sampled eval rows are also in the training set."""
    seen = run.find(Inspection)
    if seen is None:
        return
    if seen.eval_rows_in_train >= max(LEAST_SHARED_ROWS, SHARED_SHARE * seen.eval_rows):
        message = (
            f"{seen.eval_rows_in_train} of {seen.eval_rows} sampled eval rows are also in the "
            "training set, so the eval scores will look better than the model is."
        )
        advice = "Remove duplicates, then split once: `data.train_test_split(test_size=0.1)`."
        yield Detection.at(seen.step, message, advice)
