"""tsmon beside its rivals, in a table: `python -m benchmarks.speed [CASE...]`, on Linux."""

import compileall
import random
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import tsmon
from benchmarks import data, growth, jobs, live
from benchmarks.probes import (
    ENTER,
    ESCAPE,
    TSMON,
    cpu_of,
    cpu_seconds,
    drain,
    first_chart,
    last_output,
    medians,
    megabytes,
    patched,
    response,
    slowest_key,
    start,
    terminal,
)
from benchmarks.table import figure, milliseconds, ratio
from tests.support.environments import Venv
from tsmon.demo.writer import RunWriter
from tsmon.enable import installer
from tsmon.enable.environment import environment_of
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
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def watch(folder, **options):
    return partial(start, TSMON, "watch", folder, **options)


def leet(runs, steps):
    return partial(start, data.rival("wandb"), "leet", data.wandb_runs(runs, steps))


def terminalboard(runs, steps):
    return partial(start, data.rival("terminalboard"), data.events(runs, steps), quiet=0.1)


@case
def small():
    own, other, floor = medians(
        watch(data.states(1, 1000)),
        leet(1, 1000),
        partial(start, sys.executable, "-c", EMPTY_APP),
        repeats=21,  # The margin is smaller than the scatter of five.
    )
    ratio("First chart, 1,000 steps", own.first_chart, other.first_chart, "s", "leet", "0.85")
    ratio("The same", own.first_chart, floor.first_chart, "s", "empty Textual app", "2.5")
    ratio("Its memory", own.megabytes, other.megabytes, "MB", "leet", "0.75")


@case
def long():
    own, other, board, events = medians(
        watch(data.states(1, 100_000)),
        leet(1, 100_000),
        terminalboard(1, 100_000),
        watch(data.events(1, 100_000), then="step 100000 of"),
    )
    label = "First chart, 100,000 steps"
    ratio(label, own.first_chart, other.first_chart, "s", "leet's first, partial chart", "1.1")
    ratio("Complete chart, 100,000 steps", own.complete, other.complete, "s", "leet", "0.6")
    ratio("The same", own.complete, board.first_chart, "s", "terminalboard", "0.35")
    ratio("Its memory", own.megabytes, other.megabytes, "MB", "leet", "0.8")
    label = "The same steps from tfevents alone"
    ratio(label, events.complete, board.first_chart, "s", "terminalboard", "0.25")


@case
def all_sources():
    folder = data.all_sources(100_000)
    own, cpu = medians(watch(folder), check_cpu(TSMON, folder))
    figure(
        "100,000 steps in a state, tfevents and a console log",
        f"first chart {own.first_chart:.2f} s, `check` {cpu:.1f} s of CPU",
    )


@case
def live_runs():
    short, long = medians(partial(live.cost, 1, 1000, 1), partial(live.cost, 1, 100_000, 1))
    label, value = "Such a run, logging each second", f"{long.share:.1%} of a core"
    against, share = f"1,000 steps {short.share:.1%}", f"{long.share / short.share:.2f}"
    figure(label, f"{value}, {long.megabytes:.0f} MB", "4%, 1.5", against, share)
    figure("At ten steps a second", f"{live.cost(1, 100_000, 10).share:.1%} of a core", "8%")
    many = live.cost(100, 1000, 1)
    figure("100 live runs, an entry a second in all", f"{many.share:.1%} of a core", "5%")


@case
def sweep():
    own, other, board = medians(
        watch(data.states(50, 2000), then="50 runs"), leet(50, 2000), terminalboard(50, 2000)
    )
    ratio(
        "First chart, 50 runs of 2,000 steps",
        own.first_chart,
        other.first_chart,
        "s",
        "leet",
        "0.85",
    )
    ratio(
        "All 50 rows judged",
        own.complete,
        board.first_chart,
        "s",
        "terminalboard's first chart",
        "0.4",
    )


def check_cpu(command, folder):
    return partial(cpu_of, command, "check", folder)


@case
def check():
    for label, folder in (
        ("100,000 steps", data.states(1, 100_000)),
        ("50 runs", data.states(50, 2000)),
    ):
        own, other = medians(check_cpu(TSMON, folder), check_cpu(data.rival("losslint"), folder))
        ratio(f"CPU of `check`, {label}", own, other, "s", "losslint", "0.7")
    many, one = medians(
        check_cpu(TSMON, data.states(1, 20_000, 50)), check_cpu(TSMON, data.states(1, 20_000))
    )
    ratio("CPU of `check`, 20,000 steps in 50 checkpoints", many, one, "s", "in one", "1.3")
    log, state = medians(
        check_cpu(TSMON, data.console_log(100_000)), check_cpu(TSMON, data.states(1, 100_000))
    )
    ratio("CPU of `check`, a console log of 100,000 entries", log, state, "s", "their state", "6")


@case
def export():
    folder = data.states(1, 100_000)
    exports = (partial(cpu_of, TSMON, "export", folder, "--format", to) for to in ("csv", "jsonl"))
    as_csv, as_jsonl, checked = medians(*exports, check_cpu(TSMON, folder))
    ratio("CPU of `export`, 100,000 steps as CSV", as_csv, checked, "s", "`check`", "2.5")
    ratio("The same as JSON lines", as_jsonl, checked, "s", "`check`", "2.5")


@case
def tenfold():
    for make, count in growth.SIZES.items():
        folders = growth.made(make, 10 * count), growth.made(make, count), data.states(1, 10)
        large, small, floor = medians(*(check_cpu(TSMON, folder) for folder in folders))
        label = f"CPU of `check` less its start, {10 * count:,} {make.__name__.replace('_', ' ')}"
        ratio(label, large - floor, small - floor, "s", "a tenth of them", "15")


class Loads(NamedTuple):
    cold: float
    update: float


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
            monitor = Monitor([run], Settings(interval=0.2), events=False)
            began = time.process_time()
            monitor.start(seen.append, print)
            cold, began = cpu_until(100_000, seen, began), time.process_time()
            (staged / "checkpoint-100500").rename(run / "checkpoint-100500")
            warm = cpu_until(100_500, seen, began)
            monitor.stop()
        return Loads(cold, warm)

    (cpu,) = medians(trial)
    label = "CPU of a new checkpoint of 100,000 steps, with diagnosis"
    ratio(label, cpu.update, cpu.cold, "s", "cold load", "0.2")


def load(label, large, tenth, loaded, tenth_loaded):
    """`loaded` is a text that shows that all is read."""
    big, base, wait = medians(
        watch(large, then=loaded),
        watch(tenth, then=tenth_loaded),
        partial(slowest_key, [TSMON, "watch", large], loaded),
    )
    ratio(f"Loading {label}", big.complete, base.complete, "s", "a tenth of it", "11")
    figure(
        "Its memory, and the slowest key meanwhile",
        f"{big.megabytes:.0f} MB, {milliseconds(wait)}",
        "250 MB, 100 ms",
    )


@case
def scale():
    large, tenth = data.states(1, 1_000_000), data.states(1, 100_000)
    load("1,000,000 steps", large, tenth, "grad_norm", "grad_norm")
    load("500 runs", data.states(500, 2000), data.states(50, 2000), "500 runs", "50 runs")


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


class Write(NamedTuple):
    added_cpu: float
    cpu: float
    seconds: float


@case
def weights():
    def write_2_gb(screen, path):
        before, began = cpu_seconds(screen), time.monotonic()
        with open(path, "wb") as file:
            for _ in range(2**15):
                file.write(bytes(2**16))
            seconds, written = time.monotonic() - began, cpu_seconds(screen)
            drain(screen, seconds)
            writing, resting = written - before, cpu_seconds(screen) - written
        return Write(writing - resting, writing, seconds)

    def trial():
        with tempfile.TemporaryDirectory(dir=data.WORK) as folder:
            writer, _ = live_run(folder)
            file = writer.folder / "checkpoint-2000/model.safetensors"
            file.parent.mkdir()
            file.touch()
            with terminal(TSMON, "watch", folder) as screen:
                first_chart(screen)
                drain(screen, 3)
                return write_2_gb(screen, file)

    (write,) = medians(trial)
    whole = f"{milliseconds(write.cpu)} in all, over {write.seconds:.1f} s"
    figure("CPU that 2 GB of weights add", f"{milliseconds(write.added_cpu)} ({whole})", "20 ms")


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
        return milliseconds(statistics.median(response(screen, key) for key in presses * 4))

    def there_and_back(screen):
        """A run's page, and Esc from it."""
        opening = response(screen, ENTER)
        return opening, response(screen, ESCAPE)

    with terminal(TSMON, "watch", data.states(8, 100_000)) as screen:
        screen.wait_for("8 runs")
        last_output(screen)
        figure("Another run of 100,000 steps, four charts", typical(screen, b"j", b"k"), "100 ms")
        figure("A zoom, four charts", typical(screen, b"+", b"-"), "100 ms")
        figure("A move of the cursor, four charts", typical(screen, b"h"), "16 ms")
        burst = response(screen, b"jk" * 99 + b"jj")
        figure("200 keys at once, to the last byte", milliseconds(burst))
        response(screen, b"0")
        openings, escapes = zip(*(there_and_back(screen) for _ in range(5)), strict=True)
        figure("A run's page, with its charts", milliseconds(statistics.median(openings)))
        figure("Esc from that page", milliseconds(statistics.median(escapes)), "100 ms")
        response(screen, b"c")
        figure("Eight such runs overlaid, redrawn", typical(screen, b"+", b"-"), "150 ms")


@case
def processes():
    folder = data.states(1, 1000)
    with jobs.crowd(1000):
        alone = partial(start, TSMON, "watch", folder, "--no-attach")
        own, other = medians(watch(folder), alone)
        label = "First chart beside 1,000 other processes"
        ratio(label, own.first_chart, other.first_chart, "s", "`--no-attach`", "1.1")
        shares = jobs.shares_of_a_core()
    figure(
        "One live job there, with its log and a stand-in GPU",
        f"{shares.with_log:.2%} of a core",
        "1% more",
        f"`--no-attach` {shares.files_only:.2%}",
    )
    figure(
        "The same job in a tmux pane, tmux's work included",
        f"{shares.in_pane:.2%} of a core",
        "1.3%",
        f"nvitop {shares.nvitop:.2%}",
    )


@case
def recorded():
    share = jobs.share_for_a_recorded_job()
    figure("A recorded job in a tmux pane, tmux's work included", f"{share:.2%} of a core", "1.0%")


@case
def remembered():
    def watch_with(state, *words):
        return partial(start, "env", f"XDG_STATE_HOME={state}", TSMON, "watch", *words, quiet=0)

    run = data.states(1, 1000)
    with tempfile.TemporaryDirectory(dir=data.WORK) as folder:
        many, one, empty = (data.recent_runs(Path(folder, str(n)), n) for n in (1000, 1, 0))
        trials = {
            "First chart with 1,000 remembered runs": (empty, "none", run),
            "The same with `--mine`, which lists them": (empty, "none", run, "--mine"),
            "The same with no other run": (one, "one", empty, "--mine"),
        }
        for label, (few, whose, *words) in trials.items():
            own, other = medians(watch_with(many, *words), watch_with(few, *words), repeats=21)
            ratio(label, own.first_chart, other.first_chart, "s", whose, "1.1")


@case
def enabled():
    with tempfile.TemporaryDirectory() as folder:
        pythons = [Venv(Path(folder, name)).with_stand_in().python for name in ("own", "plain")]
        installer.install(environment_of(str(pythons[0])))
        starts = (partial(cpu_of, python, "-c", "pass") for python in pythons)
        own, plain = medians(*starts, repeats=501)
    label = "CPU that `tsmon enable` adds to the start of Python"
    figure(label, f"{1000 * (own - plain):.2f} ms", "1.5 ms", f"without it {milliseconds(plain)}")


@case
def slow_disk():
    command = patched(SLOW_DISK, "watch", data.states(50, 2000))
    own, wait = medians(
        partial(start, *command, then="50 runs"), partial(slowest_key, command, "50 runs")
    )
    times = f"first chart {own.first_chart:.2f} s, all rows {own.complete:.2f} s"
    figure("20 ms a file-system call, 50 runs", f"{times}, slowest key {milliseconds(wait)}")


@case
def huge_log():
    own = start(TSMON, "watch", data.huge_log(), then="step 3000 of")
    times = f"first chart {own.first_chart:.2f} s, read in {own.complete:.0f} s"
    figure("A console log of 3 GB", f"{times}, {own.megabytes:.0f} MB")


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
            own, fresh = [], []
            for number in range(1, 10_001):
                until_shown(screen, writer, next(entries))
                if number % 500 == 0:
                    writer.save(keep=2)
                if number in (1000, 5000, 10_000):
                    own.append(f"{megabytes(screen):.0f}")
                    fresh.append(f"{fresh_megabytes(folder):.0f}")
    figure(
        "Memory after 1,000, 5,000 and 10,000 updates",
        f"{', '.join(own)} MB",
        "5 MB more, and level",
        against=f"a fresh start {', '.join(fresh)} MB",
    )


if __name__ == "__main__":
    compileall.compile_dir(Path(tsmon.__file__).parent, quiet=1)  # As an ordinary install has it.
    data.WORK.mkdir(parents=True, exist_ok=True)
    print("| Case | tsmon | Against | Ratio | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or CASES:
        CASES[name]()
        sys.stdout.flush()
