from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.inspection import Inspection
from tsmon.model.report import Status
from tsmon.model.run import Run

MOST_ROWS = 0.5

PAGE = f"""
The rows begin with two BOS tokens.

Why it matters: At inference a prompt has only one, so the model is trained on inputs that differ
from those it will get.

Fires on: A job under `tsmon run` in which over {MOST_ROWS:.0%} of the first rows begin with exactly
two.

What to do: The chat template or the text has a BOS, and the tokenizer adds another. Tokenize with
`add_special_tokens=False`.
"""


@run_rule("double-bos", "warning", PAGE)
def double_bos(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a run whose sampled rows mostly begin with two BOS tokens."""
    seen = run.find(Inspection)
    if seen is None:
        return
    if seen.rows_with_two_bos > MOST_ROWS * seen.rows:
        message = (
            f"{seen.rows_with_two_bos} of {seen.rows} rows begin with two BOS tokens, but prompts "
            "will have only one at inference."
        )
        advice = (
            "The text has a BOS already, so add no second one: `tokenizer(text, "
            "add_special_tokens=False)`."
        )
        yield Detection.at(seen.step, message, advice)
