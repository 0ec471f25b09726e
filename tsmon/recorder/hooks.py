"""Wraps `Trainer.train` and the dispatch of its events.

A callback of our own would break the pickling of the job's callbacks, and could run before them.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import TracebackType
from typing import Any
from weakref import WeakKeyDictionary

from . import names
from .faults import guarded
from .rank_recorder import RankRecorder

_INSTALLED_FLAG = "_tsmon_records"
_recorders: WeakKeyDictionary[object, RankRecorder] = WeakKeyDictionary()
"""The recorder of each Trainer, by its callback handler."""


def install(module: Any) -> None:
    """Wrap the Trainer of `module`, which is `transformers.trainer`, unless that is done."""
    trainer, handler = module.Trainer, module.CallbackHandler
    if not hasattr(handler, _INSTALLED_FLAG):
        setattr(handler, _INSTALLED_FLAG, True)
        handler.call_event = _recording_events(handler.call_event)
        trainer.train = _recording_training(trainer.train)


def _recording_training(train: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(train)
    def recorded_train(trainer: Any, *arguments: Any, **options: Any) -> Any:
        recorder = None
        with guarded():
            trial = options.get("trial", arguments[1] if len(arguments) > 1 else None)
            recorder = _begin(trainer, trial)
        if recorder is None:
            return train(trainer, *arguments, **options)
        try:
            with _checking_losses(trainer, recorder), _insisting_on_saves(trainer, recorder):
                result = train(trainer, *arguments, **options)
        except BaseException as error:
            with guarded():
                recorder.end(error)
            raise
        with guarded():
            recorder.end(None)
            _LateFailures.report_to(recorder)
        return result

    return recorded_train


def _begin(trainer: Any, trial: object) -> RankRecorder:
    _LateFailures.recorder = None
    has_control = os.environ.get(names.MODE_VARIABLE) == names.CONTROL
    recorder = RankRecorder(trainer, trainer._get_output_dir(trial), has_control=has_control)
    _recorders[trainer.callback_handler] = recorder
    return recorder


def _checking_losses(trainer: Any, recorder: RankRecorder) -> AbstractContextManager[None]:
    """Show the recorder each loss, since the Trainer logs the mean so far in place of a NaN."""

    def check(loss: Any) -> Any:
        with guarded():
            recorder.check_loss(loss)
        return loss

    return _passing_results(trainer, "training_step", check)


def _insisting_on_saves(trainer: Any, recorder: RankRecorder) -> AbstractContextManager[None]:
    """Make a requested save happen under `save_strategy="best"`.

    After an evaluation, the Trainer then saves only if this method returns True.
    """
    if getattr(trainer.args, "save_strategy", None) != "best":
        return contextlib.nullcontext()
    return _passing_results(
        trainer, "_determine_best_metric", lambda is_best: is_best or recorder.owes_a_save
    )


@contextlib.contextmanager
def _passing_results(trainer: Any, name: str, through: Callable[[Any], Any]) -> Iterator[None]:
    """Pass each result of one of a Trainer's methods through a function.

    The method is replaced on the instance, since subclasses override it.
    """
    method = getattr(trainer, name, None)
    if method is None:
        yield
        return
    was_replaced = name in vars(trainer)

    @functools.wraps(method)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return through(method(*arguments, **options))

    setattr(trainer, name, wrapped)
    try:
        yield
    finally:
        if was_replaced:
            setattr(trainer, name, method)
        else:
            vars(trainer).pop(name, None)


def _recording_events(call_event: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call_event)
    def recorded_call_event(
        handler: Any, event: str, args: Any, state: Any, control: Any, **options: Any
    ) -> Any:
        recorder = _recorders.get(handler)
        if recorder is None:
            return call_event(handler, event, args, state, control, **options)
        began = time.perf_counter()
        with guarded():  # First, since a callback may raise at what is logged.
            recorder.before_callbacks(event, handler, args, state)
        control = call_event(handler, event, args, state, control, **options)
        if event == "on_step_end":
            with guarded("cannot take requests"):
                recorder.steer(state.global_step, handler.model, control)
        with guarded():
            recorder.after_callbacks(event, state.global_step, control, began)
        return control

    return recorded_call_event


class _LateFailures:
    """Records an exception that ends the script after training, as in its last `save_model()`."""

    recorder: RankRecorder | None = None
    _next_hook: Callable[..., object] | None = None

    @classmethod
    def report_to(cls, recorder: RankRecorder) -> None:
        cls.recorder = recorder
        if cls._next_hook is None:
            cls._next_hook, sys.excepthook = sys.excepthook, cls._hook

    @classmethod
    def _hook(
        cls, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        if cls.recorder and isinstance(error, Exception):
            with guarded():
                cls.recorder.end(error)
        if cls._next_hook:
            cls._next_hook(kind, error, trace)
