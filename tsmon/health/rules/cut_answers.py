from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.inspection import Inspection
from tsmon.model.report import Status
from tsmon.model.run import Run

# Most datasets have a tail of long rows, whose loss does little harm.
CUT_SHARE = 1 / 3
LEAST_CUT_ROWS = 8

PAGE = f"""
The length limit cuts the answers off.

Why it matters: The model never sees how these answers end. A row that is cut before its answer
teaches nothing.

Fires on: A job under `tsmon run` in which {CUT_SHARE:.0%} of the first rows, and at least
{LEAST_CUT_ROWS}, are as long as the longest and have no end. The rows must mask a prompt, begin
alike as those of a template do, or be the targets of a seq2seq model.

Stays quiet on: Plain text, packing, fixed blocks, and rows that are sorted by length.

What to do: Raise `max_length`, shorten the prompts, or filter the long rows out.
"""


@run_rule("cut-answers", "warning", PAGE)
def cut_answers(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a run in which many of the sampled rows lose their answer's end to `max_length`."""
    seen = run.find(Inspection)
    if seen is None:
        return
    if seen.cut_rows >= max(LEAST_CUT_ROWS, CUT_SHARE * seen.rows):
        message = (
            f"{seen.cut_rows} of {seen.rows} rows are cut off at {seen.longest_row} tokens, so the "
            "model does not learn how their answers end."
        )
        advice = f"Set `max_length` above {seen.longest_row}, or filter the long rows out."
        yield Detection.at(seen.step, message, advice)
