"""Wraps `Trainer.train` and the dispatch of its events.

A callback of our own would break the pickling of the job's callbacks, and could run before them.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import TracebackType
from typing import Any
from weakref import WeakKeyDictionary, ref

from . import names
from .faults import guarded
from .journal import CANNOT_WRITE
from .rank_recorder import RankRecorder
from .wrapping import wrap

_IN_CHARGE = "_tsmon_records"
"""The attribute of the callback handler's class that names the package which records."""
_CAN_LOOK_INSIDE = __package__ != names.ENABLED_PACKAGE
"""The copy that `tsmon enable` makes lacks the folder `inside`, so that it can look at no data."""
_recorders: WeakKeyDictionary[object, RankRecorder] = WeakKeyDictionary()
"""The recorder of each Trainer, by its callback handler."""


def install(module: Any, is_disabled: Callable[[], bool]) -> None:
    """Wrap the Trainer of `module`, which is `transformers.trainer`, unless that is done.

    `tsmon run` and `tsmon.record()` take over from the environment's copy, which may be older.
    """
    trainer, handler = module.Trainer, module.CallbackHandler
    in_charge = getattr(handler, _IN_CHARGE, None)
    if in_charge not in (None, names.ENABLED_PACKAGE) or in_charge == __package__:
        return
    setattr(handler, _IN_CHARGE, __package__)
    pipe = os.environ.get(names.PREFLIGHT_VARIABLE)
    if pipe and _CAN_LOOK_INSIDE:
        from .inside.preflight import Preflight

        Preflight(module, pipe)
    else:
        handler.call_event = _recording_events(handler.call_event)
        trainer.train = _recording_training(trainer.train, is_disabled)


def _recording_training(
    train: Callable[..., Any], is_disabled: Callable[[], bool]
) -> Callable[..., Any]:
    """Return `Trainer.train` wrapped so that each call is recorded, unless disabled."""

    @functools.wraps(train)
    def recorded_train(trainer: Any, *arguments: Any, **options: Any) -> Any:
        """Train, and record how that ends. A fault in the recorder does not stop it."""
        recorder = None
        with guarded(CANNOT_WRITE):
            trial = options.get("trial", arguments[1] if len(arguments) > 1 else None)
            _LateFailures.recorder = None
            _recorders.pop(trainer.callback_handler, None)
            if not is_disabled() and getattr(trainer.callback_handler, _IN_CHARGE) == __package__:
                recorder = _begin(trainer, trial)
        if recorder is None:
            return train(trainer, *arguments, **options)
        hearing = _hearing_events(trainer.callback_handler, recorder)
        try:
            with hearing, _showing_steps(trainer, recorder), _insisting_on_saves(trainer, recorder):
                result = train(trainer, *arguments, **options)
        except BaseException as error:
            with guarded():
                recorder.end(error)
            raise
        with guarded():
            recorder.end(None)
            _LateFailures.report_to(recorder, trainer)
        return result

    return recorded_train


def _begin(trainer: Any, trial: object) -> RankRecorder:
    """Return a new recorder for a training. Under `tsmon run` it also inspects the data."""
    folder, mode = trainer._get_output_dir(trial), os.environ.get(names.MODE_VARIABLE)
    recorder = RankRecorder(trainer, folder, mode, is_trial=trial is not None)
    _recorders[trainer.callback_handler] = recorder
    if mode and _CAN_LOOK_INSIDE:
        recorder.look_inside(trainer)
    return recorder


def _showing_steps(trainer: Any, recorder: RankRecorder) -> AbstractContextManager[None]:
    """Show the recorder each batch and its loss. The Trainer logs the mean so far for a NaN."""

    def show(training_step: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Run a training step, and show its batch and its loss to the recorder."""
        if recorder.inspector:
            recorder.inspector.take_batch(arguments, options)
        loss = training_step(*arguments, **options)
        with guarded():
            recorder.check_loss(loss)
        return loss

    return _wrapping(trainer, "training_step", show)


def _insisting_on_saves(trainer: Any, recorder: RankRecorder) -> AbstractContextManager[None]:
    """Make a requested save happen under `save_strategy="best"`.

    After an evaluation, the Trainer then saves only if this method returns True.
    """
    if getattr(trainer.args, "save_strategy", None) != "best":
        return contextlib.nullcontext()

    def insist(is_best: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return is_best(*arguments, **options) or recorder.owes_a_save

    return _wrapping(trainer, "_determine_best_metric", insist)


@contextlib.contextmanager
def _wrapping(trainer: Any, name: str, around: Callable[..., Any]) -> Iterator[None]:
    """Wrap one of a Trainer's methods for the length of a block.

    The method is replaced on the instance, since subclasses override it.
    """
    method = getattr(trainer, name, None)
    if method is None:
        yield
        return
    was_replaced = name in vars(trainer)
    wrap(trainer, name, around)
    try:
        yield
    finally:
        if was_replaced:
            setattr(trainer, name, method)
        else:
            vars(trainer).pop(name, None)


def _recording_events(call_event: Callable[..., Any]) -> Callable[..., Any]:
    """Return `call_event` wrapped so that a recorded Trainer's events are recorded."""

    @functools.wraps(call_event)
    def recorded_call_event(
        handler: Any, event: str, args: Any, state: Any, control: Any, **options: Any
    ) -> Any:
        recorder = _recorders.get(handler)
        if recorder is None:
            return call_event(handler, event, args, state, control, **options)
        dispatch = functools.partial(call_event, handler)
        return _record_event(recorder, handler, dispatch, event, args, state, control, **options)

    return recorded_call_event


@contextlib.contextmanager
def _hearing_events(handler: Any, recorder: RankRecorder) -> Iterator[None]:
    """Record the events of a handler whose class has a dispatch of its own, for a block."""
    dispatching = next(kind for kind in type(handler).__mro__ if "call_event" in vars(kind))
    if _IN_CHARGE in vars(dispatching):
        yield
        return
    del _recorders[handler]  # It may call the inherited dispatch too.
    try:
        with _wrapping(handler, "call_event", functools.partial(_record_event, recorder, handler)):
            yield
    finally:
        _recorders[handler] = recorder


def _record_event(
    recorder: RankRecorder, handler: Any, dispatch: Callable[..., Any], /, *event: Any, **more: Any
) -> Any:
    """Pass an event to the job's callbacks with `dispatch`, and to the recorder around them."""
    name, arguments, state, *_ = event
    began = time.perf_counter()
    with guarded():  # First, since a callback may raise at what is logged.
        recorder.before_callbacks(name, handler, arguments, state)
    control = dispatch(*event, **more)
    if name == "on_step_end":
        with guarded("cannot take requests"):
            recorder.steer(state.global_step, handler.model, control)
    with guarded():
        recorder.after_callbacks(name, state.global_step, control, began)
    return control


class _LateFailures:
    """Records an exception that ends the script after training, as in its last `save_model()`."""

    recorder: RankRecorder | None = None
    _trainer: ref[object]
    _next_hook: Callable[..., object] | None = None

    @classmethod
    def report_to(cls, recorder: RankRecorder, trainer: object) -> None:
        """Have a later uncaught exception recorded by this recorder."""
        cls.recorder, cls._trainer = recorder, ref(trainer)
        if cls._next_hook is None:
            cls._next_hook, sys.excepthook = sys.excepthook, cls._hook

    @classmethod
    def _hook(
        cls, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        """Record an uncaught exception that concerns the run, and call the earlier hook."""
        if cls.recorder and isinstance(error, Exception):
            with guarded():
                if cls._concerns_the_run(trace):
                    cls.recorder.end(error)
        if cls._next_hook:
            cls._next_hook(kind, error, trace)

    @classmethod
    def _concerns_the_run(cls, trace: TracebackType | None) -> bool:
        """Return whether an exception is the last training's.

        An enabled environment also records loops of models and interactive sessions, so there it
        must have come through a method of that Trainer.
        """
        if names.MODE_VARIABLE in os.environ:
            return True
        trainer = cls._trainer()
        owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(trace))
        return trainer is not None and any(owner is trainer for owner in owners)
