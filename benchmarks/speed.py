"""tsmon beside its rivals, as rows of a Markdown table: `python -m benchmarks.speed [CASE...]`. Linux only."""

import compileall
import random
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import tsmon
from benchmarks import data
from benchmarks.probes import (
    BRAILLE,
    TSMON,
    cpu_of,
    cpu_seconds,
    drain,
    first_chart,
    last_output,
    medians,
    megabytes,
    patched,
    peak_megabytes,
    response,
    terminal,
)
from tsmon.demo.writer import RunWriter
from tsmon.monitor.monitor import Monitor
from tsmon.settings import Settings

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("\u28ff" * 30)
Empty().run()
"""
NO_EVENTS = "import tsmon.monitor.hints as hints; hints.Hints.watch = lambda *_: None"
SLOW_DISK = """
import os, time
os.environ["OPENBLAS_NUM_THREADS"] = "1"
from tsmon.monitor.monitor import Monitor
def start(*arguments, start=Monitor.start, **options):
    for name in ("stat", "lstat", "fstat", "scandir", "open", "statvfs"):
        setattr(os, name, lambda *a, call=getattr(os, name), **k: time.sleep(0.02) or call(*a, **k))
    start(*arguments, **options)
Monitor.start = start
"""
ESCAPE = b"\x1b"
# Keys, each with a text that its answer holds.
HELP = ((b"?", "Moving"), (b"?", "tsmon"))
PAGES = (
    *((b"s", "Sort by"), (b"\r", "tsmon")),
    *((b"c", "is better"), (ESCAPE, "tsmon")),
    *((b"\r", "checkpoints"), (ESCAPE, "tsmon")),
)
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def ratio(label, own, other, unit, whose, target):
    digits = 0 if unit == "MB" else 2
    print(
        f"| {label} | {own:.{digits}f} {unit} | {whose} {other:.{digits}f} {unit} | {own / other:.2f} | {target} |"
    )


def figure(label, value, target=""):
    print(f"| {label} | {value} | | | {target} |")


def start(*command, then=None, quiet=1.0):
    """The times of the first chart and of the complete screen (or the text `then`), and the peak memory."""
    with terminal(*command) as screen:
        first = first_chart(screen)
        shown = screen.wait_for(then, 120) if then else None
        complete = last_output(screen, quiet) - screen.began
        return first, shown or complete, peak_megabytes(screen)


def watch(folder, **options):
    return partial(start, TSMON, "watch", folder, **options)


def leet(runs, steps):
    return partial(start, data.rival("wandb"), "leet", data.wandb_runs(runs, steps))


def terminalboard(runs, steps):
    return partial(start, data.rival("terminalboard"), data.events(runs, steps), quiet=0.1)


@case
def small():
    own, other, floor = medians(
        watch(data.states(1, 1000)), leet(1, 1000), partial(start, sys.executable, "-c", EMPTY_APP)
    )
    ratio("First chart, 1,000 steps", own[0], other[0], "s", "leet", "1")
    ratio("The same", own[0], floor[0], "s", "empty Textual app", "2.5")
    ratio("Its memory", own[2], other[2], "MB", "leet", "0.75")


@case
def long():
    own, other, board = medians(
        watch(data.states(1, 100_000)), leet(1, 100_000), terminalboard(1, 100_000)
    )
    ratio("Complete chart, 100,000 steps", own[1], other[1], "s", "leet", "0.6")
    ratio("The same", own[1], board[0], "s", "terminalboard", "0.35")
    ratio("Its memory", own[2], other[2], "MB", "leet", "0.8")
    ((_, from_events, _),) = medians(watch(data.events(1, 100_000), then="step 100000 of"))
    ratio("The same steps from tfevents alone", from_events, board[0], "s", "terminalboard", "")


@case
def all_sources():
    folder = data.all_sources(100_000)
    (first, _, _), (cpu,) = medians(watch(folder), check_cpu(TSMON, folder))
    figure(
        "100,000 steps in a state, tfevents and a console log",
        f"first chart {first:.2f} s, `check` {cpu:.1f} s of CPU",
    )
    entries = data.history(101_000)
    with tempfile.TemporaryDirectory(dir=data.WORK) as folder:
        writer = data.write_all_sources(Path(folder, "run"), entries[:100_000], 101_000)
        with terminal(TSMON, "watch", folder) as screen:
            screen.wait_for("1 run", 120)
            drain(screen, 20)
            before, began = cpu_seconds(screen), time.monotonic()
            for entry in entries[100_000:100_060]:
                writer.log(entry)
                writer.print_entry(entry, entry["step"])
                drain(screen, 1)
            share = (cpu_seconds(screen) - before) / (time.monotonic() - began)
            memory = peak_megabytes(screen)
    figure("The same run, logging a step each second", f"{share:.0%} of a core, {memory:.0f} MB")


@case
def sweep():
    own, other, board = medians(
        watch(data.states(50, 2000), then="50 runs"), leet(50, 2000), terminalboard(50, 2000)
    )
    ratio("First chart, 50 runs of 2,000 steps", own[0], other[0], "s", "leet", "1.15")
    ratio("All 50 rows judged", own[1], board[0], "s", "terminalboard's first chart", "0.4")


def check_cpu(command, folder):
    return lambda: (cpu_of(command, "check", folder),)


@case
def check():
    for label, folder in (
        ("100,000 steps", data.states(1, 100_000)),
        ("50 runs", data.states(50, 2000)),
    ):
        (own,), (other,) = medians(
            check_cpu(TSMON, folder), check_cpu(data.rival("losslint"), folder)
        )
        ratio(f"CPU of `check`, {label}", own, other, "s", "losslint", "0.7")
    (many,), (one,) = medians(
        check_cpu(TSMON, data.states(1, 20_000, 50)), check_cpu(TSMON, data.states(1, 20_000))
    )
    ratio("CPU of `check`, 20,000 steps in 50 checkpoints", many, one, "s", "in one", "1.3")


@case
def update():
    entries = data.history(100_500)

    def cpu_until(step, seen, began):
        while not (seen and seen[-1].reports and seen[-1].reports[0].run.step == step):
            time.sleep(0.01)
        return time.process_time() - began

    def trial():
        with tempfile.TemporaryDirectory(dir=data.WORK) as folder:
            run, staged, seen = Path(folder, "run"), Path(folder, "staged"), []
            data.write_checkpoint(run, entries[:100_000], 200_000)
            data.write_checkpoint(staged, entries, 200_000)
            monitor, began = (
                Monitor([run], Settings(interval=0.2), events=False),
                time.process_time(),
            )
            monitor.start(seen.append, print)
            cold, began = cpu_until(100_000, seen, began), time.process_time()
            (staged / "checkpoint-100500").rename(run / "checkpoint-100500")
            warm = cpu_until(100_500, seen, began)
            monitor.stop()
        return warm, cold

    ratio(
        "CPU of a new checkpoint of 100,000 steps, with diagnosis",
        *medians(trial)[0],
        "s",
        "cold load",
        "0.2",
    )


def slowest_key(command, loaded):
    """The longest wait for a page to open or close, from the first screen until all is loaded."""
    with terminal(*command) as screen:
        screen.wait_for("quit")
        waits, text = [], ""
        while loaded not in text:
            for key, wanted in HELP + (PAGES if BRAILLE.search(text) else ()):
                wait = response(screen, key, wanted)
                waits += (
                    [wait] if key != ESCAPE else []
                )  # Textual first waits whether a sequence follows.
                drain(screen, 0.1)
            text = screen.text
        return (max(waits),)


@case
def scale():
    for label, large, usual, loaded, usual_loaded in (
        (
            "1,000,000 steps",
            data.states(1, 1_000_000),
            data.states(1, 100_000),
            "grad_norm",
            "grad_norm",
        ),
        ("500 runs", data.states(500, 2000), data.states(50, 2000), "500 runs", "50 runs"),
    ):
        keys = partial(slowest_key, [TSMON, "watch", large], loaded)
        big, base, (wait,) = medians(
            watch(large, then=loaded), watch(usual, then=usual_loaded), keys
        )
        ratio(f"Loading {label}", big[1], base[1], "s", "a tenth of it", "11")
        figure(
            "Its memory, and the slowest key meanwhile",
            f"{big[2]:.0f} MB, {wait * 1000:.0f} ms",
            "250 MB, 100 ms",
        )


@case
def idle():
    for label, folder, loaded, target in (
        ("50 runs", data.states(50, 2000), "50 runs", "0.5%"),
        ("1,000 runs beside 100,000 files", data.crowd(), "1000 runs", "2%"),
    ):
        with terminal(TSMON, "watch", folder) as screen:
            screen.wait_for(loaded)
            drain(screen, 10)
            before = cpu_seconds(screen)
            sent = drain(screen, 120)
            figure(
                f"Idle for 2 minutes, {label}",
                f"{(cpu_seconds(screen) - before) / 120:.2%} of a core, {sent} bytes",
                target,
            )


def live_run(folder):
    writer = RunWriter(Path(folder, "run"), 20_000)
    writer.open_events({}, time.time(), "elsewhere")
    entries = data.history(20_000)
    for entry in entries[:1000]:
        writer.log(entry)
    writer.save()
    return writer, iter(entries[1000:])


def until_shown(screen, writer, entry):
    screen.text, began = "", time.monotonic()
    writer.log(entry)
    return screen.wait_for(f"step {entry['step']} of") + screen.began - began


@case
def weights():
    def trial():
        with tempfile.TemporaryDirectory(dir=data.WORK) as folder:
            writer, _ = live_run(folder)
            (saving := writer.folder / "checkpoint-2000").mkdir()
            with (
                terminal(TSMON, "watch", folder) as screen,
                open(saving / "model.safetensors", "wb") as file,
            ):
                first_chart(screen)
                drain(screen, 3)
                before, began = cpu_seconds(screen), time.monotonic()
                for _ in range(2 * 16384):
                    file.write(bytes(65536))
                writing, seconds, before = (
                    cpu_seconds(screen) - before,
                    time.monotonic() - began,
                    cpu_seconds(screen),
                )
                drain(screen, seconds)
                resting = cpu_seconds(screen) - before
                return (writing - resting) * 1000, writing * 1000, seconds

    added, whole, seconds = medians(trial)[0]
    figure(
        "CPU that 2 GB of weights add",
        f"{added:.0f} ms ({whole:.0f} ms in all, over {seconds:.1f} s)",
        "20 ms",
    )


@case
def latency():
    for label, code, target in (
        ("with events", "", "0.5 s"),
        ("by the poll alone", NO_EVENTS, "2.5 s"),
    ):
        with tempfile.TemporaryDirectory(dir=data.WORK) as folder:
            writer, entries = live_run(folder)
            with terminal(*patched(code, "watch", folder)) as screen:
                first_chart(screen)
                waits = []
                for _ in range(20):
                    drain(screen, 0.5 + random.random())
                    waits.append(until_shown(screen, writer, next(entries)))
            figure(
                f"A log entry to the screen, {label}",
                f"{statistics.median(waits):.2f} s, worst of 20 {max(waits):.2f} s",
                target,
            )


@case
def keys():
    def typical(screen, *presses):
        return f"{1000 * statistics.median(response(screen, key) for key in presses * 4):.0f} ms"

    with terminal(TSMON, "watch", data.states(8, 100_000)) as screen:
        screen.wait_for("8 runs")
        last_output(screen)
        figure("Another run of 100,000 steps, four charts", typical(screen, b"j", b"k"), "100 ms")
        figure("A zoom, four charts", typical(screen, b"+", b"-"), "100 ms")
        figure("A move of the cursor, four charts", typical(screen, b"h"), "16 ms")
        figure(
            "200 keys at once, to the last byte",
            f"{1000 * response(screen, b'jk' * 99 + b'jj'):.0f} ms",
        )
        response(screen, b"0c")
        figure("Eight such runs overlaid, redrawn", typical(screen, b"+", b"-"), "150 ms")


@case
def slow_disk():
    command = patched(SLOW_DISK, "watch", data.states(50, 2000))
    (first, loaded, _), (wait,) = medians(
        partial(start, *command, then="50 runs"), partial(slowest_key, command, "50 runs")
    )
    figure(
        "20 ms a file-system call, 50 runs",
        f"first chart {first:.2f} s, all rows {loaded:.2f} s, slowest key {wait * 1000:.0f} ms",
    )


@case
def huge_log():
    first, loaded, memory = start(TSMON, "watch", data.huge_log(), then="step 3000 of")
    figure(
        "A console log of 3 GB",
        f"first chart {first:.2f} s, read in {loaded:.0f} s, {memory:.0f} MB",
    )


@case
def week():
    def fresh_megabytes(folder):
        with terminal(TSMON, "watch", folder) as screen:
            first_chart(screen)
            drain(screen, 5)
            return megabytes(screen)

    with tempfile.TemporaryDirectory(dir=data.WORK) as folder:
        writer, entries = live_run(folder)
        with terminal(TSMON, "watch", folder, "--interval", "0.01") as screen:
            first_chart(screen)
            sizes = []
            for number in range(1, 10_001):
                until_shown(screen, writer, next(entries))
                if number % 500 == 0:
                    writer.save(keep=2)
                if number in (1000, 5000, 10_000):
                    sizes.append((megabytes(screen), fresh_megabytes(folder)))
    own, fresh = (
        ", ".join(f"{size:.0f}" for size in column) for column in zip(*sizes, strict=True)
    )
    print(
        f"| Memory after 1,000, 5,000 and 10,000 updates | {own} MB | a fresh start {fresh} MB | | the data alone |"
    )


if __name__ == "__main__":
    compileall.compile_dir(Path(tsmon.__file__).parent, quiet=1)  # As an ordinary install has it.
    print("| Case | tsmon | Against | Ratio | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or CASES:
        CASES[name]()
        sys.stdout.flush()
