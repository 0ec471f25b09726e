"""The job's side of `tsmon run --preflight`: a Trainer that saves nothing and never returns.

The first process of the node sends one line of JSON through a named pipe. All processes then wait
for tsmon to end them. An exit would let the rest of a shell script run, and an exception the
script's `finally`, and either could save or push a model of a few steps.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

from ..wrapping import wrap
from .inspector import Inspector
from .shown_row import pieces_of

_WRITING_METHODS = (
    *("save_model", "save_state", "save_metrics", "_save_checkpoint"),
    *("create_model_card", "init_hf_repo", "push_to_hub"),
)
_TRACKERS = "transformers.integrations"
# Only a process that tsmon cannot reach waits as long as this.
_WAIT_SECONDS = 60


class Preflight:
    """Alters `transformers.trainer` for the rest of this process."""

    def __init__(self, module: Any, pipe: str) -> None:
        """Patch the Trainer so that it saves nothing, and ends after a few steps."""
        self._pipe = pipe
        self._inspector: Inspector | None = None
        self._new_folders: list[str] = []
        trainer, handler = module.Trainer, module.CallbackHandler
        for name in _WRITING_METHODS:
            setattr(trainer, name, lambda *arguments, **options: None)
        wrap(trainer, "__init__", self._make_trainer)
        wrap(trainer, "train", self._train)
        wrap(handler, "add_callback", _add_unless_tracker)
        wrap(handler, "call_event", self._call_event)

    def _make_trainer(self, make: Callable[..., None], *given: Any, **options: Any) -> None:
        """Remember the output folders that the Trainer is about to make."""
        arguments = options.get("args", given[2] if len(given) > 2 else None)
        folder = os.path.abspath(getattr(arguments, "output_dir", None) or ".")
        while not os.path.lexists(folder):
            self._new_folders.append(folder)
            folder = os.path.dirname(folder)
        make(*given, **options)

    def _train(self, train: Callable[..., Any], trainer: Any, *given: Any, **options: Any) -> Any:
        """Call `train` with an inspector, and with nothing set to delete or evaluate."""
        self._inspector = Inspector(trainer)
        # With no step left, the Trainer would go straight to deleting checkpoints.
        trainer.args.save_total_limit, trainer.args.load_best_model_at_end = None, False
        trainer.args.eval_on_start = False
        wrap(trainer, "training_step", self._training_step)
        return train(trainer, *given, **options)

    def _training_step(self, step: Callable[..., Any], *given: Any, **options: Any) -> Any:
        if self._inspector:
            self._inspector.take_batch(given, options)
        return step(*given, **options)

    def _call_event(
        self,
        call: Callable[..., Any],
        handler: Any,
        event: str,
        arguments: Any,
        state: Any,
        control: Any,
        **options: Any,
    ) -> Any:
        """Pass an event on with saves and evaluations off, or exit if enough was seen."""
        if event == "on_train_begin" and self._inspector is None:
            self._end(arguments, {"refusal": "this trainer has a training loop of its own"})
        if self._inspector:
            self._inspector.take_event(event)
            if self._inspector.is_done or event == "on_train_end":
                self._end(arguments, _result_of(self._inspector))
        if event != "on_epoch_end":  # That is where a job's own callbacks save.
            control = call(handler, event, arguments, state, control, **options)
        control.should_save = control.should_evaluate = False
        return control

    def _end(self, arguments: Any, result: dict[str, Any]) -> NoReturn:
        """Remove the new empty folders, send the result, and exit the process."""
        for folder in self._new_folders:
            with contextlib.suppress(OSError):  # The script itself has put something there.
                os.rmdir(folder)
        try:
            if arguments.local_process_index == 0:
                _send(self._pipe, result)
            time.sleep(_WAIT_SECONDS)
        except OSError:
            print("\ntsmon: the preflight must run on the job's own host", file=sys.stderr)
        finally:
            os._exit(1)


def _result_of(inspector: Inspector) -> dict[str, Any]:
    """Return what a preflight sends back: its counts and one decoded row, or a refusal."""
    if not inspector.steps:
        return {"refusal": "the Trainer made no step"}
    result = {"steps": inspector.steps, "inside": inspector.record(), "row": []}
    with contextlib.suppress(Exception):  # There is no row, or no tokenizer that can decode it.
        result["row"] = pieces_of(inspector.batches.rows[0], inspector.task.tokenizer)
    return result


def _send(pipe: str, result: dict[str, Any]) -> None:
    descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)  # It fails if tsmon is gone.
    os.set_blocking(descriptor, True)
    with open(descriptor, "w", encoding="ascii") as file:
        print(json.dumps(result), file=file)


def _add_unless_tracker(add: Callable[..., None], handler: Any, callback: Any) -> None:
    """Leave out TensorBoard, W&B and their like, each of which would start a run."""
    kind = callback if isinstance(callback, type) else type(callback)
    if not any(base.__module__.startswith(_TRACKERS) for base in kind.__mro__):
        add(handler, callback)
