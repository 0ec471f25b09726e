"""`tsmon demo`."""

import tempfile
import threading
from argparse import Namespace
from pathlib import Path

from tsmon.cli.watch import require_terminal, watch
from tsmon.demo.simulation import Simulation
from tsmon.settings import Settings


def run(arguments: Namespace) -> int:
    require_terminal()
    settings = Settings(
        interval=0.5, ascii=arguments.ascii, theme=arguments.theme or Settings.theme
    )
    with tempfile.TemporaryDirectory(prefix="tsmon-demo-") as folder:
        stop = threading.Event()
        trainer = threading.Thread(
            target=Simulation(Path(folder)).run, args=(stop,), name="tsmon-demo", daemon=True
        )
        trainer.start()
        try:
            return watch([folder], "demo (simulated runs)", settings)
        finally:
            stop.set()
            trainer.join()
