"""Runs the app on a real terminal, and sees to it that the process ends when the terminal does."""

import asyncio
import gc
import os
import select
import selectors
import signal
import sys
import threading
import time

from tsmon.ui.app import WatchApp
from tsmon.ui.textual_fixes.escape_key import QuickEscapeDriver

# How long alerts that are on their way may hold up the exit.
_DELIVERY_SECONDS = 5.0
# A shell reports a process that a signal ended as this plus the signal's number.
_SIGNAL_STATUS = 128
_COLLECTIONS_TO_A_FULL_ONE = 200  # Python's own choice is 10.


class _SparingSelector(selectors.DefaultSelector):
    """Polls only when the event loop has nothing else to do. Keys do not come through it.

    A page takes some forty turns of the loop to open. A poll at each would hand the interpreter
    lock to a thread that is reading runs, which keeps it for up to 5 ms.
    """

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        return [] if timeout == 0 else super().select(timeout)


def run_app(app: WatchApp) -> int:
    """Run the app until it ends, and return the exit status. Raises the error that ended it."""
    _make_full_collections_rare()
    loop = asyncio.SelectorEventLoop(_SparingSelector())
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, app.exit, None, _SIGNAL_STATUS + number)
    hung_up = threading.Event()
    threading.Thread(
        target=_await_hangup, args=(hung_up,), name="tsmon-hangup", daemon=True
    ).start()
    app.driver_class = QuickEscapeDriver
    app.run(loop=loop)
    app.dispatcher.close(_DELIVERY_SECONDS)
    if app.failure and not hung_up.is_set():
        raise app.failure
    return app.return_code or 0


def _make_full_collections_rare() -> None:
    """Make full garbage collections rare and short, so that none holds up a key.

    One takes 50 to 100 ms if it visits every module, or some hundred runs. So the modules are left
    out, and Python seldom begins one. The app does, once the keys rest.
    """
    gc.freeze()
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, _COLLECTIONS_TO_A_FULL_ONE)


def _await_hangup(hung_up: threading.Event) -> None:
    """Wait until the terminal is gone, and then end the process.

    When an SSH link drops, no SIGHUP need come, and the app would live on.
    """
    poller = select.poll()
    poller.register(sys.stdin, select.POLLHUP)
    _, happened = poller.poll()[0]
    if not happened & select.POLLHUP:
        return  # This system cannot poll a terminal.
    hung_up.set()
    # Writes to the dead terminal would fail, and the app could then not shut down in order.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    os.kill(os.getpid(), signal.SIGHUP)
    time.sleep(_DELIVERY_SECONDS + 1)
    os._exit(_SIGNAL_STATUS + signal.SIGHUP)
