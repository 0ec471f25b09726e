"""What kind of model is being trained, and what loss a guess would get."""

import math
from typing import NamedTuple

from tsmon.model.curves import Curves
from tsmon.model.history import Series

_LANGUAGE_HEADS = ("ForCausalLM", "LMHeadModel", "ForMaskedLM", "ForConditionalGeneration")
_LANGUAGE_TASKS = ("CAUSAL_LM", "SEQ_2_SEQ_LM")
_CLASSIFYING_HEADS = tuple(
    f"For{what}Classification" for what in ("Sequence", "Token", "Image", "Audio", "Video")
)
# Those of BERT, Llama 2, GPT-2, Llama 3, Qwen and Gemma, for a run whose own is not known.
COMMON_VOCABULARIES = (30_522, 32_000, 50_257, 128_256, 151_936, 256_000, 262_144)


class Chance(NamedTuple):
    """A uniform guess among some classes or tokens."""

    choices: int

    @property
    def loss(self) -> float:
        return math.log(self.choices)


def token_accuracy(curves: Curves) -> Series | None:
    return curves.first_of("mean_token_accuracy", "token_acc")


def predicts_tokens(curves: Curves) -> bool:
    """Return whether the loss is known to be a cross-entropy over a vocabulary."""
    if curves.preference or curves.reinforcement:
        return False
    arguments = curves.arguments
    if str(arguments.get("architecture")).endswith(_LANGUAGE_HEADS):
        return True
    if arguments.get("task_type") in _LANGUAGE_TASKS or arguments.get("trainer") == "SFTConfig":
        return True
    return token_accuracy(curves) is not None


def vocabulary(curves: Curves) -> Chance | None:
    """Return the guess among the model's tokens, if the arguments give their number."""
    return _stated(curves, "vocab_size")


def classes(curves: Curves) -> Chance | None:
    """Return the guess among the labels, if the loss is known to be a classifier's."""
    problem = curves.arguments.get("problem_type")
    if problem == "multi_label_classification":  # Each label is a choice of its own.
        return Chance(2)
    has_the_head = str(curves.arguments.get("architecture")).endswith(_CLASSIFYING_HEADS)
    return _stated(curves, "num_labels") if has_the_head and problem != "regression" else None


def accumulation(curves: Curves) -> float:
    """Return `gradient_accumulation_steps`. Some versions of the Trainer log the loss times it."""
    return max(1, curves.number("gradient_accumulation_steps") or 1)


def _stated(curves: Curves, argument: str) -> Chance | None:
    count = curves.number(argument) or 0
    return Chance(int(count)) if int(count) > 1 else None
