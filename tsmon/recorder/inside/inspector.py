"""Makes all the counts during the first steps of one training."""

from __future__ import annotations

import math
from typing import Any

from . import row_counts, tables
from .batches import ENOUGH_ROWS, BatchSample
from .idle import LEAST_STEPS, IdleTensors
from .notes import (
    ALL_RULES,
    BAD_LABELS,
    EVAL_IN_TRAIN,
    IDLE_WEIGHTS,
    ROUNDED_UPDATES,
    ROW_RULES,
    WEIGHT_RULES,
    CannotCheck,
    InspectionNotes,
)
from .task import CAUSAL, CLASSIFIER, SEQ2SEQ, TrainingTask, task_of
from .updates import RoundedUpdates

MOST_STEPS = 12
# A model with a head for each task may see one task a batch.
_LEAST_BATCHES = 12


class Inspector:
    """Is shown the batches and events of a call of `train()`, until `is_done`.

    A check that fails is skipped, so no method raises.
    """

    def __init__(self, trainer: Any) -> None:
        self.steps = 0
        self._trainer = trainer
        self._steps_needed = MOST_STEPS
        self._reads_batches = False

    def _begin(self) -> None:
        """Start afresh once the model is ready, and again if `auto_find_batch_size` does."""
        trainer, self.steps, self.task = self._trainer, 0, TrainingTask()
        self._notes = notes = InspectionNotes()
        with notes.checking(*ALL_RULES):
            self._steps_needed = steps_needed(trainer.args)
            if trainer.args.device.type == "xla":
                raise CannotCheck("reading a tensor on XLA would compile a new graph")
            self.task = task_of(trainer)
        self.batches = BatchSample(self.task)
        self._reads_batches = not notes.skipped
        self._idle, self._updates = IdleTensors(trainer), RoundedUpdates(trainer)
        with notes.checking(*WEIGHT_RULES):
            _count_weights(trainer, notes)

    @property
    def is_done(self) -> bool:
        """Whether it has seen enough. That is at the same step on every rank."""
        return self.steps >= self._steps_needed

    def take_batch(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        """Look at the batch among the arguments of `training_step`, before the model does."""
        if self._reads_batches:
            with self._notes.checking(*ROW_RULES):
                self.batches.add(options["inputs"] if "inputs" in options else arguments[1])

    def take_event(self, event: str) -> None:
        """Look at the weights on either side of the optimizer's step, and count the steps."""
        if event == "on_train_begin":
            self._begin()
        elif event == "on_pre_optimizer_step":
            self._notes.go_on(IDLE_WEIGHTS, self._idle.before_update)
            self._notes.go_on(ROUNDED_UPDATES, self._updates.before_update)
        elif event == "on_optimizer_step":
            self._notes.go_on(ROUNDED_UPDATES, self._updates.after_update)
        elif event == "on_step_end":
            self.steps += 1

    def record(self) -> dict[str, Any]:
        """Return the fields of the `inside` record, from the steps so far."""
        notes = self._notes
        with notes.checking(*ROW_RULES):
            self._count_rows()
        with notes.checking(BAD_LABELS):
            self._count_stored_labels()
        with notes.checking(EVAL_IN_TRAIN):
            self._count_overlap()
        notes.go_on(IDLE_WEIGHTS, lambda: self._idle.count(notes))
        notes.go_on(ROUNDED_UPDATES, lambda: self._updates.count(notes))
        return {"step": self._trainer.state.global_step, **notes.counts, "skipped": notes.skipped}

    def _count_rows(self) -> None:
        """Count the tokens and the faults in the sampled rows, or raise CannotCheck."""
        rows, notes = self.batches.rows, self._notes
        if rows:
            row_counts.count_tokens(rows, notes)
        if self.batches.has_media and self.task.kind != SEQ2SEQ:
            raise CannotCheck("the batches hold images or sound")
        row_counts.count_faults(rows, self.task, notes)

    def _count_stored_labels(self) -> None:
        """Hold the labels of the batches against those of the training set."""
        classes, notes = self.batches.classes, self._notes
        if self.task.kind == CLASSIFIER and classes:
            del notes.skipped[BAD_LABELS]  # That was for its rows, which are no generated text.
            if len(classes) == 1:
                tables.count_the_only_class(self._training_set(), min(classes), notes)
        elif self.task.kind == CAUSAL and notes.counts.get("rows_with_masked_prompt") == 0:
            tables.count_masked_prompts(self._training_set(), self.task, notes)

    def _count_overlap(self) -> None:
        """Count the eval rows that are in the training set too, or raise CannotCheck."""
        eval_dataset = self._trainer.eval_dataset
        if eval_dataset is None:
            raise CannotCheck("there is no eval set")
        if self.batches.has_media:  # Rows with the same text may still differ.
            raise CannotCheck("the batches hold images or sound")
        tables.count_eval_rows_in_train(self._training_set(), eval_dataset, self.task, self._notes)

    def _training_set(self) -> tables.StoredRows:
        return tables.StoredRows(self._trainer.train_dataset, "training set")


def steps_needed(arguments: Any) -> int:
    """Return how many steps a job with these training arguments is looked at."""
    batches = max(_LEAST_BATCHES, ENOUGH_ROWS / arguments.per_device_train_batch_size)
    steps = math.ceil(batches / arguments.gradient_accumulation_steps)
    return int(min(max(LEAST_STEPS, steps), MOST_STEPS))


def _count_weights(trainer: Any, notes: InspectionNotes) -> None:
    """Note the number of weights. Raises CannotCheck if this rank lacks their plain values."""
    tensors = list(trainer.model.parameters())
    is_sharded = trainer.is_deepspeed_enabled or trainer.is_fsdp_enabled
    if is_sharded or any(hasattr(tensor, "to_local") for tensor in tensors):
        raise CannotCheck("the weights are sharded")
    if getattr(trainer.model, "is_quantized", False):
        raise CannotCheck("the weights are quantised")
    notes.counts.update(
        weights=sum(tensor.numel() for tensor in tensors),
        trainable_weights=sum(tensor.numel() for tensor in tensors if tensor.requires_grad),
    )
