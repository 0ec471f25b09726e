"""What it costs to watch runs that keep logging."""

import itertools
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks import data
from benchmarks.probes import TSMON, cpu_seconds, drain, peak_megabytes, terminal

SECONDS = 50
SETTLING_SECONDS = 10


class Cost(NamedTuple):
    share: float
    """Of a core."""
    megabytes: float


def cost(runs, steps, entries_a_second, seconds=SECONDS):
    """Each run has a state, tfevents and a console log. They take turns to log."""
    to_come = (seconds + SETTLING_SECONDS) * entries_a_second
    with tempfile.TemporaryDirectory(dir=data.WORK) as folder:
        jobs = [_job(Path(folder, f"run{seed:03}"), steps, to_come, seed) for seed in range(runs)]
        turns = itertools.cycle(jobs)
        with terminal(TSMON, "watch", folder) as screen:

            def log_for(seconds):
                for job in itertools.islice(turns, seconds * entries_a_second):
                    next(job)
                    drain(screen, 1 / entries_a_second)

            screen.wait_for(f"{runs} run", 120)
            _until_read(screen)
            log_for(SETTLING_SECONDS)
            before, began = cpu_seconds(screen), time.monotonic()
            log_for(seconds)
            share = (cpu_seconds(screen) - before) / (time.monotonic() - began)
            return Cost(share, peak_megabytes(screen))


def _job(folder, steps, to_come, seed):
    """An iterator that logs one more entry at each turn."""
    total = steps + max(to_come, steps // 100)
    entries = data.history(total, seed)
    writer = data.write_all_sources(folder, entries[:steps], total, began=time.time() - steps)

    def log(entry):
        writer.log(entry)
        writer.print_entry(entry, entry["step"])

    return map(log, entries[steps:])


def _until_read(screen):
    """The logs are read behind the first chart."""
    while True:
        before = cpu_seconds(screen)
        drain(screen, 2)
        if cpu_seconds(screen) - before < 0.2:
            return
