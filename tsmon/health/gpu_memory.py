"""What a run's log and arguments say about the memory of its GPU."""

import re

import numpy as np

from tsmon.health import task
from tsmon.health.advice import argument
from tsmon.model.curves import Curves
from tsmon.model.evidence import Crash
from tsmon.model.history import Floats
from tsmon.model.run import Run
from tsmon.text.numbers import number

# Caches and peaks grow at first and then level off, and a leak does not. So the later half of the
# training is cut into parts, and each must lie above the last by a fair share of the growth.
PARTS = 4
LEAST_SAMPLES = 2 * PARTS * 3
LEAST_SHARE_OF_A_RISE = 0.5
# A logged peak creeps up by less than this, from the first of those parts to the last.
LEAST_LOGGED_GROWTH = 0.1

# ms-swift logs `memory(GiB)`, and Axolotl `memory/max_active (GiB)`.
_LOGGED_MEMORY = re.compile(r"(?<![a-z])mem(?:ory)?(?![a-z])(?!.*(?:free|avail))", re.IGNORECASE)
# torch lists the other processes like this. In a container it also lists the job's own in this way,
# and then does not say "this process".
_OTHER_PROCESS = re.compile(r"Process \d+ has (\d+(?:\.\d+)?) ([MG])iB memory in use")
_OWN_PROCESS = "this process has"
_MIB_PER_GIB = 1024
# Each of the job's own ranks leaves a context of less than this on its neighbours' cards.
_LEAST_FOREIGN_GIB = 1


def later_parts(values: Floats) -> Floats:
    """Return the later half of some values, cut into equal parts with one part to a row."""
    later = values[len(values) // 2 :]
    return later[len(later) % PARTS :].reshape(PARTS, -1)


def steady_growth(values: Floats, places: Floats) -> float | None:
    """Return the growth of memory for each unit of `places`, or None unless it is lasting."""
    # The lowest of each part, since evaluations and saves make peaks that pass.
    rates = np.diff(later_parts(values).min(axis=1)) / np.diff(later_parts(places).mean(axis=1))
    is_steady = rates.min() > 0 and rates.min() >= LEAST_SHARE_OF_A_RISE * rates.mean()
    return float(rates.mean()) if is_steady else None


def logged_climb(curves: Curves) -> str | None:
    """Return a clause on the first logged figure of memory that climbs steadily and far."""
    for name in filter(_LOGGED_MEMORY.search, curves.history):
        series = curves.get(name)
        if series is None or len(series.finite) < LEAST_SAMPLES or curves.meaning(name).is_eval:
            continue
        memory = series.finite
        floors = later_parts(memory.values).min(axis=1)
        has_grown = floors[-1] > (1 + LEAST_LOGGED_GROWTH) * floors[0]
        if has_grown and steady_growth(memory.values, memory.steps.astype(float)):
            return (
                f"{name} has climbed steadily, from {number(memory.values[0], 3)} at step "
                f"{memory.steps[0]} to {number(memory.last, 3)} at step {memory.steps[-1]}"
            )
    return None


def advice_in_training(run: Run, crash: Crash) -> str:
    """Return what to do when a training step has filled the GPU."""
    if climb := logged_climb(run.curves):
        return (
            f"{climb}, so a smaller batch would only delay the crash. Look for something that "
            "keeps tensors from each step, or for rows that are sorted by length."
        )
    return _other_processes(crash) + _ways_to_use_less(run.curves)


def advice_in_evaluation(run: Run, crash: Crash) -> str:
    """Return what to do when an evaluation has filled the GPU."""
    ways = "set `eval_accumulation_steps`, or shrink logits with `preprocess_logits_for_metrics`"
    if run.number("per_device_eval_batch_size") != 1:
        ways = f"lower {argument(run.curves, 'per_device_eval_batch_size')}, {ways}"
    return f"{_other_processes(crash)}The evaluation ran out of GPU memory: {ways}."


def _other_processes(crash: Crash) -> str:
    """Return a sentence and a blank on the others that torch saw on the card, or nothing."""
    errors = (*crash.other_errors, crash.cause)
    message = next((error for error in errors if _OWN_PROCESS in error), "")
    held = [
        float(amount) / (1 if unit == "G" else _MIB_PER_GIB)
        for amount, unit in _OTHER_PROCESS.findall(message)
    ]
    if max(held, default=0) < _LEAST_FOREIGN_GIB:
        return ""
    return f"Other processes held {sum(held):.1f} GiB of this GPU: end them, or use a free one. "


def _ways_to_use_less(curves: Curves) -> str:
    """Return the cheapest ways to need less memory that the arguments leave open."""
    batch, ways = curves.number("per_device_train_batch_size"), []
    if batch is None:
        ways.append("lower the batch size and raise the accumulation to match")
    elif batch > 1:
        smaller = int(batch // 2)
        accumulation = round(task.accumulation(curves) * batch / smaller)
        ways.append(
            f"lower the batch size to `per_device_train_batch_size={smaller}` with "
            f"`gradient_accumulation_steps={accumulation}`"
        )
    if curves.arguments.get("gradient_checkpointing") is not True:
        ways.append("turn on gradient checkpointing")
    if batch == 1:
        lengths = ("max_completion_length", "max_seq_length")
        limit = next((name for name in lengths if curves.number(name)), "max_length")
        ways.append(f"make the sequences shorter with {argument(curves, limit)}")
        is_sharded = curves.arguments.get("deepspeed") or curves.arguments.get("fsdp")
        ways.append("offload to the CPU" if is_sharded else "quantise or shard the model")
    sentence = ", or ".join(ways)
    return f"{sentence[0].upper()}{sentence[1:]}."
