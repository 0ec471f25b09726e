from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.inspection import Inspection
from tsmon.model.report import Status
from tsmon.model.run import Run
from tsmon.text.numbers import counted

PAGE = """
Weights that should be trained are not.

Why it matters: They keep their first values, which for a new layer are random. The rest of the
model makes up for some of that, so the loss still falls.

Fires on: A job under `tsmon run` with one of three faults in its first steps. A trainable layer
that the script has added gets no gradient, or no LoRA adapter gets one. A tensor gets a gradient,
but is not in the optimizer. Or the new head of a classifier is frozen.

Stays quiet on: Parts that a library's model ships with and the task does not use, such as BERT's
pooler. A frozen head that was trained before. An optimizer for only a small part of the model.

What to do: Give `LoraConfig` a `task_type`. Make the optimizer from `model.parameters()`, after the
last layer is added. Freeze what is not meant to be trained.
"""


@run_rule("idle-weights", "warning", PAGE)
def idle_weights(run: Run, status: Status) -> Iterator[Detection]:
    """Flag weights that should train but cannot: frozen, left out or without a gradient."""
    seen = run.find(Inspection)
    if seen is None:
        return
    messages, advice = [], []
    if seen.frozen_head_tensors:
        tensors = _named(seen.frozen_head_tensors, seen.first_frozen_head_tensor)
        messages.append(f"The new head is frozen, so it stays random: {tensors}.")
        advice.append(
            'Set the task, as in `LoraConfig(task_type="SEQ_CLS")`, or list the head in '
            "`modules_to_save`."
        )
    if seen.tensors_outside_optimizer:
        tensors = _named(seen.tensors_outside_optimizer, seen.first_tensor_outside_optimizer)
        messages.append(
            f"Some trainable weights are not in the optimizer, so they never change: {tensors}."
        )
        advice.append(
            "Build the optimizer from `model.parameters()`, or freeze the weights that should not "
            "change."
        )
    if seen.unused_tensors:
        tensors = _named(seen.unused_tensors, seen.first_unused_tensor)
        messages.append(f"Some trainable weights get no gradient, so they never change: {tensors}.")
        advice.append(_for_unused(seen.first_unused_tensor))
    if messages:
        yield Detection.at(seen.step, " ".join(messages), tuple(advice))


def _named(count: int, first_name: str) -> str:
    return f"{counted(count, 'tensor')}, {'namely' if count == 1 else 'such as'} {first_name}"


def _for_unused(name: str) -> str:
    """Return the advice for a tensor of this name that gets no gradient."""
    if "lora_" in name:
        return "With gradient checkpointing, call `model.enable_input_require_grads()`."
    return "Use them in the loss, or freeze them with `.requires_grad_(False)`."
