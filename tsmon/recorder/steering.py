"""Carries out the requests to save and to stop, in such a way that they cost no checkpoint."""

from __future__ import annotations

from typing import Any

from .control import ABORT, Control
from .faults import guarded
from .journal import Journal
from .names import STOP
from .weights import has_nan_weights

_NOT_CHANGED = object()


class Steering:
    """Tells one rank's Trainer to save or stop, and records the answer to each request."""

    def __init__(self, trainer: Any, journal: Journal) -> None:
        self.action: str | None = None
        """The request whose checkpoint is due."""
        self.is_stopping = False
        self._arguments = trainer.args
        # The first rank decides for all. On XLA, reading a tensor would compile a new graph.
        self._checks_weights = trainer.args.process_index == 0 and trainer.args.device.type != "xla"
        self._journal = journal
        self._is_ruined = False
        """Whether the loss and the weights were both found to be NaN."""
        self._users_limit: object = _NOT_CHANGED
        self._control = Control(trainer.args.world_size, journal.requests, self._refuse)

    def end_step(self, step: int, model: Any, control: Any, *, had_nan_loss: bool) -> None:
        """Ask the Trainer for the save or stop that is due at this step.

        Raises SystemExit to stop a job whose weights are NaN. If `train()` returned, the script
        would go on to save and push them.
        """
        # An unused weight can be NaN in a sound model, so the loss has to agree.
        if had_nan_loss and not self._is_ruined and self._finds_nan_in(model):
            self._is_ruined = True
            self._journal.write("nan_weights", step=step)
        action = self._control.action_after(step, is_ruined=self._is_ruined)
        if action == ABORT:
            self.is_stopping = True
            self._journal.write("answer", action=STOP, step=step, saved=False)
            raise SystemExit(f"\ntsmon: stopped at step {step} with no save: the weights are NaN.")
        if action:
            self.action = action
            control.should_save = True
            control.should_training_stop |= action == STOP
            if self._finds_nan_in(model):  # The very last update may have ruined them.
                self._lift_limit()

    def after_save(self, step: int) -> None:
        """Answer the request that this save was for, if any."""
        if self.action:
            self._journal.write("answer", action=self.action, step=step)
            self.is_stopping |= self.action == STOP
            self.action = None
            if not self.is_stopping:
                self.restore_limit()

    def after_summary(self) -> None:
        """Protect the stop's checkpoint from the Trainer's last clean-up.

        With a limit of 1, the Trainer deletes all but its best checkpoint when training ends.
        """
        if self.is_stopping and self._arguments.save_total_limit == 1:
            self._lift_limit()

    def restore_limit(self) -> None:
        """Give `save_total_limit` the value that the user chose."""
        if self._users_limit is not _NOT_CHANGED:
            self._arguments.save_total_limit, self._users_limit = self._users_limit, _NOT_CHANGED

    def _lift_limit(self) -> None:
        """Turn rotation off until `restore_limit`."""
        if self._users_limit is _NOT_CHANGED:
            self._users_limit = self._arguments.save_total_limit
        self._arguments.save_total_limit = None

    def _finds_nan_in(self, model: Any) -> bool:
        """Return whether this rank checks the weights, and finds NaN in them."""
        with guarded("cannot check the weights for NaN"):
            return self._checks_weights and has_nan_weights(model)
        return False

    def _refuse(self, action: str, reason: str) -> None:
        self._journal.write("answer", action=action, refusal=reason)
