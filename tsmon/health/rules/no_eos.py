from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.inspection import Inspection
from tsmon.model.report import Status
from tsmon.model.run import Run

# Fixed blocks of text need no EOS, and a few of them are shorter than the rest.
WHOLE_SHARE = 0.25

PAGE = f"""
No row teaches the model to stop.

Why it matters: The loss looks fine, but the model will keep generating until it hits the length
limit.

Fires on: A job under `tsmon run` in whose first batches no EOS counts in the loss, although
{WHOLE_SHARE:.0%} of the rows hold a whole text. Any special token at a row's end counts as an EOS,
since a chat template may end its turns with one.

Stays quiet on: Blocks of one length, answers of one or two tokens, and models that generate no
text.

What to do: If the pad token is the EOS, `DataCollatorForLanguageModeling` masks both: give the
tokenizer another pad token. If the texts have no EOS, append `tokenizer.eos_token` to each.
"""


@run_rule("no-eos", "warning", PAGE)
def no_eos(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a run in which no sampled row teaches the model its EOS token."""
    seen = run.find(Inspection)
    if seen is None:
        return
    if seen.rows_teaching_eos or not seen.whole_rows or seen.whole_rows < WHOLE_SHARE * seen.rows:
        return
    message = (
        f"0 of {seen.rows} rows end in an EOS that counts in the loss, so the model will not learn "
        "to stop."
    )
    if seen.rows_with_masked_eos:
        advice = (
            "The rows have an EOS, but its label is -100. If it is also the pad token, call "
            '`tokenizer.add_special_tokens({"pad_token": "<pad>"})` and resize the embeddings.'
        )
    else:
        advice = "Append an EOS before tokenizing: `text + tokenizer.eos_token`."
    yield Detection.at(seen.step, message, advice)
