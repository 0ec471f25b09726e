"""The recording of one call of `train()` on one rank."""

from __future__ import annotations

import math
import os
import time
import traceback
from typing import Any

from . import names
from .control import Control
from .journal import Journal
from .progress import Progress
from .pulse import Pulse
from .setup_record import arguments_of, configuration_of

_LONGEST_TRACEBACK = 50_000


class Session:
    def __init__(self, trainer: Any, folder: str, *, has_control: bool) -> None:
        arguments, host, pid = trainer.args, os.uname().nodename, os.getpid()
        rank, ranks = arguments.process_index, arguments.world_size
        self.has_ended = False
        self._is_first_rank = rank == 0
        # Reading a loss waits for the GPU. The Trainer's filter does so anyway, and control needs
        # it, or a rank could run ahead of the gradient exchange.
        self._reads_losses = has_control or arguments.logging_nan_inf_filter
        self._reads_losses &= arguments.device.type != "xla"
        self._progress = Progress()
        self._last_nan_step: int | None = None
        self._is_stopping = False
        self._action: str | None = None
        """The request that is being carried out."""

        name = names.FILE_PATTERN.replace("*", f"{time.time_ns() // 10**6}-{pid}-rank{rank}")
        path = os.path.join(os.path.abspath(folder), names.FOLDER, name)
        takes_requests = has_control and self._is_first_rank
        self._journal = Journal(path, (names.SAVE, names.STOP) if takes_requests else ())
        self._pulse = Pulse(self._journal, self._progress, is_first_rank=self._is_first_rank)
        self._journal.write(
            "start",
            version=names.VERSION,
            host=host,
            pid=pid,
            rank=rank,
            ranks=ranks,
            control=has_control,
        )
        self._pulse.start()
        # Last, since this tells the other ranks that they can count on this one.
        self._control = (
            Control(ranks, self._journal.requests, self._refuse) if has_control else None
        )

    def steer(self, step: int, control: Any) -> None:
        """At the end of each step. It must work even if recording fails, or ranks would differ."""
        action = self._control.action_after(step) if self._control else None
        if action:
            self._action = action
            control.should_save = True
            control.should_training_stop |= action == names.STOP

    def see(self, event: str, handler: Any, arguments: Any, state: Any) -> None:
        if event == "on_log" and self._is_first_rank and state.log_history:
            self._journal.write("entry", entry=state.log_history[-1])
            if self.has_ended:  # A last `evaluate()`, after which the script may exit at once.
                self._journal.close()
        elif event == "on_train_begin":
            self._journal.write(
                "setup",
                step=state.global_step,
                max_steps=state.max_steps,
                arguments=arguments_of(arguments),
                model=configuration_of(handler.model),
            )
        elif event == "on_save" and self._action:
            self._journal.write("answer", action=self._action, step=state.global_step)
            self._is_stopping |= self._action == names.STOP
            self._action = None

    def move(self, event: str, step: int, control: Any, callbacks_began: float) -> None:
        was_loading = self._progress.phase == names.LOADING
        self._progress.move(event, step, control, callbacks_began)
        if was_loading and self._progress.phase != names.LOADING:  # A pace needs its first point.
            self._journal.write("progress", **self._progress.fields())

    def see_loss(self, loss: Any) -> None:
        step = self._progress.step + 1
        if self._reads_losses and not math.isfinite(loss.item()) and step != self._last_nan_step:
            self._last_nan_step = step
            self._journal.write("nan", step=step)

    def end(self, error: BaseException | None) -> None:
        """When `train()` is left, and again if the script then fails."""
        self._pulse.stop()
        if not self.has_ended:
            self._journal.write("progress", **self._progress.fields())
        self.has_ended = True
        if error is None:
            how = "stopped" if self._is_stopping else "finished"
            self._journal.write("end", how=how)
        elif isinstance(error, SystemExit):
            self._journal.write("end", how="exited")
        else:
            lines = traceback.format_exception(type(error), error, error.__traceback__)
            self._journal.write("end", how="raised", traceback="".join(lines)[-_LONGEST_TRACEBACK:])
        self._journal.close()

    def _refuse(self, action: str, reason: str) -> None:
        self._journal.write("answer", action=action, refusal=reason)
