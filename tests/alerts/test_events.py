"""Each form of an event and of a digest, whole."""

import json
import time
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import THEN
from tests.support.guarded import webhook
from tests.support.stated_reports import FAULT, PROCESS, flag, report_at, saved_at
from tsmon.alerts.digest import Digest
from tsmon.alerts.events import Event
from tsmon.alerts.notifier import Notifier, compose
from tsmon.alerts.pending import PendingAlert
from tsmon.model.action_result import ActionResult
from tsmon.model.evidence.remote import Remote
from tsmon.model.outlook import Outlook, Verdict
from tsmon.model.report import State
from tsmon.text.lines import plain

SAVES = saved_at(100), saved_at(200)
SPOILING = replace(FAULT, checkpoint_before=SAVES[0].path)
WARNING = flag("slowdown", "warning")
REPORT = report_at(300, SPOILING, checkpoints=SAVES, process=PROCESS)
KEPT = ActionResult("keep", "Kept it.", is_done=True, checkpoint=Path("/kept-100"))
NOT_ENDED = ActionResult("end", "Could not.", is_done=False)
BEHIND = REPORT._replace(outlook=Outlook("loss", verdict=Verdict.STOP, reason="It is behind."))
STAMP = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(THEN))
PLACE = "On gpu-3, at step 300 of 1000."
UNSET = dict.fromkeys(
    [f"TSMON_{name}" for name in ("RUN", "PATH", "STATE", "STEP", "RULE", "SEVERITY", "HOST")], ""
) | {"TSMON_CHECKPOINT": ""}

FORMS = {
    "error": (
        Event("finding", THEN, REPORT, SPOILING),
        ("✖ run: zero-loss: It is wrong. Mend it.", "failure"),
        ["It is wrong.", f"{PLACE} Last good checkpoint: checkpoint-100.", "Mend it."],
    ),
    "warning": (
        Event("finding", THEN, REPORT, WARNING),
        ("▲ run: slowdown: It is wrong. Mend it.", "warning"),
        ["It is wrong.", f"{PLACE} Newest checkpoint: checkpoint-200.", "Mend it."],
    ),
    "state": (
        Event("state", THEN, report_at(300)),
        ("· run: Running at step 300 of 1000. ", "success"),
        ["Running at step 300 of 1000."],
    ),
    "verdict": (
        Event("verdict", THEN, BEHIND),
        ("· run: worth stopping: It is behind. Stopping saves 700 steps. ", "info"),
        ["It is behind. Stopping saves 700 steps.", "On gpu-3."],
    ),
    "action": (
        Event("action", THEN, REPORT, result=KEPT),
        ("· run: guard: Kept it. ", "info"),
        ["Kept it.", "On gpu-3."],
    ),
    "failed action": (
        Event("action", THEN, REPORT, result=NOT_ENDED),
        ("▲ run: guard: Could not. ", "failure"),
        ["Could not.", "On gpu-3."],
    ),
}


@pytest.mark.parametrize(("event", "printed", "notified"), FORMS.values(), ids=FORMS)
def test_an_event_is_printed_and_notified(event, printed, notified):
    line, mood = printed
    assert ([*map(plain, event.lines())], event.mood) == ([f"{STAMP} {line}"], mood)
    assert event.in_full() == [*notified, "/runs/run"]


def test_a_resolved_finding_is_printed_with_no_advice():
    (line,) = Event("resolved", THEN, REPORT, SPOILING).lines()
    assert plain(line) == f"{STAMP} · run: zero-loss: No longer active. "


def test_a_command_gets_every_variable_with_its_host_and_no_escape():
    finding = replace(SPOILING, message="\x1b[2J")
    report = report_at(300, Remote("box"), name="a\tb", path=Path("/runs/run"))
    assert Event("finding", THEN, report, finding).variables() == {
        "TSMON_EVENT": "finding",
        "TSMON_RUN": "a\\tb",
        "TSMON_PATH": "box:/runs/run",
        "TSMON_STATE": "running",
        "TSMON_STEP": "300",
        "TSMON_RULE": "zero-loss",
        "TSMON_SEVERITY": "error",
        "TSMON_MESSAGE": "\\x1b[2J",
        "TSMON_HOST": "box",
        "TSMON_CHECKPOINT": "box:/runs/run/checkpoint-100",
    }


def test_a_failed_action_names_no_checkpoint():
    event = Event("action", THEN, REPORT, result=NOT_ENDED)
    assert event.variables()["TSMON_CHECKPOINT"] == ""
    assert json.loads(event.to_json()) == {
        "schema": 1,
        "event": "action",
        "time": "2023-11-14T22:13:20+00:00",
        "run": {"name": "run", "path": "/runs/run", "state": "running", "step": 300},
        "finding": None,
        "message": "Could not.",
        "host": "gpu-3",
        "checkpoint": None,
        "action": {"name": "end", "done": False},
    }


def test_an_alert_waits_for_delivery_in_all_its_forms():
    event = Event("state", THEN, report_at(1000, State.FINISHED, Remote("box")))
    assert PendingAlert.of(event)._asdict() == {
        "time": THEN,
        "headline": "run: finished",
        "mood": "success",
        "runs": ("box:/runs/run",),
        "in_full": ("Finished at step 1000 of 1000.", "On box.", "box:/runs/run"),
        "in_brief": "run: finished. Finished at step 1000 of 1000. On box.",
        "json": event.to_json(),
        "variables": event.variables(),
    }


def test_a_digest_names_each_runs_host_and_flags():
    digest = Digest(THEN, [report_at(0, WARNING, Remote("box"), name="a\tb")])
    line = "a\\tb on box: running at step 0 of 1000, slowdown."
    assert [*map(plain, digest.lines())] == [f"{STAMP} · digest of 1 live run", f"  {line}"]
    assert digest.variables() == UNSET | {"TSMON_EVENT": "digest", "TSMON_MESSAGE": line}
    run = {"name": "a\tb", "path": "/runs/a\tb", "state": "running", "step": 0}
    assert json.loads(digest.to_json())["runs"] == [run | {"host": "box", "flags": ["slowdown"]}]


def notification(*events):
    title, body = compose([PendingAlert.of(event) for event in events])
    return title, body.splitlines()


def test_what_the_guard_did_follows_the_first_line_of_its_fault():
    fault, kept, not_ended = (FORMS[name][0] for name in ("error", "action", "failed action"))
    opening, *rest = fault.in_full()
    expected = "tsmon: run: zero-loss", [opening, "Kept it.", "Could not.", *rest]
    assert notification(kept, fault, not_ended) == expected
    assert notification(kept, not_ended) == (
        "tsmon: run: guard",
        ["Kept it.", "Could not.", "On gpu-3.", "/runs/run"],
    )


def test_two_faults_or_two_runs_get_a_line_each():
    fault, warning = FORMS["error"][0], FORMS["warning"][0]
    kept = Event("action", THEN, report_at(300, name="other"), result=KEPT)
    for second, runs in ((warning, "1 run"), (kept, "2 runs")):
        lines = [fault.in_brief(), second.in_brief()]
        assert notification(fault, second) == (f"tsmon: 2 alerts for {runs}", lines)


@pytest.mark.parametrize(("count", "rest"), [(15, []), (17, ["and 2 more"])])
def test_a_notification_lists_fifteen_runs(count, rest):
    reports = [report_at(100, name=f"run-{number}") for number in range(count)]
    _, lines = notification(*(Event("state", THEN, report) for report in reports))
    assert lines[15:] == Digest(THEN, reports).in_full()[15:] == rest
    assert lines[14].startswith("run-14: ")


def test_a_notification_has_the_mood_of_its_worst_alert():
    with webhook() as server:
        for kinds in (("action", "warning", "error"), ("action", "state")):
            Notifier(server.url, 1).send([PendingAlert.of(FORMS[kind][0]) for kind in kinds])
    assert [body["type"] for body in server.delivered] == ["failure", "success"]


def test_a_digest_is_about_all_its_runs():
    digest = Digest(THEN, [report_at(100, name=name) for name in "ab"])
    assert PendingAlert.of(digest).runs == ("/runs/a", "/runs/b")
    assert notification(digest, FORMS["error"][0])[0] == "tsmon: 2 alerts for 3 runs"


def test_a_warning_names_the_newest_checkpoint_even_if_it_knows_an_earlier_one():
    event = Event("finding", THEN, REPORT, replace(WARNING, checkpoint_before=SAVES[0].path))
    assert event.in_full()[1].endswith("Newest checkpoint: checkpoint-200.")
