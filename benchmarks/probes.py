"""Measurements of a command on a 160x45 pseudo-terminal."""

import os
import re
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.data import OFFLINE, WORK
from tests.terminal import Terminal

REPEATS = int(os.environ.get("TSMON_BENCH_REPEATS", 5))
TSMON = Path(sys.executable).with_name("tsmon")
BRAILLE = re.compile("[\u2801-\u28ff]")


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


def medians(*trials):
    """Run the trials in turn, several times, so that a busy moment falls on all alike. Each gives a tuple."""
    rounds = [[trial() for trial in trials] for _ in range(REPEATS)]
    return [
        [statistics.median(column) for column in zip(*results, strict=True)]
        for results in zip(*rounds, strict=True)
    ]
