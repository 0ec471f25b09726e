"""Records one call of `train()` on one rank."""

from __future__ import annotations

import math
import traceback
from typing import TYPE_CHECKING, Any

from . import names
from .faults import guarded
from .phases import PhaseTracker
from .pulse import Pulse
from .rank_files import RankFiles
from .secrets import mask_secrets
from .setup_record import arguments_of, configuration_of
from .steering import Steering

if TYPE_CHECKING:
    from .inside.inspector import Inspector

_LONGEST_TRACEBACK = 50_000


class RankRecorder:
    """Is told the Trainer's events by the hooks, and writes them to this rank's journal."""

    def __init__(self, trainer: Any, folder: str, mode: str | None, *, is_trial: bool) -> None:
        """Start recording. `mode` is that of `tsmon run`, or None in an enabled environment."""
        arguments, has_control = trainer.args, mode == names.CONTROL
        rank = arguments.process_index
        self.has_ended = False
        self.inspector: Inspector | None = None
        """It is there only until it has seen the first steps."""
        self._is_first_rank = rank == 0
        # Reading a loss waits for the GPU. The Trainer's filter does so anyway.
        is_readable = arguments.device.type != "xla"
        self._reads_losses = is_readable and arguments.logging_nan_inf_filter
        self._keeps_loss = is_readable and has_control
        self._has_other_ranks = arguments.world_size > 1
        self._unread_loss: Any = None
        self._phases = PhaseTracker()
        self._last_nan_step: int | None = None

        self._files = RankFiles(folder, rank, mode, is_trial=is_trial)
        self._journal = self._files.journal
        self._pulse = Pulse(self._files, self._phases, is_first_rank=self._is_first_rank)
        self._files.start(
            ranks=arguments.world_size,
            control=has_control,
            checks_weights=self._keeps_loss,
        )
        self._pulse.start()
        # Last, since this tells the other ranks that they can count on this one.
        self._steering = Steering(trainer, self._journal) if has_control else None

    @property
    def owes_a_save(self) -> bool:
        """Whether a request was taken at this step, and its checkpoint is not written yet."""
        return self._steering is not None and self._steering.action is not None

    def look_inside(self, trainer: Any) -> None:
        """Have the first rank count what the first steps train on."""
        if self._is_first_rank:
            from .inside.inspector import Inspector

            self.inspector = Inspector(trainer)

    def steer(self, step: int, model: Any, control: Any) -> None:
        """Obey a request at the end of a step.

        This must work even if recording fails, or the ranks would act differently.
        """
        if self._steering:
            loss, self._unread_loss = self._unread_loss, None
            # With no wait in a step, a rank could run ahead of the gradient exchange.
            if loss is not None and (self._has_other_ranks or self._journal.requests):
                with guarded():
                    self._read_loss(loss, step)
            self._phases.step = step  # A stop with no save leaves before the phases are moved on.
            had_nan_loss = self._last_nan_step == step
            self._steering.end_step(step, model, control, had_nan_loss=had_nan_loss)

    def before_callbacks(self, event: str, handler: Any, arguments: Any, state: Any) -> None:
        """Record what an event brings: counts, an entry, the set-up, or a requested checkpoint."""
        if self.inspector:
            self.inspector.take_event(event)
            if self.inspector.is_done:
                self._end_inspection()
        if event == "on_log" and self._steering and _ends_in_the_summary(state):
            self._steering.after_summary()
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
        elif event == "on_save" and self._steering:
            self._steering.after_save(state.global_step)

    def after_callbacks(self, event: str, step: int, control: Any, callbacks_began: float) -> None:
        """Move the step and the phase on, once the job's callbacks have said what comes next."""
        was_loading = self._phases.phase == names.LOADING
        self._phases.move(event, step, control, callbacks_began)
        if was_loading and self._phases.phase != names.LOADING:  # A pace needs its first point.
            self._journal.write("progress", **self._phases.fields())

    def check_loss(self, loss: Any) -> None:
        """Read a batch's loss if that costs no wait, or else keep it for the end of the step."""
        if self._reads_losses:
            self._read_loss(loss, self._phases.step + 1)
        elif self._keeps_loss:
            self._unread_loss = loss

    def _read_loss(self, loss: Any, step: int) -> None:
        """Record a loss that is not finite, once for each step."""
        if not math.isfinite(loss.item()) and step != self._last_nan_step:
            self._last_nan_step = step
            self._journal.write("nan", step=step)

    def end(self, error: BaseException | None) -> None:
        """Record how training has ended: when `train()` is left, and again if the script fails."""
        if self._steering:
            self._steering.restore_limit()
        self._pulse.stop()
        self._end_inspection()
        if not self.has_ended:
            self._journal.write("progress", **self._phases.fields())
        self.has_ended = True
        if error is None or isinstance(error, SystemExit):
            how = "exited" if error else "finished"
            is_stopping = self._steering is not None and self._steering.is_stopping
            self._journal.write("end", how="stopped" if is_stopping else how)
        else:
            lines = traceback.format_exception(type(error), error, error.__traceback__)
            # Masked before it is cut, since the cut could part a secret from its name.
            text = mask_secrets("".join(lines))[-_LONGEST_TRACEBACK:]
            self._journal.write("end", how="raised", traceback=text)
        self._files.close()

    def _end_inspection(self) -> None:
        """Drop the inspector, and record its counts if it saw any step."""
        inspector, self.inspector = self.inspector, None
        if inspector and inspector.steps:
            self._journal.write("inside", **inspector.record())


def _ends_in_the_summary(state: Any) -> bool:
    return bool(state.log_history) and "train_runtime" in state.log_history[-1]
