"""`HOST:PATH`. The tests that take `ssh` also run against a real sshd, in `make test-cluster`."""

import contextlib
import shutil
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support.builders import (
    SAMPLES,
    entries,
    hidden_nan,
    rules,
    save,
    steps,
    wait_for,
    write_events,
)
from tests.support.following import followed
from tests.support.local_ssh import LocalSsh
from tests.support.real_sshd import HOST, Sshd
from tests.support.recordings import GPU, RankFile
from tests.support.screen import watching
from tests.support.sweeps import write_sweep
from tests.support.terminal import Terminal
from tsmon.alerts.events import Event
from tsmon.cli.hosts import connected, monitor_of
from tsmon.model.report import State
from tsmon.model.run_id import RunId
from tsmon.output.run_state import state_word
from tsmon.remote.places import Places, format_place, parse_place, places
from tsmon.settings import Settings
from tsmon.ui.remembered import ViewFile

REAL = pytest.param("sshd", marks=pytest.mark.cluster)
TSMON = [sys.executable, "-m", "tsmon"]
GRPO = Path(__file__).parents[1] / "data" / "grpo"
REFUSED = "echo 'ssh: connect to host box port 22: Connection refused' >&2; exit 255"


@pytest.fixture
def local(tmp_path, monkeypatch):
    stand_in = LocalSsh(tmp_path / ".ssh")
    monkeypatch.setenv("PATH", stand_in.path)
    return stand_in


@pytest.fixture
def sshd(monkeypatch):
    with Sshd() as server:
        monkeypatch.setenv("PATH", server.path)
        yield server


@pytest.fixture(params=["local", REAL])
def ssh(request):
    return request.getfixturevalue(request.param)


@contextlib.contextmanager
def following(*paths):
    settings = Settings(interval=0.05)
    with (
        connected(paths, settings, follows=True) as hosts,
        followed(monitor_of(paths, settings, hosts)) as follower,
    ):
        yield follower


@contextlib.asynccontextmanager
async def watching_hosts(*paths):
    settings = Settings(interval=0.05)
    with connected(paths, settings, follows=True) as hosts:
        monitor = monitor_of(paths, settings, hosts)
        async with watching(None, monitor=monitor, view_file=ViewFile(paths)) as screen:
            yield screen


def far_ends(parent=None):
    """The `tsmon stream` processes of this test, whether its own children or its sshd's."""
    found = []
    for process in (parent or psutil.Process()).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] if process.cmdline()[-3:] == ["-m", "tsmon", "stream"] else []
    return found


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def live_run(folder, last=100):
    began = time.time() - last
    return write_events(folder, entries(last), began=began, arguments={"logging_steps": 10})


@pytest.mark.parametrize(
    ("path", "host", "there"),
    [
        ("box:out", "box", "out"),
        ("me@gpu-1.lab:/a b/c:d", "me@gpu-1.lab", "/a b/c:d"),
        ("box:", "box", "."),
        ("[::1]:~/out", "::1", "~/out"),
    ],
)
def test_a_path_names_its_host_as_for_scp(path, host, there):
    assert places([path]) == Places([], {host: [there]})


@pytest.mark.parametrize(
    "path", ["./a:b", "/a:b", "out/10:30", "s3://bucket/x", "-oBatchMode=no:x", "a b:x", "$(a):x"]
)
def test_other_paths_are_here(path):
    assert places([path]) == Places([path], {})


@pytest.mark.parametrize("host", ["box", "me@gpu-1.lab", "me@::1"])
def test_a_hosts_path_is_spelt_so_that_it_can_be_read_again(host):
    path = RunId("files", Path("/out/a:b"), host)
    assert parse_place(format_place(path)) == path != parse_place("/out/a:b")
    assert places([format_place(path)]).on_hosts == {host: ["/out/a:b"]}


def test_a_local_path_that_exists_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lr:3e-4").mkdir()
    assert places(["lr:3e-4"]).on_hosts == {}


def test_the_list_of_a_host_is_the_local_one_but_for_host_and_times(ssh, tsmon, tmp_path):
    runs = shutil.copytree(SAMPLES, tmp_path / "runs")
    here, there = (tsmon("list", path, "--json") for path in (runs, f"{HOST}:{runs}"))
    assert (there.status, there.err) == (here.status, here.err)
    unlike = dict.fromkeys(("host", "age_seconds", "eta_seconds"))
    assert len(here.runs) > 5
    assert any(run["attempts"] for run in here.runs.values())
    assert [run | unlike for run in there.runs.values()] == [
        run | unlike for run in here.runs.values()
    ]
    assert {run["host"] for run in there.runs.values()} == {HOST}


def test_a_pattern_is_expanded_on_the_host(ssh, tsmon, tmp_path):
    for seed, name in enumerate(("lr1", "lr2", "other", "a[1]")):
        save(tmp_path / name, entries(100, seed=seed))
    found = tsmon("list", f"{HOST}:{tmp_path}/lr*", f"{HOST}:{tmp_path}/a[1]", "--json")
    assert sorted(found.runs) == ["a[1]", "lr1", "lr2"]
    missing = tsmon("list", f"{HOST}:{tmp_path}/none*")
    assert (missing.status, "none*" in missing.err) == (2, True)


@pytest.mark.parametrize("command", ["check", "export", "plot"])
def test_each_command_prints_what_it_would_there(local, tsmon, command):
    run = SAMPLES / "nan_hidden"
    assert tsmon(command, f"{HOST}:{run}")[:2] == tsmon(command, run)[:2]


def test_a_sweep_there_gets_the_verdicts_that_it_would_here(local, tsmon, tmp_path):
    sweep = write_sweep(tmp_path / "sweep")
    here = tsmon("list", sweep, "--filter", "verdict=stop", "--json").runs
    there = tsmon("list", f"{HOST}:{sweep}", "--filter", "verdict=stop", "--json").runs
    assert here and list(there) == list(here)


def test_runs_of_two_hosts_are_compared_and_reported(local, tsmon, tmp_path):
    paths = [f"{host}:{SAMPLES / 'overfitting'}" for host in "ab"]
    compared = tsmon("compare", *paths)
    assert tsmon("report", *paths, "-o", tmp_path / "report.html").status == compared.status == 0
    for text in (compared.out, (tmp_path / "report.html").read_text()):
        assert "a:overfitting" in text and "b:overfitting" in text


def test_hosts_with_the_same_path_mix_with_local_runs(local, tsmon, tmp_path):
    RankFile(tmp_path / "out/run", time.time() - 95).train(95, gpu=GPU)
    out = tmp_path / "out"
    runs = tsmon("list", out, f"a:{out}", f"b:{out}", "--json").runs
    assert {name: run["host"] for name, run in runs.items()} == {
        "run": "node-2",
        "a:run": "a",
        "b:run": "b",
    }
    assert all(run["gpus"] == [GPU] and run["process"]["pid"] == 7 for run in runs.values())


def test_paths_stay_data_and_share_a_connection(ssh, tsmon, tmp_path):
    names = ["a b; touch made", "$(touch made)", "-rf", "'\"\n*"]
    for seed, name in enumerate(names):
        save(tmp_path / name, entries(100, seed=seed))
    result = tsmon("list", "--json", *(f"{HOST}:{tmp_path / name}" for name in names))
    assert sorted(result.runs) == sorted(names)
    if isinstance(ssh, LocalSsh):
        assert ssh.words[-3:] == ["--", HOST, "tsmon stream"]
    else:
        assert (ssh.folder / "sshd.log").read_text().count("Accepted publickey") == 1


def test_a_tilde_is_the_home_there(local, tsmon, tmp_path):
    save(tmp_path / "home/out/run", entries(100))
    local.at_login(HOST, f"export HOME={tmp_path}/home")
    assert list(tsmon("list", f"{HOST}:~/out", "--json").runs) == ["run"]


@pytest.mark.parametrize(
    ("login", "cause", "cure"),
    [
        (REFUSED, "Connection refused", "check that `ssh bad"),
        ("echo 'sh: tsmon: not found' >&2; exit 127", "no tsmon there", '[hosts] "bad"'),
        ("echo \"error: invalid choice: 'stream'\" >&2; exit 2", "an older tsmon", "one there"),
        ("echo tsmon-stream 9.0 2-0 1; exec cat", "tsmon 9.0 there", "the one here to 9.0"),
        ("echo tsmon-stream 0.0.9 2-0 1; exec cat", "tsmon 0.0.9 there", "the one there to"),
        ("echo Bad configuration option: remotecommand >&2; exit 255", "too old", "OpenSSH 7.6"),
        ("echo 'me@bad: Permission denied (publickey).' >&2; exit 255", "denied", "`ssh bad`"),
        ("exec yes Welcome", "endless text", "only when it is interactive"),
    ],
)
def test_a_bad_host_is_one_message_and_the_rest_go_on(local, tsmon, tmp_path, login, cause, cure):
    save(tmp_path / "run", entries(100))
    local.at_login("bad", login)
    result = tsmon("list", "bad:out", tmp_path / "run", "--json")
    (message,) = result.err.splitlines()
    assert message.startswith("tsmon: bad: ")
    assert cause in message
    assert cure in message
    assert (result.status, list(result.runs)) == (2, ["run"])


def test_a_banner_is_named_and_skipped(local, tsmon):
    local.at_login(HOST, r"printf 'Welcome \033[31mto the box\nno line end'")
    result = tsmon("list", f"{HOST}:{SAMPLES / 'nan_hidden'}", "--json")
    assert (result.status, list(result.runs)) == (0, ["nan_hidden"])
    assert "skipped what the login printed (Welcome" in result.err
    assert "\033" not in result.err


def test_a_missing_path_is_named_with_its_host(local, tsmon):
    result = tsmon("check", f"{HOST}:/no/such")
    assert result.status == 2
    assert result.err == f"tsmon: {HOST}:/no/such: no such file or directory\n"


def test_the_far_command_is_a_setting_that_a_stray_file_cannot_give(local, tsmon, tmp_path):
    local.at_login(HOST, REFUSED)
    with open("tsmon.toml", "w") as stray:
        stray.write(f'[hosts]\n{HOST} = "~/venv/bin/tsmon"\n')
    assert "[hosts] is ignored" in tsmon("list", f"{HOST}:out").err
    assert local.words[-1] == "tsmon stream"
    tsmon("list", f"me@{HOST}:out", "--config", "tsmon.toml")
    assert local.words[-1] == "~/venv/bin/tsmon stream"


@pytest.mark.parametrize("command", ["keep", "save", "stop", "checkpoints"])
def test_a_command_that_needs_the_files_says_where_to_run_it(local, tsmon, command):
    result = tsmon(command, f"{HOST}:out")
    assert (result.status, f"ssh {HOST} tsmon" in result.err) == (2, True)


def test_a_killed_connection_recovers_with_no_point_lost_or_doubled(ssh, tmp_path):
    writer = live_run(tmp_path / "run")
    history = entries(300, **hidden_nan(200))
    with following(f"{HOST}:{tmp_path / 'run'}") as follower:
        writer.log(history[10])
        follower.until_run("run", lambda report: report.run.step == 110)
        (far_end,) = far_ends()
        (client,) = (p for p in psutil.Process().children() if "stream" in p.cmdline()[-1])
        client.kill()
        follower.until_run("run", lambda report: state_word(report) == "stale")
        stale = follower.reports["run"]
        assert (stale.status.state, steps(stale)[-1], stale.flags) == (State.RUNNING, 110, [])
        wait_for(lambda: is_gone(far_end))

        for entry in history[11:]:
            writer.log(entry)
        follower.until_run("run", lambda report: report.run.step == 300)
    assert steps(follower.reports["run"]) == list(range(10, 301, 10))
    assert (follower.alerts, follower.snapshot.problems) == (["run: zero-loss"], ())
    assert Event("state", 0, stale).variables()["TSMON_PATH"] == f"{HOST}:{tmp_path / 'run'}"


def test_a_silent_link_is_dropped_and_a_host_that_stays_away_is_alerted(
    local, tmp_path, monkeypatch
):
    live_run(tmp_path / "run")
    monkeypatch.setattr("tsmon.remote.wire.PULSE_SECONDS", 0.05)
    monkeypatch.setattr("tsmon.remote.link.LOST_SECONDS", 0.1)
    monkeypatch.setattr("tsmon.remote.ssh._EXIT_SECONDS", 0.1)
    with following(f"{HOST}:{tmp_path / 'run'}") as follower:
        local.at_login(HOST, REFUSED)
        far_ends()[0].suspend()
        monkeypatch.setattr("tsmon.remote.link._SILENT_SECONDS", 0.2)
        follower.until(lambda: follower.alerts)
        assert follower.alerts == ["run: host-lost"]
        assert follower.reports["run"].status.state is State.RUNNING
        assert "no answer" in follower.snapshot.problems[0].message

        save(tmp_path / "run", entries(1000))
        monkeypatch.setattr("tsmon.remote.link._SILENT_SECONDS", 60)
        local.at_login(HOST, "")
        follower.until_run("run", lambda report: not report.run.is_stale)
    assert follower.alerts == ["run: host-lost", "run: finished"]
    assert rules(follower.reports["run"]) == {}


async def test_the_screen_never_takes_a_hosts_run_for_the_local_one_of_its_path(local, tmp_path):
    run = shutil.copytree(GRPO, tmp_path / "grpo")
    save(run, entries(1000, reward=lambda *_: 1, reward_std=lambda *_: 1))
    paths = str(run), f"{HOST}:{run}"
    async with watching_hosts(*paths) as screen:
        await screen.press("s", *"name", "enter", "g")
        assert f"{HOST}:grpo" in screen.row("▶")
        for key, action in {"ctrl+k": "keep", "S": "save", "X": "stop"}.items():
            await screen.press(key)
            await screen.shows(f"This run is on {HOST}. Run there: tsmon {action}")
        await screen.press("9")
        await screen.shows("completions are not sent over ssh")
        await screen.press("escape", "H")
    async with watching_hosts(*paths) as screen:
        assert [report.run.name for report in screen.app.session.rows] == ["grpo"]
        assert "1 hidden" in screen.rows[0]


def test_a_view_of_a_host_is_the_same_from_any_folder(tmp_path, monkeypatch):
    first = ViewFile([f"{HOST}:out"]).path
    monkeypatch.chdir(tmp_path)
    assert ViewFile([f"{HOST}:out/"]).path == first
    assert first not in (ViewFile(["other:out"]).path, ViewFile(["out"]).path)


def test_the_screen_shows_a_host_and_leaves_no_process(ssh, tmp_path):
    live_run(tmp_path / "run")
    with Terminal([*TSMON, "watch", f"{HOST}:{tmp_path / 'run'}"]) as terminal:
        terminal.shows("step 100 of 1000", f"on {HOST}")
        helpers = [*terminal.family()[1:], *far_ends()]
        terminal.send(b"q")
        assert terminal.wait_for_exit() == 0
    assert helpers
    wait_for(lambda: all(map(is_gone, helpers)))


def test_no_process_outlives_a_tsmon_that_is_killed(ssh, tmp_path):
    live_run(tmp_path / "run")
    with Terminal([*TSMON, "check", "--follow", f"{HOST}:{tmp_path / 'run'}"]) as terminal:
        terminal.wait_for("following 1 run")
        helpers = [*terminal.family()[1:], *far_ends()]
        terminal.process.kill()
        terminal.process.wait()
    assert helpers
    wait_for(lambda: all(map(is_gone, helpers)))


@pytest.mark.cluster
class TestWithARealServer:
    def test_a_new_point_arrives_within_two_seconds(self, sshd, tmp_path):
        writer = live_run(tmp_path / "run")
        with Terminal([*TSMON, "watch", f"{HOST}:{tmp_path / 'run'}"]) as terminal:
            terminal.shows("step 100 of")
            for entry in entries(150, first=110):
                writer.log(entry)
                terminal.shows(f"step {entry['step']} of", seconds=2)

    def test_a_passphrase_is_asked_for_before_the_screen_opens(self, sshd):
        sshd.run("ssh-keygen", "-p", "-P", "", "-N", "open sesame", "-f", sshd.folder / "key")
        with Terminal([*TSMON, "watch", f"{HOST}:{SAMPLES / 'nan_hidden'}"]) as terminal:
            terminal.wait_for("Enter passphrase")
            assert "\x1b[?1049h" not in terminal.text
            terminal.send(b"open sesame\n")
            terminal.shows("zero-loss")

    def test_a_changed_host_key_is_refused(self, sshd, tsmon):
        (sshd.folder / "known_hosts").write_text(f"{HOST} {(sshd.folder / 'key.pub').read_text()}")
        result = tsmon("list", f"{HOST}:{SAMPLES}")
        assert (result.status, result.out) == (2, "")
        assert "Host key verification failed" in result.err

    def test_a_jump_host_in_the_users_config_is_used(self, sshd, tsmon):
        sshd.add_host("inner", ProxyJump=HOST)
        assert tsmon("list", f"inner:{SAMPLES / 'nan_hidden'}", "--json").runs
        assert (sshd.folder / "sshd.log").read_text().count("Accepted publickey") == 2

    def test_a_host_with_no_tsmon_says_so(self, sshd, tsmon):
        (sshd.folder / "far/tsmon").unlink()
        assert "no tsmon there" in tsmon("list", f"{HOST}:out").err
