"""Measurements of a command on a 160x45 pseudo-terminal."""

import os
import re
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.data import OFFLINE, WORK
from tests.support.terminal import Terminal

REPEATS = int(os.environ.get("TSMON_BENCH_REPEATS", 5))
# It runs whichever tsmon comes first on the path, so PYTHONPATH can choose a checkout.
TSMON = Path(sys.executable).with_name("tsmon")
BRAILLE = re.compile("[\u2801-\u28ff]")
ENTER, ESCAPE = b"\r", b"\x1b"
# Keys, each with a text that its answer holds.
HELP = [(b"?", "Moving"), (b"?", "tsmon")]
PAGES = [
    (b"s", "Sort by"),
    (ENTER, "compare"),  # Only the rows that the list covered are sent again.
    (b"c", "is better"),
    (ESCAPE, "tsmon"),
    (ENTER, "checkpoints"),
    (ESCAPE, "tsmon"),
]


def terminal(*command):
    return Terminal(command, (160, 45), HOME=str(WORK), **OFFLINE)


def patched(code, *arguments):
    """The tsmon command with some code run first."""
    return [sys.executable, "-c", f"{code}\nfrom tsmon.cli.main import main; main()", *arguments]


def first_chart(screen):
    """Seconds from the start until 30 cells of curves have been drawn."""
    return screen.until(lambda: len(BRAILLE.findall(screen.text)) >= 30, 120)


def last_output(screen, quiet=1.0):
    """Read until the screen has been still for a while, and give the moment of its last byte."""
    last = time.monotonic()
    while screen.read(quiet):
        last = time.monotonic()
    return last


def drain(screen, seconds):
    """The bytes that come in that time."""
    count, end = 0, time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        count += len(screen.read(left))
    return count


def response(screen, keys, wanted=None):
    """Seconds from some keys to a text, or else to the end of the redrawing that they cause."""
    screen.text, began = "", time.monotonic()
    screen.send(keys)
    if wanted:
        return screen.wait_for(wanted) + screen.began - began
    last = last_output(screen)
    assert screen.text, f"{keys!r} changed nothing on the screen"
    return last - began


class AttemptSummary(NamedTuple):
    first_chart: float
    complete: float
    megabytes: float


def start(*command, then=None, quiet=1.0):
    """The screen is complete once it shows the text `then`, or else once it is still."""
    with terminal(*command) as screen:
        first = first_chart(screen)
        shown = screen.wait_for(then, 120) if then else None
        still = last_output(screen, quiet) - screen.began
        return AttemptSummary(first, shown or still, peak_megabytes(screen))


def slowest_key(command, loaded):
    """The longest wait for a page to open or close, until the text `loaded` is on the screen."""
    with terminal(*command) as screen:
        screen.wait_for("quit")
        waits, text = [], ""
        while loaded not in text:
            has_runs = BRAILLE.search(text)
            for key, answer in HELP + PAGES if has_runs else HELP:
                waits.append(response(screen, key, answer))
                drain(screen, 0.1)
            text = screen.text
        return max(waits)


def megabytes(screen):
    return screen.family()[0].memory_info().rss / 2**20


def peak_megabytes(screen):
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in screen.family())
    return sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) / 1024


def cpu_seconds(screen):
    """To the nanosecond, from the scheduler's count for each thread."""
    counts = Path(f"/proc/{screen.process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in counts) / 1e9


def cpu_of(*command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert subprocess.run(command, capture_output=True).returncode in (0, 1)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def medians(*trials, repeats=REPEATS):
    """Each trial's median. They are run in turn, so that a busy moment falls on all alike."""
    rounds = [[trial() for trial in trials] for _ in range(repeats)]
    return [_median(results) for results in zip(*rounds, strict=True)]


def _median(results):
    """Of numbers, or field by field of named tuples."""
    if isinstance(results[0], tuple):
        return results[0]._make(map(statistics.median, zip(*results, strict=True)))
    return statistics.median(results)
