"""Runs the app on a real terminal, and sees to it that the process ends when the terminal does."""

import asyncio
import os
import select
import signal
import sys
import threading

from tsmon.ui.app import WatchApp

_DELIVERY_SECONDS = 5.0


def run_app(app: WatchApp) -> int:
    # A key then waits at most this long for each thread that is parsing.
    sys.setswitchinterval(0.001)
    loop = asyncio.new_event_loop()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, app.exit, None, 128 + number)
    hung_up = threading.Event()
    threading.Thread(
        target=_await_hangup, args=(hung_up,), name="tsmon-hangup", daemon=True
    ).start()
    app.run(loop=loop)
    app.dispatcher.close(_DELIVERY_SECONDS)
    if app.failure and not hung_up.is_set():
        raise app.failure
    return app.return_code or 0


def _await_hangup(hung_up: threading.Event) -> None:
    """When an SSH link drops, no SIGHUP need come, and Textual would spin on the dead terminal for ever."""
    poller = select.poll()
    poller.register(sys.stdin, select.POLLHUP)
    if not poller.poll()[0][1] & select.POLLHUP:
        return  # This system cannot poll a terminal.
    hung_up.set()
    # Writes to the dead terminal would fail, and the app could then not shut down in order.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(nowhere, stream)
    os.kill(os.getpid(), signal.SIGHUP)
    threading.Event().wait(_DELIVERY_SECONDS + 1)
    os._exit(128 + signal.SIGHUP)
