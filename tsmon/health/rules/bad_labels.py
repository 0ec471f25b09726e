from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.inspection import Inspection
from tsmon.model.report import Status
from tsmon.model.run import Run

# In batches of two, half of the rows have no padding at all.
MANY_ROWS = 0.25
MOST_ROWS = 0.5

PAGE = f"""
The labels are not what the model should learn.

Why it matters: The loss falls all the same, and often faster, since the wrong task is easier.

Fires on: A job under `tsmon run` with one of five faults. Padding counts in the loss in
{MANY_ROWS:.0%} of the first rows. All labels are -100 in {MANY_ROWS:.0%} of them, although they
were not cut. In {MOST_ROWS:.0%} of them the labels are shifted by one, which the model does again.
No row masks its prompt, although {MOST_ROWS:.0%} of the dataset's rows do. Or a classifier's whole
training set has one class.

Stays quiet on: A loss on the whole conversation, and the tokens of a job that computes its own
loss.

What to do: Print a row with `tsmon run --preflight`. The labels should be the input ids, unshifted,
with -100 for padding and for whatever else should not count.
"""


@run_rule("bad-labels", "warning", PAGE)
def bad_labels(run: Run, status: Status) -> Iterator[Detection]:
    """Flag the faults that the recorder found in the first batches' labels, as one finding."""
    seen = run.find(Inspection)
    if seen is None:
        return
    faults = list(_faults(seen))
    if faults:
        messages, advice = zip(*faults, strict=True)
        yield Detection.at(seen.step, " ".join(messages), advice)


def _faults(seen: Inspection) -> Iterator[tuple[str, str]]:
    """Yield a message and its advice for each fault of the labels."""
    of_all = f"of {seen.rows} rows"
    if _reaches(seen.shifted_rows, MOST_ROWS, seen.rows):
        yield (
            f"The labels of {seen.shifted_rows} {of_all} are shifted by one. The model shifts them "
            "again, so it learns to skip a token.",
            "Leave them unshifted: `labels = input_ids.copy()`.",
        )
    if _reaches(seen.rows_counting_padding, MANY_ROWS, seen.rows):
        yield (
            f"Padding counts in the loss in {seen.rows_counting_padding} {of_all}, so the model "
            "spends its training on pad tokens, and the loss looks too good.",
            "Give padding the label -100, or leave the padding to `DataCollatorForSeq2Seq`.",
        )
    if _reaches(seen.unlabelled_rows, MANY_ROWS, seen.rows):
        yield (
            f"All labels are -100 in {seen.unlabelled_rows} {of_all}, so those rows teach nothing.",
            "Check that the response template gives the same tokens alone as it does inside a row.",
        )
    masked = seen.stored_rows_with_masked_prompt
    if _reaches(masked, MOST_ROWS, seen.stored_rows) and not seen.rows_with_masked_prompt:
        yield (
            f"{masked} of {seen.stored_rows} rows of the dataset mask their prompt, but 0 "
            f"{of_all} in the batches do, so the model learns to write the prompts too.",
            "Use a collator that keeps the labels: `DataCollatorForSeq2Seq(tokenizer)`.",
        )
    if seen.rows_of_the_only_class:
        yield (
            f"All {seen.rows_of_the_only_class:,} training rows have the same class, so the model "
            "will give it to every input.",
            "If they are a part of a sorted dataset, shuffle first: `data.shuffle().select(...)`.",
        )


def _reaches(count: int, share: float, rows: int) -> bool:
    return count > 0 and count >= share * rows
