from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.inspection import Inspection, percent
from tsmon.model.report import Severity, Status
from tsmon.model.run import Run

# LoRA in bf16 changes over half of its weights, since one of its matrices starts at 0.
FEW = 0.3
HARDLY_ANY = 0.1

PAGE = f"""
Most updates are rounded away, since the weights have only 16 bits.

Why it matters: A bf16 weight moves only by steps of over 1/512 of its size. At a usual rate for
fine-tuning, the larger weights never move, and the model learns far more slowly.

Fires on: A job under `tsmon run` whose trainable weights are in bf16 or fp16, if a step near the
peak learning rate changes under {HARDLY_ANY:.0%} of a sample of those with a gradient. During a
warmup with Adam, the share at the peak is worked out from the weights.

As a note: Under {FEW:.0%}.

Stays quiet on: Mixed precision with float32 weights, and optimizers of other packages than torch,
Transformers and bitsandbytes, which may make up for rounding.

What to do: Load the model with `dtype=torch.float32`, and pass `bf16=True` for the speed.
Transformers 5 loads a model in the type that it was saved in.
"""


@run_rule("rounded-updates", "warning", PAGE)
def rounded_updates(run: Run, status: Status) -> Iterator[Detection]:
    """Flag 16-bit weights of which a step changes few, since rounding loses the rest."""
    seen = run.find(Inspection)
    if seen is None:
        return
    changed, sampled = seen.changed_weights, seen.sampled_weights
    if changed >= FEW * sampled:
        return
    weights = f"{percent(changed, sampled)} of {sampled:,} sampled weights"
    if seen.is_change_estimated:
        count = f"At the peak learning rate, a step can change about {weights}."
    else:
        count = f"A step changes {weights}."
    message = (
        f"{count} The weights are stored in 16 bits, so the other updates are lost to rounding."
    )
    advice = "Load the model with `dtype=torch.float32`, and pass `bf16=True` for the speed."
    severity: Severity | None = None if changed < HARDLY_ANY * sampled else "note"
    yield Detection.at(seen.step, message, advice, severity)
