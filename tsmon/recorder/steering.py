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
        """Whether training has been found to have made the weights NaN."""
        self._began_with_nan: bool | None = None
        """Whether a weight was NaN after the first step, as an unused one may be."""
        self._users_limit: object = _NOT_CHANGED
        self._control = Control(trainer.args.world_size, journal.requests, self._refuse)

    def end_step(self, step: int, model: Any, control: Any, *, had_nan_loss: bool) -> None:
        """Ask the Trainer for the save or stop that is due at this step.

        Raises SystemExit to stop a job whose weights are NaN. If `train()` returned, the script
        would go on to save and push them.
        """
        if self._began_with_nan is None:
            self._began_with_nan = self._finds_nan_in(model)
        # An unused weight can be NaN in a sound model, so the NaN must be new or the loss agree.
        would_be_ruin = had_nan_loss or not self._began_with_nan
        is_worth_a_look = not self._is_ruined and (had_nan_loss or bool(self._journal.requests))
        if is_worth_a_look and would_be_ruin and self._finds_nan_in(model):
            self._note_ruin(step)
        action = self._control.action_after(step, is_ruined=self._is_ruined)
        if action == ABORT:
            self.is_stopping = True
            self._journal.write("answer", action=STOP, step=step, saved=False)
            raise SystemExit(f"\ntsmon: stopped at step {step} with no save: the weights are NaN.")
        if action:
            self.action = action
            control.should_save = True
            control.should_training_stop |= action == STOP
            # With several ranks the order is a step old, and the others cannot be called back.
            if self._finds_nan_in(model):
                self._lift_limit()
                if would_be_ruin:
                    self._note_ruin(step)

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

    def _note_ruin(self, step: int) -> None:
        """Record that the weights are NaN, once."""
        if not self._is_ruined:
            self._is_ruined = True
            self._journal.write("nan_weights", step=step)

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
