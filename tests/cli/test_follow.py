"""`check --follow`, given one snapshot after another. No job is really ended here."""

import errno
import json
import signal
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from tests.support.builders import THEN, entries, hidden_nan, in_memory, wait_for
from tests.support.guarded import webhook
from tests.support.posed import ALIVE, fault, posed, saved, with_a_job
from tsmon.cli import follow
from tsmon.cli.common import settings_from
from tsmon.cli.parser import parse
from tsmon.model.evidence.remote import Remote
from tsmon.model.outlook import Outlook, Verdict
from tsmon.model.report import Snapshot, State, Status, Traits
from tsmon.model.run import Problem
from tsmon.recorder import recent

NOTE_ALERTS = "--exec", 'echo "$TSMON_EVENT $TSMON_RULE" >> alerts'
AT_THE_START = posed()
UNREAD = Problem(Path("/runs/other"), "permission denied", unread=True)


def later(step=200, **fields):
    return posed(history=entries(step), **fields)


def finished(**fields):
    return later(1000, state="finished", finished=True, has_saved_final=True, **fields)


def follower_of(*flags, clock=time.time):
    arguments = parse(["check", "/runs", "--follow", *flags])
    return follow.Follower(arguments, settings_from(arguments), clock)


def status_after(*arrivals, flags=(), patience=0):
    """Follow reports or snapshots. With `patience`, wait so long for the guard's actions."""
    follower = follower_of(*flags)
    for arrival in arrivals:
        follower.inbox.put(arrival if isinstance(arrival, Snapshot) else Snapshot((arrival,)))
    giving_up = threading.Timer(patience, follower.inbox.put, [None])
    giving_up.start()
    try:
        return follower.follow()
    finally:
        giving_up.cancel()
        follower.close(30)


@contextmanager
def following(*reports, flags=(), clock=time.time):
    """Follow on a thread. Gives a list that gets the exit status."""
    follower, statuses = follower_of(*flags, clock=clock), []
    for report in reports:
        follower.inbox.put(Snapshot((report,)))
    thread = threading.Thread(target=lambda: statuses.append(follower.follow()), daemon=True)
    thread.start()
    try:
        yield statuses
    finally:
        follower.inbox.put(None)
        thread.join(30)
        follower.close(30)


def noted():
    """What a restart would be told, even after a kill."""
    files = Path(recent.shelf_path(recent.ALERTS)).glob("*.json")
    return "".join(path.read_text() for path in files)


def alerts():
    """Those since the last call."""
    path = Path("alerts")
    sent = path.read_text().splitlines() if path.exists() else []
    path.unlink(missing_ok=True)
    return [alert.strip() for alert in sent]


def events_in(out):
    return [(event["event"], event["run"]["step"]) for event in map(json.loads, out.splitlines())]


WARNING = fault("overfitting", "warning")
GATES = {
    "an error ends the wait for one": ("finding", later(findings=[fault()]), 1),
    "a warning does not": ("finding", later(findings=[WARNING]), None),
    "unless it is the level": ("finding --fail-on warning", later(findings=[WARNING]), 1),
    "nor does the last step": ("finding", finished(), None),
    "nor an error of a run with no news": ("finding", posed(findings=[fault()]), None),
    "an error does not end the training": ("done", later(findings=[fault()]), None),
    "done": ("done", finished(), 0),
    "done with an error": ("done", finished(findings=[fault()]), 1),
    "done by a stop": ("done", later(state="stopped"), 0),
    "done, but a run is unread": ("done", Snapshot((finished(),), (UNREAD,)), 2),
    "done, but reading goes on": ("done", Snapshot((finished(),), pending=1), None),
    "finished": ("finished", finished(), 0),
    "a stop is no finish": ("finished", later(state="stopped"), 1),
}


@pytest.mark.parametrize(("until", "last", "status"), GATES.values(), ids=GATES)
def test_the_status_of_a_gate(until, last, status):
    assert status_after(AT_THE_START, last, flags=["--until", *until.split()]) == status


@pytest.mark.parametrize(
    ("until", "second"),
    [("finding", {"findings": [fault()]}), ("finished", {"state": "stopped"})],
)
def test_one_run_of_two_fails_a_gate(until, second):
    before = Snapshot((AT_THE_START, posed("second", entries(100, seed=1))))
    after = Snapshot((finished(), posed("second", entries(200, seed=1), **second)))
    assert status_after(before, after, flags=["--until", until]) == 1


def test_without_a_gate_it_prints_each_event_and_goes_on(capfd):
    broken = later(findings=[fault()])
    assert status_after(Snapshot(pending=1), AT_THE_START, broken, broken) is None
    out, err = capfd.readouterr()
    (printed,) = out.splitlines()
    assert "✖ run: zero-loss: It has zero-loss." in printed
    assert (err.count("following"), "following 1 run;" in err) == (1, True)


def test_json_has_an_event_on_each_line(capfd):
    status_after(AT_THE_START, later(findings=[fault()]), finished(), flags=["--json"])
    events = events_in(capfd.readouterr().out)
    assert events == [("finding", 200), ("state", 1000), ("resolved", 1000)]


def test_an_event_has_the_time_at_which_it_was_seen(capfd):
    with following(AT_THE_START, later(findings=[fault()]), flags=["--json"], clock=lambda: THEN):
        pass
    assert json.loads(capfd.readouterr().out)["time"] == "2023-11-14T22:13:20+00:00"


def test_a_summary_comes_when_its_time_has_passed(capfd, monkeypatch):
    follower = follower_of("--json", "--every", "1h")
    monkeypatch.setattr("time.monotonic", lambda: 1e12)
    for arrival in (Snapshot((AT_THE_START,)), None):
        follower.inbox.put(arrival)
    follower.follow()
    assert json.loads(capfd.readouterr().out)["event"] == "digest"


@pytest.mark.parametrize(("flags", "sent"), [([], []), (["--alert-verdicts"], ["verdict"])])
def test_a_verdict_is_sent_only_on_request(flags, sent):
    hopeless = later()._replace(outlook=Outlook("loss", None, Verdict.STOP, "It lags."))
    status_after(AT_THE_START, hopeless, flags=[*NOTE_ALERTS, *flags])
    assert alerts() == sent


@pytest.mark.parametrize(
    ("flags", "sent"),
    [([], ["finding zero-loss"]), (["--until", "done"], [])],
    ids=["no gate", "gate"],
)
def test_a_restart_sends_what_has_happened_meanwhile_unless_it_is_a_gate(flags, sent):
    status_after(AT_THE_START, flags=[*NOTE_ALERTS, *flags])
    status_after(later(findings=[fault()]), flags=[*NOTE_ALERTS, *flags])
    assert alerts() == sent


def test_a_restart_repeats_no_alert_even_after_one_that_read_nothing():
    status_after(AT_THE_START, later(findings=[fault()]), flags=NOTE_ALERTS)
    assert alerts() == ["finding zero-loss"]
    status_after(Snapshot(pending=1), flags=NOTE_ALERTS)
    status_after(later(findings=[fault()]), later(300, findings=[fault()]), flags=NOTE_ALERTS)
    assert alerts() == []


def test_a_restart_knows_how_far_a_quiet_run_had_come():
    status_after(AT_THE_START, later(), flags=NOTE_ALERTS)
    status_after(later(findings=[fault()]), flags=NOTE_ALERTS)
    assert alerts() == []


def test_an_action_is_noted_at_once_and_a_restart_does_not_repeat_it():
    flags, spoiled = [*NOTE_ALERTS, "--guard"], [fault(spoils=True)]
    with following(AT_THE_START, later(findings=spoiled), flags=flags):
        wait_for(lambda: "keep /runs/run" in noted(), 10)
    assert alerts() == ["finding zero-loss", "action"]
    with following(later(300, findings=spoiled), flags=flags):
        wait_for(lambda: '"step": 300' in noted(), 10)
    assert (alerts(), "keep /runs/run" in noted()) == ([], True)


def test_time_alone_can_end_a_gate(monkeypatch):
    monkeypatch.setattr(follow, "_RECHECK_SECONDS", 0.001)
    unsaved = later(1000, state="finished", checkpoints=(saved(500),), wrote_at=THEN)
    clock = count(THEN, 20).__next__
    with following(AT_THE_START, unsaved, flags=["--until", "done"], clock=clock) as statuses:
        assert wait_for(lambda: statuses, 10) == [0]
    assert clock() > THEN + 60


def test_it_does_not_begin_before_the_first_snapshot(capfd, monkeypatch):
    monkeypatch.setattr(follow, "_RECHECK_SECONDS", 0.001)
    looks = []
    with following(clock=lambda: looks.append(THEN) or THEN):
        wait_for(lambda: looks, 10)
    assert capfd.readouterr().err == ""


def test_an_address_is_a_target_too():
    with webhook() as server:
        status_after(AT_THE_START, flags=["--notify", server.url])
    assert "/runs/run" in noted()


def test_with_no_target_a_restart_begins_afresh(capfd):
    status_after(AT_THE_START)
    status_after(later(findings=[fault()]))
    assert capfd.readouterr().out == ""


def test_each_problem_is_told_once_and_so_is_a_host_that_is_back(capfd):
    problems = tuple(Problem(Path(name), "unreadable") for name in "dcbea")
    down, up = (posed(evidence=(Remote("box", is_stale),)) for is_stale in (True, False))
    status_after(Snapshot((down,), problems), Snapshot((up,), problems), up)
    said = capfd.readouterr().err.splitlines()[1:]
    assert said == [*(f"tsmon: {name}: unreadable" for name in "abcde"), said[-1]]
    assert said[-1] == "tsmon: box: connected again"


def test_the_monitors_failure_is_raised():
    follower = follower_of()
    for arrival in (LookupError("broken"), None):
        follower.inbox.put(arrival)
    with pytest.raises(LookupError, match="broken"):
        follower.follow()


@pytest.fixture
def ended(monkeypatch):
    targets = []
    monkeypatch.setattr("tsmon.actions.ending.is_a_kernel", lambda _: False)
    monkeypatch.setattr("tsmon.actions.guard.end", lambda job, *_: targets.append(job) or "Ended.")
    return targets


def with_nan_weights(step):
    report = in_memory(entries(step, **hidden_nan(150)))
    return with_a_job(report._replace(status=Status(State.RUNNING)))


HALT = fault("run-stopped", "warning", 230, metric=None, traits=Traits(spoils=False, is_halt=True))
STOPPED = with_a_job(later(230, state="stopped", findings=[HALT]))
BREAKDOWN = with_a_job(AT_THE_START), with_nan_weights(200), with_nan_weights(230), STOPPED


@pytest.mark.parametrize(
    ("flags", "actions", "status"),
    [([], [], 0), (["--guard"], ["keep"], 0), (["--stop-broken"], ["end", "keep"], 1)],
)
def test_a_gate_waits_for_the_guard_and_fails_if_that_has_ended_the_job(
    capfd, ended, flags, actions, status
):
    flags = ["--until", "done", "--json", *NOTE_ALERTS, *flags]
    assert status_after(*BREAKDOWN, flags=flags, patience=10) == status
    events = map(json.loads, capfd.readouterr().out.splitlines())
    assert sorted(event["action"]["name"] for event in events if "action" in event) == actions
    assert len(ended) == ("end" in actions)
    halt = [] if ended else ["finding run-stopped"]  # The guard's own alert tells of its doing.
    assert sorted(alerts()) == [*["action"] * len(actions), *halt, "finding zero-loss"]


def test_a_gate_fails_for_an_ended_job_beside_a_sound_run(ended):
    sound = [posed("a", entries(100, seed=1)), posed("a", entries(200, seed=1), state="stopped")]
    snapshots = [Snapshot((sound[report is STOPPED], report)) for report in BREAKDOWN]
    assert status_after(*snapshots, flags=["--until", "done", "--stop-broken"], patience=10) == 1


def test_another_fault_of_a_job_that_the_guard_has_ended_is_still_an_alert(ended):
    last = STOPPED._replace(findings=(HALT, WARNING))
    flags = ["--until", "done", "--stop-broken", *NOTE_ALERTS]
    status_after(*BREAKDOWN[:-1], last, flags=flags, patience=10)
    assert "finding overfitting" in alerts()


@pytest.mark.parametrize(
    ("evidence", "is_at_the_start", "is_shown"),
    [((ALIVE,), True, True), ((), True, False), ((ALIVE,), False, False)],
    ids=["alive", "no known job", "a download"],
)
def test_the_guard_looks_into_a_hang_only_if_the_run_is_really_trained(
    capfd, evidence, is_at_the_start, is_shown
):
    hung = posed("hung", entries(50, seed=1), state="hung", findings=[HALT], evidence=evidence)
    before = Snapshot((with_a_job(AT_THE_START), *[hung] * is_at_the_start))
    after = Snapshot((with_a_job(later(findings=[fault()])), hung))
    assert status_after(before, after, flags=["--until", "finding", "--guard"], patience=10) == 1
    assert ("hung: guard" in capfd.readouterr().out) == is_shown


@pytest.fixture
def full_disk(monkeypatch):
    """Gives a list that has an item once the output has been discarded."""

    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    discarded = []
    monkeypatch.setattr(follow, "write", refuse)
    monkeypatch.setattr("tsmon.cli.printing.discard_output", lambda: discarded.append(True))
    return discarded


@pytest.mark.parametrize("flags", [NOTE_ALERTS, ["--guard"]], ids=["alerts", "guard"])
def test_a_follower_with_more_to_do_than_print_outlives_a_full_disk(capfd, full_disk, flags):
    status_after(AT_THE_START, later(findings=[fault(), WARNING]), flags=flags)
    assert (capfd.readouterr().err.count("No space left"), full_disk) == (1, [True])


def test_one_that_only_prints_ends_there(full_disk):
    with pytest.raises(OSError, match="No space left"):
        status_after(AT_THE_START, later(findings=[fault()]))
    assert full_disk == []


class ScriptedMonitor:
    """Publishes some reports, and then has a signal arrive."""

    def __init__(self, reports, number):
        self._reports, self._number, self.is_stopped = reports, number, False

    def start(self, publish, fail):
        for report in self._reports:
            publish(Snapshot((report,)))
        signal.getsignal(self._number)(self._number, None)

    def stop(self):
        self.is_stopped = True


@pytest.fixture
def own_signals():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(
    ("flags", "number", "status"),
    [
        ([], signal.SIGINT, 0),
        (["--until", "done"], signal.SIGTERM, 143),
        (["--until", "finished"], signal.SIGTERM, 143),
        (["--until", "finding"], signal.SIGTERM, 1),
    ],
)
def test_a_signal_is_no_end_of_training_and_the_last_alert_is_still_sent(
    tsmon, monkeypatch, own_signals, flags, number, status
):
    monitor = ScriptedMonitor([AT_THE_START, later(findings=[fault()])], number)
    monkeypatch.setattr(follow, "monitor_of", lambda *_: monitor)
    assert tsmon("check", "--follow", *NOTE_ALERTS, *flags).status == status
    assert (alerts(), monitor.is_stopped) == (["finding zero-loss"], True)
    assert signal.getsignal(number) == signal.SIG_DFL


@pytest.mark.parametrize(("command", "status"), [("echo $TSMON_RULE > alerts", 0), ("false", 1)])
def test_a_test_alert_tells_whether_it_arrived(tsmon, command, status):
    assert tsmon("check", "--test-alert", "--exec", command).status == status
    assert alerts() == ([] if status else ["test-alert"])
