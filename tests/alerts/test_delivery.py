"""Against an HTTP server of the test's own on loopback, and real subprocesses."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.support.builders import (
    THEN,
    entries,
    hidden_nan,
    in_memory,
    save,
    wait_for,
    write_console,
    write_events,
)
from tests.support.guarded import webhook
from tsmon import debug
from tsmon.alerts.dispatcher import Dispatcher, Timing
from tsmon.alerts.events import Event
from tsmon.alerts.notifier import Notifier
from tsmon.alerts.pending import PendingAlert
from tsmon.settings import Settings

HOSTILE = "$(touch x); @everyone"
BROKEN = entries(3000, total=3000, **hidden_nan(150))
QUICK = Timing(command=0.3, retries=(0.01,))


@pytest.fixture
def server():
    with webhook() as http:
        yield http


@contextmanager
def following(folder, *flags, output="out"):
    command = [sys.executable, "-m", "tsmon", "check", folder, "--follow", "--json"]
    command += ["--interval", "0.05", *flags]
    with (
        open(output, "w") as out,
        open("err", "w") as err,
        subprocess.Popen(command, stdout=out, stderr=err) as process,
    ):
        try:
            wait_for(lambda: "following" in Path("err").read_text())
            yield process
        finally:
            process.kill()


def printed():
    """The events so far, without one that is only half written."""
    *whole, _ = Path("out").read_text().split("\n")
    return [json.loads(line) for line in whole]


def train(folder, history):
    """Save twice, and let the follower see the run in between."""
    save(folder, history[:10])
    wait_for(printed)
    save(folder, history)


def alert(name="run"):
    report = in_memory(BROKEN[:20], name=name)
    return Event("finding", time.time(), report, report.flags[0], alerts=True)


def test_one_fault_is_one_alert_across_twenty_checkpoints_and_its_name_stays_text(tmp_path, server):
    run = tmp_path / HOSTILE
    save(run, BROKEN[:10], 3000)
    command = 'cat >> events; printf "%s|%s\\n" "$TSMON_RUN" "$TSMON_RULE" >> variables'
    with following(tmp_path, "--notify", server.url, "--exec", command) as process:
        save(run, BROKEN[:20], 3000)
        wait_for(lambda: server.delivered)
        for length in range(30, 230, 10):
            save(run, BROKEN[:length], 3000, keep=3)
        save(run, BROKEN, 3000)
        wait_for(lambda: any(event["run"]["state"] == "finished" for event in printed()))
        process.terminate()
        assert process.wait(30) == 0
    assert [body["title"] for body in server.delivered] == [
        f"tsmon: {HOSTILE}: {what}" for what in ("zero-loss", "finished")
    ]
    assert Path("variables").read_text() == f"{HOSTILE}|zero-loss\n{HOSTILE}|\n"
    event = json.loads(Path("events").read_text().splitlines()[0])
    assert event in printed()
    assert (event["schema"], event["event"], event["finding"]["first_step"]) == (1, "finding", 150)
    assert event["run"] == {"name": HOSTILE, "path": str(run), "state": "running", "step": 200}
    assert not os.path.exists("x")


def test_until_finding_stops_a_job(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as job:
        writer = write_console(tmp_path, BROKEN[:10])
        with following(tmp_path, "--until", "finding", "--exec", f"kill {job.pid}") as process:
            writer.print_entry(BROKEN[14], 150)
            assert (process.wait(30), job.wait(30)) == (1, -15)


def test_until_finding_spares_a_requeued_job_that_is_now_healthy(tmp_path):
    for step in (100, 200):
        save(tmp_path, BROKEN[: step // 10], at=THEN + step)
    crashed = write_console(tmp_path, BROKEN[:25], at=THEN + 250)
    crashed.print("\nTraceback (most recent call last):\n  File x\nOSError: no\n")
    with following(tmp_path, "--until", "finding") as process:
        writer = write_console(tmp_path, [])
        wait_for(printed)  # It has seen the new attempt begin, with the old NaN still on disk.
        for entry in entries(1000, first=110, seed=1):
            writer.print_entry(entry, entry["step"])
        save(tmp_path, BROKEN[:10] + entries(1000, first=110, seed=1))
        wait_for(lambda: printed()[-1]["run"]["state"] == "finished")
        process.terminate()
        assert process.wait(30) == 0
    assert {event["event"] for event in printed()} == {"state"}


@pytest.mark.parametrize(("history", "status"), [(entries(1000), 0), (BROKEN[:100], 1)])
def test_until_done_waits_for_a_folder_and_judges_only_new_runs(tmp_path, history, status):
    write_events(tmp_path / "old", BROKEN[:30])
    with following(tmp_path, "--until", "done") as process:
        train(tmp_path / "new", history)
        assert process.wait(30) == status


def deliver(events, timing=QUICK, **settings):
    complaints = []
    dispatcher = Dispatcher(Settings(**settings), complaints.append, timing=timing)
    dispatcher.send(events)
    dispatcher.close(30)
    return complaints


def test_a_notification_outlasts_an_outage(server):
    server.statuses = [500] * 12
    assert deliver([alert()], notify=(server.url,)) == [
        "notification 1 (json) cannot be delivered; tsmon keeps trying"
    ]
    assert len(server.delivered) == 1
    assert "Loss is 0 since step 150" in server.delivered[0]["message"]


def test_a_notifier_that_stays_down_is_reported_without_its_secret(server, capfd, caplog):
    server.statuses = [500] * 999
    complaints = deliver([alert()], QUICK._replace(retrying=1), notify=(server.url,))
    assert complaints[-1].startswith("notification 1 (json) could not be delivered")
    assert complaints[-1].endswith("dropped 1 alert")
    assert "s3cret" not in "".join(capfd.readouterr()) + caplog.text


def test_a_fresh_alert_is_not_given_up_with_an_old_one(server, monkeypatch):
    now, send = time.time(), Notifier.send
    later = SimpleNamespace(time=lambda: now + 200, monotonic=time.monotonic)

    def send_slowly(notifier, alerts):
        monkeypatch.setattr("tsmon.alerts.dispatcher.time", later)
        return send(notifier, alerts)

    monkeypatch.setattr(Notifier, "send", send_slowly)
    server.statuses = [500]
    old = alert("old")._replace(time=now - QUICK.retrying + 100)
    (complaint,) = deliver([old, alert("fresh")], notify=(server.url,))
    assert complaint.endswith("dropped 1 alert")
    assert [body["title"] for body in server.delivered] == ["tsmon: fresh: zero-loss"]


def test_closing_cuts_one_wait_short_and_not_those_after_it(monkeypatch):
    tries = []
    failing = SimpleNamespace(label="notification 1", send=tries.append)
    monkeypatch.setattr("tsmon.alerts.dispatcher.Notifier", lambda *_: failing)
    timing = Timing(retries=(3600,), gathering=0)
    dispatcher = Dispatcher(Settings(notify=("json://127.0.0.1",)), print, timing=timing)
    dispatcher.send([alert()])
    wait_for(lambda: tries)
    dispatcher.close(0.1)
    assert wait_for(lambda: len(tries) - 1) == 1


def test_a_notifier_that_raises_is_logged_without_its_secret(monkeypatch, caplog, server):
    def notify(*_, **__):
        raise LookupError(server.url)

    notifier = Notifier(server.url, 1)
    monkeypatch.setattr(notifier._apprise, "notify", notify)
    monkeypatch.setattr(debug.log, "handlers", [caplog.handler])
    assert not notifier.send([PendingAlert.of(alert())])
    assert "raise LookupError" in caplog.text
    assert "s3cret" not in caplog.text


def test_fifty_runs_that_die_together_make_one_notification(server):
    deliver([alert(f"run{n}") for n in range(50)], notify=(server.url,))
    assert [body["title"] for body in server.delivered] == ["tsmon: 50 alerts for 50 runs"]


def test_a_chat_service_is_not_handed_a_mention(monkeypatch):
    notifier, sent = Notifier("discord://1234567890/" + "t" * 30, 1), []
    monkeypatch.setattr(notifier._apprise, "notify", lambda *texts, **_: sent.extend(texts))
    notifier.send([PendingAlert.of(alert("@everyone <!channel>"))])
    assert "@\u200beveryone <\u200b!channel>" in sent[1]


def test_a_command_that_hangs_or_fails_is_ended_and_reported():
    complaints = deliver([alert()], exec=("sleep 600 & echo $! > pid; wait", "exit 3"))
    assert sorted(complaints) == [
        "--exec command 1 was ended after 0.3 s",
        "--exec command 2 exited with status 3",
    ]
    pid = int(Path("pid").read_text())
    wait_for(
        lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    )


def test_a_test_alert(tsmon, server):
    assert tsmon("watch", "--test-alert", "--notify", server.url).status == 0
    assert "This is a test" in server.delivered[0]["message"]
    assert tsmon("check", "--test-alert", "--exec", "false").status == 1


@pytest.mark.parametrize(
    "flags", [("--notify", "nosuch://s3cret"), ("--notfy=json://s3cret@127.0.0.1",)]
)
def test_a_mistake_does_not_show_the_secret(tsmon, flags):
    result = tsmon("check", "--follow", *flags)
    assert (result.status, "s3cret" in result.err) == (2, False)


def test_without_apprise_it_says_how_to_install_it(tsmon, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    result = tsmon("check", "--follow", "--notify", "json://127.0.0.1")
    assert "pip install apprise" in result.err


@pytest.mark.parametrize(("until", "status"), [("done", 0), ("finished", 1)])
def test_until_finished_fails_for_a_run_that_was_interrupted(tmp_path, until, status):
    writer = write_console(tmp_path, entries(100))
    with following(tmp_path, "--until", until) as process:
        writer.print_entry(entries(110)[-1], 110)
        writer.print(
            '\nTraceback (most recent call last):\n  File "transformers/trainer.py", line 9, in '
            "train\nKeyboardInterrupt\n"
        )
        assert process.wait(30) == status


def test_until_finished_passes_for_one_that_finished_but_not_for_a_signal(tmp_path):
    with following(tmp_path, "--until", "finished") as process:
        process.terminate()
        assert process.wait(30) == 143
    with following(tmp_path, "--until", "finished") as process:
        train(tmp_path / "new", entries(1000))
        assert process.wait(30) == 0


def test_digests_reach_every_target_while_a_bad_name_is_said_once(tmp_path, server):
    write_console(tmp_path / "run", entries(100))
    flags = ("--every", "2s", "--notify", server.url, "--flag-if", "kl>2")
    with following(tmp_path, *flags, "--exec", 'echo "$TSMON_EVENT" >> kinds'):
        wait_for(lambda: server.delivered and len(printed()) > 1 and Path("kinds").exists())
    assert server.delivered[0]["title"] == "tsmon: digest of 1 live run"
    event = printed()[0]
    assert (event["event"], event["run"], event["runs"][0]["step"]) == ("digest", None, 100)
    assert Path("kinds").read_text().startswith("digest\n")
    assert Path("err").read_text().count("no run has 'kl'") == 1


@pytest.mark.parametrize("period", ["2", "0s", "-1h", "2 hours", "1h30", "nans", ""])
def test_a_period_needs_a_unit_and_a_size(tsmon, period):
    result = tsmon("check", "--follow", f"--every={period}")
    assert (result.status, "such as 90s, 2h" in result.err) == (2, True)


def test_a_digest_needs_follow(tsmon):
    assert "--every needs --follow" in tsmon("check", "--every", "1h30m").err


def test_a_long_message_is_split_to_fit_its_service(server):
    address = f"rocket://aaa%2Fbbb@127.0.0.1:{server.server_port}/?mode=webhook"
    assert deliver([alert(f"run{n}") for n in range(15)], notify=(address,)) == []
    texts = [body["text"] for body in server.delivered]
    assert len(texts) > 1
    assert max(map(len, texts)) <= 1000
    assert "run14" in texts[-1]


@pytest.mark.parametrize(("flags", "status"), [(("--exec", "cat >> events"), 1), ((), 2)])
def test_a_full_disk_ends_only_a_follower_that_has_no_target(tmp_path, flags, status):
    writer = write_console(tmp_path, BROKEN[:10])
    with following(tmp_path, "--until", "finding", *flags, output="/dev/full") as process:
        writer.print_entry(BROKEN[14], 150)
        assert process.wait(30) == status
    assert not flags or "zero-loss" in Path("events").read_text()
