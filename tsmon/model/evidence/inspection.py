"""What the recorder counted in a job's first steps. docs/preflight.md describes each field."""

from dataclasses import dataclass
from typing import ClassVar

from tsmon.model.evidence import Evidence


@dataclass(frozen=True)
class Inspection(Evidence):
    """Counts of a job's first batches, its datasets and its weights.

    A count that could not be made, or that means nothing for this kind of model, is 0.
    """

    label: ClassVar[str] = "trains on"

    step: int = 0
    rows: int = 0
    tokens: int = 0
    """Those of the rows, without their padding."""
    padding_tokens: int = 0
    counted_tokens: int | None = None
    """Those of `tokens` that count in the loss, if the batches have a label for each token."""

    whole_rows: int = 0
    """Rows of generated text that were not cut, and so should end in an EOS."""
    rows_teaching_eos: int = 0
    rows_with_masked_eos: int = 0
    rows_with_two_bos: int = 0
    rows_counting_padding: int = 0
    shifted_rows: int = 0
    unlabelled_rows: int = 0
    """Rows in which nothing counts, although they were not cut."""
    cut_rows: int = 0
    longest_row: int = 0
    rows_with_masked_prompt: int = 0

    stored_rows: int = 0
    """How many rows of the training set were read to see if they mask a prompt."""
    stored_rows_with_masked_prompt: int = 0
    rows_of_the_only_class: int = 0
    eval_rows: int = 0
    """How many different rows of an eval set were looked for in the training set."""
    eval_rows_in_train: int = 0

    weights: int = 0
    trainable_weights: int = 0
    unused_tensors: int = 0
    tensors_outside_optimizer: int = 0
    frozen_head_tensors: int = 0
    first_unused_tensor: str = ""
    first_tensor_outside_optimizer: str = ""
    first_frozen_head_tensor: str = ""
    sampled_weights: int = 0
    """16-bit weights that had a gradient in a step."""
    changed_weights: int = 0
    is_change_estimated: bool = False
    """The rate was far from its peak, so `changed_weights` is worked out for the peak."""

    skipped: tuple[tuple[str, str], ...] = ()
    """Each rule whose check could not be made in full, and why."""

    @property
    def text(self) -> str:
        """The shares of counted tokens, of padding and of trainable weights, as far as known."""
        shares = []
        if self.tokens and self.counted_tokens is not None:
            shares.append(f"{percent(self.counted_tokens, self.tokens)} of tokens in the loss")
        if self.tokens:
            positions = self.tokens + self.padding_tokens
            shares.append(f"{percent(self.padding_tokens, positions)} padding")
        if self.weights:
            shares.append(f"{percent(self.trainable_weights, self.weights)} of weights trainable")
        return " · ".join(shares) or "no tokens or weights could be counted"


def percent(part: int, whole: int) -> str:
    """Return a share, such as 40% or 0.34%. It reads 0% or 100% only if it is exactly that."""
    share = 100 * part / whole
    if share < 1:
        return f"{share:.2g}%" if share >= 0.01 or not part else "<0.01%"
    return ">99%" if 99 < share < 100 else f"{share:.0f}%"
