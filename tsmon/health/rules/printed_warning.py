from collections.abc import Iterator

from tsmon.health import task
from tsmon.health.rule import Detection, run_rule
from tsmon.model.printed_warning import PrintedWarning, WarningKind
from tsmon.model.report import Status
from tsmon.model.run import Run
from tsmon.text.numbers import counted

# A few rows that are too long or malformed do no harm.
WARNED_SHARE = 0.05
NOTED_SHARE = 0.01
LEAST_ROWS = 10
# A console does not show the batch. One larger than most makes the share too low, not too high.
UNKNOWN_ROWS_A_STEP = 64
# The loader fetches ahead, so the first steps seem to have more rows than they do.
LEAST_STEPS = 10
# DeepSpeed flushes the cache in the first steps of many runs that have room enough.
FLUSHED_SHARE = 0.25

PAGE = f"""
A library has printed a warning that names the cause of a fault.

Why it matters: The curves can look normal while much of the data is left out, or while the model
trains from random weights.

Fires on: A printed warning that attention layers of the model are newly initialised or missing.
After {LEAST_STEPS} steps, it also fires on warnings that rows are ignored in the loss, if they
concern {WARNED_SHARE:.0%} of the rows and at least {LEAST_ROWS}. If the batch size is unknown, a
step is assumed to have {UNKNOWN_ROWS_A_STEP} rows.

As a note: {NOTED_SHARE:.0%} of the rows ignored; DeepSpeed flushing the GPU's cache in
{FLUSHED_SHARE:.0%} of the steps; 4-bit layers that compute in fp32; padding on the left; a save
into a checkpoint's folder that is not empty.

Stays quiet on: A new head, pooler, adapter or cross-attention. Every other warning, such as those
on deprecated arguments, new special tokens, or inputs that need no gradient.

What to do: Read the whole warning in the log. For ignored rows, check that the response template or
the conversation template fits the tokenizer. For new layers, check that the model's class fits the
checkpoint.
"""

_NOTES = {
    WarningKind.CACHE_FLUSH: (
        "The GPU's memory is nearly used up, which slows the steps and may end the job. Lower the "
        "batch size or the sequence length."
    ),
    WarningKind.SLOW_4_BIT: "That is slow. Set `bnb_4bit_compute_dtype` to the type of the inputs.",
    WarningKind.LEFT_PADDING: 'That can overflow in half precision. Set `padding_side="right"`.',
    WarningKind.USED_FOLDER: (
        "The checkpoint may mix the files of two runs. Give each run an `output_dir` of its own."
    ),
}


@run_rule("printed-warning", "warning", PAGE)
def printed_warning(run: Run, status: Status) -> Iterator[Detection]:
    """Flag each kind of warning in the console that names a cause and matters."""
    # Of a pane and a log of the same job, the one with the newest data leads.
    printed = (warning for log in reversed(run.recordings) for warning in log.warnings)
    for warning in {warning.kind: warning for warning in printed}.values():
        if detection := _judge_warning(run, warning):
            yield detection._replace(last_step=run.step, subject=warning.kind.name)


def _judge_warning(run: Run, warning: PrintedWarning) -> Detection | None:
    """Return the detection for a kind of warning, if it came often enough to matter."""
    if warning.kind is WarningKind.NEW_LAYERS:
        message = (
            "The console says that layers of the model were not loaded, and are newly "
            f"initialised. One of them is {warning.quote}."
        )
        advice = (
            "They train from random weights. Check that the model's class fits the checkpoint, "
            "and that the names of its weights have no extra prefix."
        )
        return Detection.at(0, message, advice)
    if warning.kind is WarningKind.IGNORED_ROW:
        return _ignored_rows(run, warning)
    if warning.kind is WarningKind.CACHE_FLUSH and _times_a_step(run, warning) < FLUSHED_SHARE:
        return None
    return Detection.at(0, f'The console says "{warning.quote}".', _NOTES[warning.kind], "note")


def _ignored_rows(run: Run, warning: PrintedWarning) -> Detection | None:
    """Return a detection if a large share of the rows count for nothing in the loss."""
    rows, rows_a_step = warning.before_training + warning.in_training, float(UNKNOWN_ROWS_A_STEP)
    if batch := run.number("per_device_train_batch_size"):
        rows_a_step = batch * task.accumulation(run.curves) * (run.number("world_size") or 1)
    share = _times_a_step(run, warning) / rows_a_step
    if rows < LEAST_ROWS or share < NOTED_SHARE:
        return None
    message = f'The console says that the loss ignores {counted(rows, "row")}: "{warning.quote}".'
    advice = (
        "Tokenise one of those rows, and check that the template's tokens are in it. The template "
        "may not fit the tokenizer, or the length limit may cut off the answer."
    )
    return Detection.at(0, message, advice, None if share >= WARNED_SHARE else "note")


def _times_a_step(run: Run, warning: PrintedWarning) -> float:
    """Return how often a warning comes for each step, or 0 while it is too early to tell."""
    if run.step < LEAST_STEPS:
        return 0
    # Those from before training are about all of the data, and not about the steps so far.
    ahead = warning.before_training / run.max_steps if run.max_steps else 0
    return ahead + warning.in_training / run.step
