"""Makes all ranks save or stop at the same step.

A save begins with a collective, so a rank that saves alone hangs the job. A collective of our own
would hang it too, if one rank lacked the recorder. So the first rank posts its order in torch's
key-value store one step ahead. No rank can end that step before the gradient exchange with the
first, and so all see the order in time.
"""

from __future__ import annotations

import itertools
import os
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

from .names import SAVE, STOP

ABORT = "abort"
"""The order that a request to stop becomes if the weights are NaN: stop with no save."""
_ACTIONS = (SAVE, STOP, ABORT)
_trainings = itertools.count()


class Control:
    """Turns the requests that the first rank gets into orders that every rank sees."""

    def __init__(
        self, ranks: int, requests: deque[str], refuse: Callable[[str, str], None]
    ) -> None:
        """Join the other ranks. `refuse` is called with a request and why it is not obeyed."""
        self._ranks = ranks
        self._requests = requests
        self._refuse = refuse
        self._store = _default_store() if ranks > 1 else None
        # The store outlives a call of `train()`, and a restart by torchrun.
        prefix = f"tsmon/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}/{next(_trainings)}"
        self._ready_key, self._order_key = f"{prefix}/ready", f"{prefix}/order"
        if self._store:
            self._store.add(self._ready_key, 1)

    def action_after(self, step: int, *, is_ruined: bool = False) -> str | None:
        """Return the order that is due at the end of this step.

        Every rank must ask at every step.
        """
        if self._ranks == 1:
            return self._next_action(is_ruined=is_ruined)
        # One number holds the latest order, so the store does not grow with the steps.
        order = self._store.add(self._order_key, 0) if self._store else 0
        due_step, action = divmod(order, len(_ACTIONS))
        if due_step == step:  # No new order now, or a slower rank would miss this one.
            return str(_ACTIONS[action])
        if next_action := self._next_action(is_ruined=is_ruined):
            self._post(next_action, step + 1, order)
        return None

    def _next_action(self, *, is_ruined: bool) -> str | None:
        """Return what to do about the oldest request, if there is one.

        NaN weights are never saved.
        """
        request = self._requests.popleft() if self._requests else None
        if not is_ruined or request is None:
            return request
        if request == STOP:
            return ABORT
        self._refuse(request, "its weights are NaN")
        return None

    def _post(self, action: str, step: int, last_order: int) -> None:
        """Put an order for a step in the store, or refuse it if a rank would not see it."""
        ready = self._store.add(self._ready_key, 0) if self._store else 0
        if self._store is None or ready != self._ranks:
            request = STOP if action == ABORT else action
            self._refuse(request, f"only {ready} of its {self._ranks} ranks run under --control")
            return
        order = step * len(_ACTIONS) + _ACTIONS.index(action)
        self._store.add(self._order_key, order - last_order)


def _default_store() -> Any:
    """torch's key-value store, or None where the ranks are not torch's, as under XLA."""
    distributed = sys.modules["torch"].distributed
    if not distributed.is_available() or not distributed.is_initialized():
        return None
    return distributed.distributed_c10d._get_default_store()
