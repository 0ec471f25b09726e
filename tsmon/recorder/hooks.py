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
from types import TracebackType
from typing import Any
from weakref import WeakKeyDictionary

from . import names
from .faults import guarded
from .session import Session

_MARK = "_tsmon_records"
_sessions: WeakKeyDictionary[object, Session] = WeakKeyDictionary()
"""By the Trainer's callback handler."""


def install(module: Any) -> None:
    """`module` is `transformers.trainer`."""
    trainer, handler = module.Trainer, module.CallbackHandler
    if not hasattr(handler, _MARK):
        setattr(handler, _MARK, True)
        handler.call_event = _recording_events(handler.call_event)
        trainer.train = _recording_training(trainer.train)


def _recording_training(train: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(train)
    def recorded_train(trainer: Any, *arguments: Any, **options: Any) -> Any:
        session = None
        with guarded():
            trial = options.get("trial", arguments[1] if len(arguments) > 1 else None)
            session = _begin(trainer, trial)
        if session is None:
            return train(trainer, *arguments, **options)
        try:
            with _seeing_losses(trainer, session):
                result = train(trainer, *arguments, **options)
        except BaseException as error:
            with guarded():
                session.end(error)
            raise
        with guarded():
            session.end(None)
            _LateFailures.tell(session)
        return result

    return recorded_train


def _begin(trainer: Any, trial: object) -> Session:
    _LateFailures.session = None
    has_control = os.environ.get(names.MODE_VARIABLE) == names.CONTROL
    session = Session(trainer, trainer._get_output_dir(trial), has_control=has_control)
    _sessions[trainer.callback_handler] = session
    return session


@contextlib.contextmanager
def _seeing_losses(trainer: Any, session: Session) -> Iterator[None]:
    """The Trainer logs the mean so far in place of a NaN. Subclasses override this method."""
    training_step = trainer.training_step
    was_replaced = "training_step" in vars(trainer)

    @functools.wraps(training_step)
    def seen_training_step(*arguments: Any, **options: Any) -> Any:
        loss = training_step(*arguments, **options)
        with guarded():
            session.see_loss(loss)
        return loss

    trainer.training_step = seen_training_step
    try:
        yield
    finally:
        if was_replaced:
            trainer.training_step = training_step
        else:
            vars(trainer).pop("training_step", None)


def _recording_events(call_event: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call_event)
    def recorded_call_event(
        handler: Any, event: str, args: Any, state: Any, control: Any, **options: Any
    ) -> Any:
        session = _sessions.get(handler)
        if session is None:
            return call_event(handler, event, args, state, control, **options)
        began = time.perf_counter()
        with guarded():  # First, since a callback may raise at what is logged.
            session.see(event, handler, args, state)
        control = call_event(handler, event, args, state, control, **options)
        if event == "on_step_end":
            with guarded("cannot take requests"):
                session.steer(state.global_step, control)
        with guarded():
            session.move(event, state.global_step, control, began)
        return control

    return recorded_call_event


class _LateFailures:
    """An exception that ends the script after training, as in its last `save_model()`."""

    session: Session | None = None
    _next_hook: Callable[..., object] | None = None

    @classmethod
    def tell(cls, session: Session) -> None:
        cls.session = session
        if cls._next_hook is None:
            cls._next_hook, sys.excepthook = sys.excepthook, cls._hook

    @classmethod
    def _hook(
        cls, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        if cls.session and isinstance(error, Exception):
            with guarded():
                cls.session.end(error)
        if cls._next_hook:
            cls._next_hook(kind, error, trace)
