"""Tracks the step, the phase and the use of time, from the gaps between the Trainer's events."""

from __future__ import annotations

import time
from typing import Any

from .names import (
    COMPUTE,
    DATA,
    EVALUATING,
    LOADING,
    OPTIMIZER,
    OTHER,
    SAVING,
    TIME_USES,
    TRAINING,
)

# What the time before an event was spent on.
_USE_BEFORE = {
    "on_step_begin": DATA,
    "on_substep_end": COMPUTE,
    "on_pre_optimizer_step": COMPUTE,
    "on_optimizer_step": OPTIMIZER,
    "on_step_end": OPTIMIZER,
    "on_prediction_step": EVALUATING,
    "on_evaluate": EVALUATING,
    "on_save": SAVING,
}


class PhaseTracker:
    """What one rank is doing. The training thread updates it, and the pulse reads it."""

    def __init__(self) -> None:
        self.step = 0
        self.phase = LOADING
        self.moved_at = self._phase_at = time.time()
        self._events = 0
        """The events since the last step ended. In a hang, the rank with the fewest is behind."""
        self._seconds = dict.fromkeys(TIME_USES, 0.0)
        self._last_event_at = time.perf_counter()

    def move(self, event: str, step: int, control: Any, callbacks_began: float) -> None:
        """Account for the time up to an event, and enter the phase that follows it."""
        now, self.moved_at = time.perf_counter(), time.time()
        if self.phase != LOADING:
            usual_use = OTHER if self.phase == TRAINING else self.phase
            self._seconds[_USE_BEFORE.get(event, usual_use)] += (
                callbacks_began - self._last_event_at
            )
            self._seconds[OTHER] += now - callbacks_began
        self._last_event_at = now
        if event == "on_step_end":
            self._events = 0
        elif event in _USE_BEFORE:  # A script may log on one rank alone.
            self._events += 1
        phase = self._phase_after(event, control)
        if phase != self.phase:
            self.phase, self._phase_at = phase, self.moved_at
        self.step = step

    def fields(self) -> dict[str, Any]:
        """Return the fields of a `progress` record."""
        return {
            "step": self.step,
            "events": self._events,
            "moved_at": round(self.moved_at, 3),
            "phase": self.phase,
            "phase_at": round(self._phase_at, 3),
            "seconds": {use: round(seconds, 3) for use, seconds in self._seconds.items()},
        }

    def _phase_after(self, event: str, control: Any) -> str:
        if self.phase == LOADING and event not in ("on_step_begin", "on_prediction_step"):
            return LOADING
        if control.should_evaluate or event == "on_prediction_step":
            return EVALUATING
        return SAVING if control.should_save else TRAINING
