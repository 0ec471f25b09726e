"""`tsmon demo`."""

import tempfile
import threading
from argparse import Namespace
from pathlib import Path

from tsmon.cli.watch import require_terminal, watch
from tsmon.demo.machine import SimulatedMonitor
from tsmon.demo.simulation import Simulation
from tsmon.settings import Settings

# The runs train in fast motion, so they are polled more often than real ones.
_POLL_SECONDS = 0.5


def run(arguments: Namespace) -> int:
    require_terminal()
    theme = arguments.theme or Settings.theme
    settings = Settings(interval=_POLL_SECONDS, ascii=arguments.ascii, theme=theme)
    with tempfile.TemporaryDirectory(prefix="tsmon-demo-") as folder:
        train, stop = Simulation(Path(folder)).run, threading.Event()
        trainer = threading.Thread(target=train, args=(stop,), name="tsmon-demo", daemon=True)
        trainer.start()
        try:
            return watch(SimulatedMonitor(Path(folder), settings), "demo (simulated)", settings)
        finally:
            stop.set()
            trainer.join()
