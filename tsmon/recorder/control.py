"""How all ranks come to save or stop at the same step.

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

_ACTIONS = (SAVE, STOP)
_trainings = itertools.count()


class Control:
    def __init__(
        self, ranks: int, requests: deque[str], refuse: Callable[[str, str], None]
    ) -> None:
        """Only the first rank gets `requests`. `refuse` is told an action, and why not."""
        self._ranks = ranks
        self._requests = requests
        self._refuse = refuse
        self._store = _default_store() if ranks > 1 else None
        # The store outlives a call of `train()`, and a restart by torchrun.
        prefix = f"tsmon/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}/{next(_trainings)}"
        self._ready_key, self._order_key = f"{prefix}/ready", f"{prefix}/order"
        if self._store:
            self._store.add(self._ready_key, 1)

    def action_after(self, step: int) -> str | None:
        """Every rank asks at the end of every step."""
        if self._ranks == 1:
            return self._requests.popleft() if self._requests else None
        # One number holds the latest order, so the store does not grow with the steps.
        order = self._store.add(self._order_key, 0) if self._store else 0
        due_step, action = divmod(order, len(_ACTIONS))
        if due_step == step:  # No new order now, or a slower rank would miss this one.
            return str(_ACTIONS[action])
        if self._requests:
            self._post(self._requests.popleft(), step + 1, order)
        return None

    def _post(self, action: str, step: int, last_order: int) -> None:
        ready = self._store.add(self._ready_key, 0) if self._store else 0
        if self._store is None or ready != self._ranks:
            self._refuse(action, f"only {ready} of its {self._ranks} ranks run under --control")
            return
        order = step * len(_ACTIONS) + _ACTIONS.index(action)
        self._store.add(self._order_key, order - last_order)


def _default_store() -> Any:
    """None where the ranks are not torch's, as under XLA."""
    distributed = sys.modules["torch"].distributed
    if not distributed.is_available() or not distributed.is_initialized():
        return None
    return distributed.distributed_c10d._get_default_store()
