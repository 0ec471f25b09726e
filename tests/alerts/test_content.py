"""An alert says enough to be acted on from a phone."""

import json
from dataclasses import replace

import pytest

from tests.support.builders import (
    THEN,
    entries,
    hidden_nan,
    in_memory,
    read_one,
    save,
    with_evals,
    write_events,
)
from tsmon.alerts import notifier
from tsmon.alerts.digest import Digests
from tsmon.alerts.events import Event
from tsmon.alerts.pending import PendingAlert
from tsmon.model.action_result import ActionResult
from tsmon.model.report import Snapshot, State, Status

BROKEN = entries(300, **hidden_nan(150))


def compose(events):
    return notifier.compose(list(map(PendingAlert.of, events)))


def fault(folder, saved=(100, 200)):
    for step in saved:
        save(folder, BROKEN[: step // 10], at=THEN + step)
    write_events(folder, BROKEN, host="gpu-3")
    report = read_one(folder, now=THEN + 301)
    return Event("finding", THEN, report, report.flags[0], alerts=True)


def test_a_fault_gives_the_host_run_cause_step_and_checkpoint(tmp_path):
    event = fault(tmp_path / "lora")
    title, body = compose([event])
    assert title == "tsmon: lora: zero-loss"
    cause, place, *_ = body.splitlines()
    assert cause.startswith("Loss is 0 since step 150")
    assert place == "On gpu-3, at step 300 of 1000. Last good checkpoint: checkpoint-100."
    assert place in compose([event, event]).body

    checkpoint = str(tmp_path.resolve() / "lora/checkpoint-100")
    fields, variables = json.loads(event.to_json()), event.variables()
    assert (fields["host"], fields["checkpoint"]) == ("gpu-3", checkpoint)
    assert (variables["TSMON_HOST"], variables["TSMON_CHECKPOINT"]) == ("gpu-3", checkpoint)


def test_a_checkpoint_from_after_the_fault_is_not_offered(tmp_path):
    assert "No good checkpoint is on disk." in compose([fault(tmp_path, saved=[200])]).body


def test_an_unknown_host_is_not_guessed():
    report = in_memory(BROKEN)
    event = Event("finding", THEN, report, report.flags[0])
    assert event.in_full()[1].startswith("At step 300 of 1000.")
    assert (json.loads(event.to_json())["host"], event.variables()["TSMON_HOST"]) == (None, "")


def finish(folder, saved):
    scores = {"eval_loss": [2, 1, 1.01, 1.02], "eval_f1": [0.5, 0.6, 0.8, 0.7]}
    history = with_evals(entries(1000), 250, **scores)
    for step in saved:
        save(folder, [entry for entry in history if entry["step"] <= step], at=THEN + 8 * step)
    return Event("state", THEN, read_one(folder, now=THEN + 8001))


def test_a_finish_gives_the_duration_the_best_scores_and_their_checkpoints(tmp_path):
    event = finish(tmp_path, saved=[250, 500, 750, 1000])
    assert event.message == (
        "Finished at step 1000 of 1000 after 2h13. Best eval_loss: 1 at step 500, in "
        "checkpoint-500. Best eval_f1: 0.8 at step 750, in checkpoint-750."
    )
    assert event.checkpoint.name == "checkpoint-500"


def test_a_best_that_was_not_saved_says_so(tmp_path):
    message = finish(tmp_path, saved=[250, 1000]).message
    assert "at step 500; the best on disk is checkpoint-1000." in message
    assert "at step 750, which has no checkpoint." in message


def test_a_digest_is_due_once_a_period_and_lists_the_live_runs():
    live = in_memory(BROKEN, name="live")._replace(status=Status(State.RUNNING, ends_at=THEN + 600))
    ended = live._replace(run=replace(live.run, name="ended"), status=Status(State.FINISHED))
    snapshot, digests = Snapshot((ended, live)), Digests(60, tick=0)
    assert digests.take(snapshot, 59, THEN) == []
    (digest,) = digests.take(snapshot, 60, THEN)
    assert compose([digest]) == (
        "tsmon: digest of 1 live run",
        "live: running at step 300 of 1000, 10m left, loss 0, zero-loss.",
    )
    assert (digests.take(snapshot, 119, THEN), digests.seconds_left(119)) == ([], 1)
    assert digests.take(Snapshot((ended,)), 120, THEN) == []


@pytest.mark.parametrize(("is_done", "mood"), [(True, "info"), (False, "failure")])
def test_an_action_is_headed_as_the_guards_and_names_its_own_checkpoint(tmp_path, is_done, mood):
    result = ActionResult("keep", "What came of it.", is_done, checkpoint=tmp_path / "kept-100")
    event = Event("action", THEN, in_memory(BROKEN), result=result)
    assert (event.headline, event.mood, event.checkpoint) == ("run: guard", mood, result.checkpoint)
    assert event.in_full()[0] == result.message
