"""Real processes, panes and pipes, with a stand-in for the Trainer."""

import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from tests.support import fake_nvml
from tests.support.builders import crash_of, entries, read_all, rules, save, steps, wait_for
from tests.support.following import following
from tests.support.screen import watching
from tests.support.shells import GnuScreen, Tmux
from tests.support.terminal import Terminal
from tsmon.formats.endings.text import last_lines
from tsmon.machine import panes
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import Usage
from tsmon.output.document import document

EDITOR = "import signal; log = open('../a.txt', 'a'); signal.pause()"
TRAIN = "train.py --output_dir outputs/a"
TOKEN = "s3cret-" * 3


def at(step):
    return lambda report: report.run.step == step


def steps_so_far(report):
    return steps(report) if "loss" in report.run.metrics else []


def has_losses_to(step):
    return lambda report: steps_so_far(report)[-1:] == [step]


def in_state(state):
    return lambda report: report.status.state == state


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        (Tmux, "python train.py"),
        (GnuScreen, "python train.py"),
        (Tmux, "python -u train.py > ../log 2>&1"),
        (Tmux, "python -u train.py 2>&1 | cat | tee ../log"),
        (Tmux, "python -u train.py > ../log"),
        (Tmux, "python -u train.py | tee ../log"),
        (Tmux, "python -u train.py > ../out 2> ../errors"),
    ],
)
def test_one_row_from_the_first_bar_to_a_crash_wherever_the_console_goes(bench, kind, command):
    shell = bench.shell(kind)
    with following(bench.outputs) as follower:
        bench.order("to 7")
        shell.type(command.replace("train.py", TRAIN))
        follower.until_run("a", lambda report: report.run.step == 7 and report.status.ends_at)
        bench.order("to 95")
        # A log that is read a moment before its bar has guessed steps until the next poll.
        follower.until_run("a", lambda report: steps_so_far(report) == list(range(10, 91, 10)))

        bench.order("to 100", "save()", "to 125")
        follower.until_run("a", lambda report: report.run.checkpoints and report.run.step == 125)
        follower.until_run("a", lambda report: steps_so_far(report) == list(range(10, 121, 10)))
        bench.order("raise ValueError('bad batch')")
        follower.until(lambda: follower.alerts)
        shell.close()
        (report,) = follower.snapshot.reports
    assert (follower.alerts, steps(report)) == (["a: run-crashed"], list(range(10, 121, 10)))
    assert report.findings[0].message == "Crashed at step 125 of 1000: ValueError: bad batch."


def test_a_job_goes_silent_hangs_and_is_killed(bench):
    shell, skipped = bench.shell(), [0]
    bench.order("to 95")
    shell.type(f"python {TRAIN}")
    with following(bench.outputs, clock=lambda: time.time() + skipped[0]) as follower:
        follower.until_run("a", lambda report: report.run.step == 95 and report.status.ends_at)
        skipped[0] = 45
        follower.until_run("a", lambda report: "run-silent" in rules(report))
        assert (follower.reports["a"].status.ends_at, follower.alerts) == (None, [])
        skipped[0] = 400
        follower.until(lambda: follower.alerts == ["a: run-hung"])
        shell.job().kill()
        follower.until(lambda: follower.alerts == ["a: run-hung", "a: run-crashed"])
    assert steps(follower.reports["a"])[-1] == 90


def test_what_has_scrolled_out_of_the_pane_stays(bench):
    shell = bench.shell()
    shell.type(f"python {TRAIN}")
    with following(bench.outputs) as follower:
        bench.order("to 55")
        follower.until_run("a", has_losses_to(50))
        bench.order("print(*range(3000), sep='\\n')", "to 75")
        follower.until_run("a", has_losses_to(70))
    assert "'loss': 2.7" not in shell.text
    assert steps(follower.reports["a"]) == list(range(10, 71, 10))


def test_an_old_runs_text_higher_up_in_the_pane_is_not_the_new_jobs(bench):
    shell = bench.shell()
    bench.order("to 300", "1 / 0", job="old")
    shell.type("for j in old a; do JOB_FOLDER=outputs/$j JOB_ORDERS=.$j python train.py; done")
    wait_for((bench.outputs / "a").exists)
    with following(bench.outputs) as follower:
        follower.until(lambda: follower.reports)
        assert [report.status.state for report in follower.snapshot.reports] == ["waiting"]
        bench.order("to 25")
        follower.until(lambda: any(map(has_losses_to(20), follower.snapshot.reports)))
    (report,) = follower.snapshot.reports
    assert (steps(report), report.findings, follower.alerts) == ([10, 20], (), [])


def test_buffered_losses_are_named_with_their_cure(bench):
    bench.start(*TRAIN.split())
    bench.order("to 95")
    with following(bench.outputs) as follower:
        follower.until_run("a", at(95))
    note = rules(follower.reports["a"])["console-hidden"]
    assert ("output buffer" in note.message, "python -u" in note.advice) == (True, True)


def test_a_bare_terminal_is_named_with_its_cure_and_never_read(bench, monkeypatch):
    monkeypatch.chdir(bench.folder)
    for name in ("TMUX", "STY"):
        monkeypatch.delenv(name, raising=False)
    with Terminal([sys.executable, *TRAIN.split()], **bench.variables()) as terminal:
        with following(bench.outputs) as follower:
            follower.until_run("a", in_state("running"))
            bench.order("to 95")
            terminal.wait_for("95/1000")
        assert terminal.text.count("'loss'") == 9
    note = rules(follower.reports["a"])["console-hidden"]
    assert ("neither tmux nor screen" in note.message, "tsmon enable" in note.advice) == (
        True,
        True,
    )


def test_a_tmux_server_that_does_not_answer_costs_only_the_pane(bench, tsmon, monkeypatch):
    monkeypatch.setattr(panes, "_ANSWER_SECONDS", 0.2)
    shell = bench.shell()
    shell.type(f"python {TRAIN}")
    wait_for((bench.outputs / "a").exists)
    shell.server.send_signal(signal.SIGSTOP)
    result = tsmon("check", bench.outputs, "--json")
    assert (result.status, result.err, result.runs["a"]["state"]) == (0, "", "running")
    assert "does not answer" in result.runs["a"]["findings"][0]["message"]


def test_a_pane_is_read_with_its_servers_own_tmux(bench, monkeypatch, tmp_path):
    bench.shell().type(f"python {TRAIN}")
    wait_for((bench.outputs / "a").exists)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "console-hidden" not in rules(read_all(bench.outputs)["a"])


def test_every_command_sees_the_job_unless_told_not_to(bench, tsmon):
    job = bench.start("-u", "train.py", "--output_dir", "outputs/a")
    bench.order("to 35")
    wait_for(lambda: tsmon("export", bench.outputs).out.count(",loss,") == 3)
    wait_for(lambda: tsmon("list", bench.outputs, "--json").runs["a"]["step"] == 35)
    run = tsmon("check", bench.outputs, "--json").runs["a"]
    assert (run["state"], run["host"], run["gpus"]) == ("running", os.uname().nodename, [])
    assert run["steps_per_second"] == 2
    assert (run["process"]["pid"], run["process"]["ranks"]) == (job.pid, 1)
    assert (run["process"]["certain"], run["process"]["memory_bytes"] > 10**6) == (True, True)
    assert "no run found" in tsmon("list", bench.outputs, "--no-attach").err


def test_a_job_that_writes_elsewhere_shows_only_with_mine(bench, tsmon, tmp_path):
    bench.start("-u", "train.py", "--output_dir=outputs/a")
    bench.order("to 35")
    (other := tmp_path / "other").mkdir()

    def mine():
        runs = tsmon("list", other, "--mine", "--json").runs.values()
        return [run["step"] for run in runs if run["path"] == str(bench.outputs / "a")]

    wait_for(lambda: mine() == [35])
    assert tsmon("list", other, "--json").runs == {}


def test_tsmon_alone_watches_my_jobs_on_a_terminal_and_elsewhere_prints_its_usage(bench, tsmon):
    bench.start("-u", "train.py", "--output_dir=outputs/lonely", JOB_FOLDER="outputs/lonely")
    with Terminal([sys.executable, "-m", "tsmon"], (200, 60)) as terminal:
        terminal.wait_for("my jobs")
        terminal.wait_for("lonely")
    assert (tsmon().status, "usage" in tsmon().err) == (2, True)


def test_a_program_that_has_the_log_open_is_no_job_and_keeps_no_run_alive(bench):
    job = bench.start()
    bench.order("to 35")
    with following(bench.folder.parent) as follower:
        follower.until_run("project/outputs/a", at(35))
        bench.spawn([sys.executable, "-c", EDITOR])
        bench.spawn(["tail", "-f", "../a.txt"], stdout=subprocess.DEVNULL)
        job.kill()
        job.wait()
        follower.until_run("project/outputs/a", in_state("stopped"))
    assert len(follower.reports) == 1


def test_no_token_of_a_command_line_or_environment_is_shown(bench):
    shell = bench.shell()
    with following(bench.outputs) as follower:
        shell.type(f"API_KEY={TOKEN} python {TRAIN} --hub_token {TOKEN}")
        bench.order("to 15")
        follower.until_run("a", at(15))
        bench.order("raise OSError(f'{sys.argv} with API_KEY=' + os.environ['API_KEY'])")
        follower.until_run("a", in_state("crashed"))
    report = follower.reports["a"]
    shown = [document([report], [], 0), *last_lines(*report.run.console.last_bytes)]
    assert "'--hub_token', '***'] with API_KEY=***" in report.findings[0].message
    assert "s3cret" not in str(shown) + repr(report.run.find(Job))


def test_a_rerun_in_a_finished_folder_is_running_from_its_start(bench):
    save(bench.outputs / "a", entries(1000), at=time.time() - 1000)
    with following(bench.outputs) as follower:
        bench.start("-u", "train.py", "--output_dir", "outputs/a")
        follower.until_run("a", lambda report: report.run.starting)
        assert follower.reports["a"].status.state == "running"
        bench.order("to 7")
        follower.until_run("a", at(7))
        bench.order("to 25")
        follower.until_run("a", has_losses_to(20))
    assert (steps(follower.reports["a"]), follower.reports["a"].status.state) == (
        [10, 20],
        "running",
    )


def test_a_script_that_ends_without_training_is_no_stopped_run(bench):
    with following(bench.outputs) as follower:
        job = bench.start()
        follower.until_run("a", in_state("waiting"))
        bench.order("sys.exit()")
        job.wait()
        follower.until(lambda: not follower.reports)
    assert follower.alerts == []


async def test_a_job_becomes_its_folders_row_with_the_selection_and_the_alerts(bench):
    save(bench.outputs / "broken", entries(100, loss=lambda *_: float("nan")))
    job = bench.start("-u", "train.py")
    wait_for((bench.outputs / "a").exists)
    bench.order("to 35")
    async with watching(bench.outputs, (120, 30)) as screen:
        await screen.shows(f"train.py (pid {job.pid})", "2 runs")
        await screen.press("G" if "train.py" in screen.rows[3] else "g", "space")
        await screen.press("G" if "train.py" in screen.rows[3] else "g", "enter")
        await screen.shows("step 35 of 1000")
        bench.order("to 100", "save()")
        await screen.until(lambda: " a  running" in screen.rows[0])
        await screen.press("escape")
        assert screen.row("▶").split()[:3] == ["▶1", "●", "a"]
        assert "2 runs" in screen.rows[0]


async def test_the_machine_tab_and_the_gpu_column(bench, monkeypatch):
    job = bench.start("-u", "train.py", "--output_dir", "outputs/a")
    bench.order("to 35")
    cards = [
        fake_nvml.card(0, pids=[1], load=5),
        fake_nvml.card(1, pids=[job.pid], load=97, used=61),
        fake_nvml.card(2, pids=[job.pid], UtilizationRates=None, PowerUsage=None, used=9),
    ]
    fake_nvml.install(monkeypatch.setattr, lambda: cards)
    async with watching(bench.outputs, (120, 36)) as screen:
        await screen.shows("97%", "2 GPUs 70/160 GB")
        await screen.press("8")
        await screen.shows(f"train.py (pid {job.pid})", "1 rank", "GPU %", "GPU GB", "memory GB")
        assert screen.row("97%").split()[-10:] == [
            "97%",
            *["61", "GB", "of", "80", "GB", "604", "W", "62", "C"],
        ]
        assert screen.text.count("H100") == 2


def test_a_driver_that_hangs_costs_only_the_gpus(bench, monkeypatch):
    monkeypatch.setattr("tsmon.machine.nvml._WAKING_SECONDS", 0.1)
    mended = threading.Event()
    fake_nvml.install(monkeypatch.setattr, lambda: mended.wait(60) and [])
    bench.start("-u", "train.py", "--output_dir", "outputs/a")
    try:
        report = wait_for(lambda: bench.outputs.exists() and read_all(bench.outputs).get("a"))
    finally:
        mended.set()
    usage = report.run.find(Usage)
    assert (usage.gpus, usage.memory_bytes > 0, report.run.problems) == ((), True, ())


def has_read(text):
    return lambda report: text in str(report.run.console and report.run.console.last_bytes)


def test_a_suspended_job_is_not_crashed_by_the_next_command_in_its_pane(bench):
    shell, skipped = bench.shell(), [0]
    bench.order("to 35")
    shell.type(f"python {TRAIN}")
    with following(bench.outputs, clock=lambda: time.time() + skipped[0]) as follower:
        follower.until_run("a", lambda report: report.run.step == 35 and report.status.ends_at)
        shell.job().suspend()
        follower.until_run("a", lambda report: report.run.find(Job).is_suspended)
        shell.type("python -c '1 / 0'")
        wait_for(lambda: "ZeroDivisionError" in shell.text)
        skipped[0] = 45
        follower.until_run("a", has_read("ZeroDivisionError"))
    report = follower.reports["a"]
    assert (crash_of(report), follower.alerts) == (None, [])
    assert "suspended at step 35 of 1000" in report.findings[0].message


def test_of_two_ranks_the_console_of_rank_0_is_read(bench):
    (bench.folder / "torchrun").write_text("""import os, subprocess, sys
for rank, job in (("1", "idle"), ("0", "a")):
    env = os.environ | {"LOCAL_RANK": rank, "JOB_ORDERS": "." + job}
    log = open(f"../rank{rank}.txt", "w")
    subprocess.Popen([sys.executable, "-u", *sys.argv[1:]], env=env, stdout=log, stderr=log)
os.wait()
""")
    bench.order(job="idle")
    bench.order("to 35")
    launcher = psutil.Process(bench.start("torchrun", *TRAIN.split()).pid)
    wait_for(lambda: len(launcher.children()) == 2)
    ranks = launcher.children()
    try:
        with following(bench.outputs) as follower:
            follower.until_run("a", at(35), seconds=10)
    finally:
        for rank in ranks:
            rank.kill()
    assert len(follower.reports["a"].run.find(Job).ranks) == 2


def test_each_fold_of_a_loop_in_one_process_is_a_run(bench):
    shell = bench.shell()
    with following(bench.outputs) as follower:
        shell.type("python train.py")
        bench.order("to 35")
        first = f"train.py (pid {shell.job().pid})"
        follower.until_run(first, at(35))
        bench.order("sum_up()", "step, seed = 0, 1", "to 15")
        follower.until_run(f"{first} #2", has_losses_to(10))
    assert {name: (one.status.state, steps(one)) for name, one in follower.reports.items()} == {
        first: ("finished", [10, 20, 30]),
        f"{first} #2": ("running", [10]),
    }
    assert follower.alerts == [f"{first}: finished"]


def test_a_rerun_that_dies_while_loading_is_a_crash_of_its_folder(bench):
    save(bench.outputs / "a", entries(1000), at=time.time() - 1000)
    with following(bench.outputs) as follower:
        bench.start()
        follower.until_run("a", lambda report: report.run.starting)
        bench.order("raise MemoryError('no room for the model')")
        follower.until_run("a", in_state("crashed"))
    assert follower.alerts == ["a: run-crashed"]


@pytest.mark.parametrize("log", ["../log", "outputs/train.log"])
def test_a_loop_whose_jobs_each_empty_the_log_raises_no_alarm(bench, log):
    shell = bench.shell()
    job = "JOB_FOLDER=outputs/$j JOB_ORDERS=.$j python -u train.py --output_dir outputs/$j"
    bench.outputs.mkdir()
    bench.order("to 55", job="old")
    with following(bench.outputs) as follower:
        shell.type(f"for j in old a; do {job} 2>&1 | tee {log}; done")
        follower.until_run("old", has_losses_to(50))
        bench.order("to 1000", job="old")
        follower.until_run("old", has_losses_to(1000))
        bench.order("sys.exit()", job="old")
        follower.until_run("a", in_state("waiting"))
        assert set(follower.reports) <= {"old", "a"}
        bench.order("to 25")
        follower.until_run("a", has_losses_to(20))
    assert (steps(follower.reports["a"]), follower.reports["a"].findings) == ([10, 20], ())
    assert set(follower.alerts) <= {"old: finished"}
