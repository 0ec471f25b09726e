"""`tsmon save` and `tsmon stop`, against a recording that the test writes."""

import os
import shutil
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.builders import NAN, entries, read_one, save
from tests.support.edges import logs
from tests.support.recordings import IN_BACKWARD, RankFile, rotating
from tests.support.stated_reports import FAULT, HALT, JOB, curves_of, recorded, report_at
from tsmon.actions.at_risk import at_risk
from tsmon.actions.errors import NotDoneError
from tsmon.actions.requests import request, why_not
from tsmon.model.curves import NanSteps
from tsmon.model.evidence.job import Recorder
from tsmon.model.evidence.ranks import Reply
from tsmon.model.recording import STATE, Recording
from tsmon.model.report import State, Status


def live(run, *, control=True, ago=0):
    return RankFile(run, time.time() - 50 - ago, control=control).train(50)


def answering(file, action, *turns):
    """Takes the request, and then writes one of the records at each look."""
    records = list(turns)

    def job(rank):
        if len(records) == len(turns):
            file.path.with_suffix(f".{action}").unlink()
        kind, fields = records.pop(0)
        file.write(kind, **fields)

    return job, records


def test_an_earlier_answer_is_not_taken_for_this_one(tmp_path):
    file = live(tmp_path).write("answer", action="save", step=20)
    job, _ = answering(file, "save", ("answer", {"action": "save", "step": 52}))
    assert request(read_one(tmp_path), "save", job).step == 52


def test_a_stop_is_done_only_when_training_has_ended(tmp_path):
    turns = ("answer", {"action": "stop", "step": 52}), ("end", {"how": "stopped"})
    job, left = answering(live(tmp_path), "stop", *turns)
    assert (request(read_one(tmp_path), "stop", job).step, left) == (52, [])


@pytest.mark.parametrize(
    ("turn", "said"),
    [
        (("answer", {"action": "stop", "refusal": "only 1 of 2"}), "will not stop: only 1 of 2"),
        (("end", {"how": "finished"}), "has ended at step 50"),
    ],
)
def test_a_job_that_will_not_is_reported(tmp_path, turn, said):
    job, _ = answering(live(tmp_path), "stop", turn)
    with pytest.raises(NotDoneError, match=said):
        request(read_one(tmp_path), "stop", job)


def test_ctrl_c_withdraws_the_request(tmp_path):
    def interrupt(rank):
        assert list(tmp_path.glob("_tsmon/*.stop"))
        raise KeyboardInterrupt

    live(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        request(read_one(tmp_path), "stop", interrupt)
    assert not list(tmp_path.glob("_tsmon/*.stop"))


JOBS = {
    "not recorded. Next time start it as `tsmon run --control": lambda run: save(run, entries(50)),
    "without --control. Next time": lambda run: live(run, control=False),
    "it is not running; its state is stopped": lambda run: live(run, ago=500),
    "it hangs": lambda run: live(run, ago=2000).stand(2000, IN_BACKWARD),
}


@pytest.mark.parametrize("command", ["save", "stop"])
@pytest.mark.parametrize("said", JOBS)
def test_any_other_job_is_told_why_not(tmp_path, tsmon, command, said):
    JOBS[said](tmp_path)
    before = sorted(tmp_path.rglob("*"))
    result = tsmon(command, tmp_path)
    assert (result.status, result.out) == (1, "")
    assert said in " ".join(result.err.split())
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("limit", "options", "steps"),
    [
        (None, {"fault": True}, []),
        (3, {"fault": True}, []),
        (2, {}, [20]),
        (1, {}, [20]),
        (1, {"fault": True}, [20, 40]),
        (2, {"spared": "checkpoint-20"}, []),
        (2, {"spared": "checkpoint-20", "fault": True}, [40]),
        (2, {"spared": "checkpoint-20", "checks_weights": False}, [40]),
    ],
)
def test_what_the_save_would_delete_is_kept_before_the_job_is_asked(
    tmp_path, limit, options, steps
):
    file = rotating(tmp_path, limit, **options)

    def job(rank):
        assert sorted(tmp_path.glob("_tsmon/kept-*")) == [
            tmp_path / "_tsmon" / f"kept-{step}" for step in steps
        ]
        file.write("answer", action="save", step=91)

    assert request(read_one(tmp_path), "save", job).step == 91
    assert at_risk(read_one(tmp_path)) == []


def test_a_save_of_the_trainers_own_is_allowed_for_during_an_evaluation(tmp_path):
    rotating(tmp_path, 3).enter("evaluating")
    assert [risk.text for risk in at_risk(read_one(tmp_path))] == ["checkpoint-20 (the best)"]


def test_if_the_copy_fails_the_job_is_not_asked(tmp_path, monkeypatch):
    rotating(tmp_path, 2)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=100, free=1))
    with pytest.raises(NotDoneError, match=r"would delete checkpoint-20 \(the best\).*is free"):
        request(read_one(tmp_path), "stop", pytest.fail)


def test_nan_weights_are_not_saved_and_a_stop_needs_no_copy(tmp_path, tsmon):
    file = rotating(tmp_path, 1).write("nan_weights", step=41)
    assert "its weights are NaN" in " ".join(tsmon("save", tmp_path).err.split())
    turns = ("answer", {"action": "stop", "step": 91, "saved": False}), ("end", {"how": "stopped"})
    assert not request(read_one(tmp_path), "stop", answering(file, "stop", *turns)[0]).has_saved
    assert not list(tmp_path.glob("_tsmon/kept-*"))
    assert tsmon("checkpoints", tmp_path, "--healthy").out == f"{tmp_path}/checkpoint-20\n"
    assert "checkpoint-40" not in tsmon("check", tmp_path, "--json").out.partition("findings")[2]


@pytest.mark.parametrize("action", ["save", "stop"])
def test_a_checkpoint_with_nan_weights_is_not_offered(tmp_path, tsmon, action):
    save(tmp_path, entries(20))
    file = live(tmp_path)

    def job(_):
        save(tmp_path, entries(60))
        file.train(60).write("nan_weights", step=60).write("answer", action=action, step=60)
        file.write("end", how="stopped")

    with pytest.raises(NotDoneError, match="turned NaN just as the job saved checkpoint-60"):
        request(read_one(tmp_path), action, job)
    assert tsmon("checkpoints", tmp_path, "--healthy").out == f"{tmp_path}/checkpoint-20\n"


@pytest.mark.parametrize(
    ("arguments", "nans", "said"),
    [({}, range(91, 99), "may be NaN"), ({"save_strategy": "best"}, (), "cannot force a save")],
)
def test_a_recorder_that_checks_no_weights_is_asked_nothing_harmful(
    tmp_path, arguments, nans, said
):
    rotating(tmp_path, 1, checks_weights=False, arguments=arguments).train(98, nans=nans)
    with pytest.raises(NotDoneError, match=said):
        request(read_one(tmp_path), "stop", pytest.fail)


UNCHECKED = recorded(checks_weights=False, step=20)
SOUND = {"loss": [2, 1], "grad_norm": [1, 1]}


def unchecked_with_nan_at(step):
    return recorded(checks_weights=False, step=20, nans=NanSteps(step, step, 1, step))


REASONS = {
    "waiting": ((State.WAITING, recorded()), SOUND, None),
    "unfinished": ((State.UNFINISHED, recorded()), SOUND, None),
    "no train()": ((replace(JOB, recorder=Recorder.EXPECTED),), SOUND, "has not called"),
    "no recorder": ((JOB,), SOUND, "Next time"),
    "ended": ((recorded(has_ended=True),), SOUND, "training has ended"),
    "another rank": ((recorded(number=1),), SOUND, "only rank 0"),
    "NaN weights": ((recorded(nan_weights_step=5),), SOUND, "`tsmon keep --healthy`"),
    "checked": ((recorded(), FAULT), {"loss": [2, NAN]}, None),
    "NaN loss": ((UNCHECKED, HALT, FAULT), SOUND | {"loss": [2, NAN]}, "keep --healthy"),
    "NaN gradient": ((UNCHECKED, FAULT), SOUND | {"grad_norm": [1, NAN]}, "may be NaN"),
    "NaN step": ((unchecked_with_nan_at(20), FAULT), SOUND, "may be NaN"),
    "an earlier NaN step": ((unchecked_with_nan_at(19), FAULT), SOUND, None),
    "a NaN that does no harm": ((UNCHECKED, HALT), {"loss": [2, NAN]}, None),
    "another fault": ((UNCHECKED, FAULT), {"loss": [2, 1]}, None),
}


@pytest.mark.parametrize(("facts", "series", "phrase"), REASONS.values(), ids=REASONS)
def test_a_job_is_asked_unless_it_cannot_obey_or_would_save_nan(facts, series, phrase):
    reason = why_not(report_at(20, *facts, curves=curves_of(logs(**series))), "save")
    assert (phrase in reason) if phrase else reason is None


@pytest.fixture
def no_pause(monkeypatch):
    """A clock that the test puts forward, and on which a look follows the last at once."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, sleep=lambda _: None)
    monkeypatch.setattr("tsmon.actions.requests.time", clock)
    return clock


@pytest.mark.usefixtures("no_pause")
@pytest.mark.parametrize(
    ("action", "others_answer", "is_enough"),
    [
        ("save", {"action": "stop"}, True),
        ("save", {"action": "stop", "saved": False}, False),
        ("save", {"action": "stop", "refusal": "no"}, False),
        ("stop", {"action": "save"}, False),
    ],
)
def test_of_the_answers_to_others_only_a_stop_with_a_checkpoint_does_for_a_save(
    tmp_path, action, others_answer, is_enough
):
    turns = ("answer", others_answer | {"step": 52}), ("end", {"how": "stopped"})
    job, _ = answering(live(tmp_path), action, *turns)
    if is_enough:
        assert request(read_one(tmp_path), action, job) == Reply("stop", 52)
    else:
        with pytest.raises(NotDoneError, match=f"before it could {action}"):
            request(read_one(tmp_path), action, job)


@pytest.mark.parametrize(
    ("is_here", "sightings", "seconds"),
    [(False, [], 200), (True, [False] * 9, 200), (True, [True] * 5 + [False], 250)],
    ids=["on another node", "in a container", "seen to end"],
)
def test_a_job_is_given_up_when_its_process_ends_or_else_after_two_silent_minutes(
    tmp_path, monkeypatch, no_pause, is_here, sightings, seconds
):
    host = os.uname().nodename if is_here else "node-2"
    file = RankFile(tmp_path, time.time() - 50, control=True, host=host).train(50)
    report, answers = read_one(tmp_path)._replace(status=Status(State.RUNNING)), iter(sightings)
    monkeypatch.setattr("tsmon.actions.requests.exists", lambda _: next(answers))

    def wait(rank):
        if no_pause.now == 0:
            file.beat()
        no_pause.now += 50

    with pytest.raises(NotDoneError, match="has ended at step 50"):
        request(report, "save", wait)
    assert no_pause.now == seconds


def test_each_copy_is_announced_and_leaves_room_for_the_save(tmp_path, monkeypatch):
    rotating(tmp_path, 2)
    report, announced = read_one(tmp_path), []
    disk = SimpleNamespace(total=10**9, free=report.run.checkpoints[0].size * 3 // 2)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    with pytest.raises(NotDoneError, match="next save"):
        request(report, "save", pytest.fail, announced.append)
    assert [risk.text for risk in announced] == ["checkpoint-20 (the best)"]


def test_a_stop_is_asked_beside_the_recording_whatever_the_weights_and_the_newest_file(tmp_path):
    turn = "answer", {"action": "stop", "refusal": "heard"}
    job, _ = answering(live(tmp_path).write("nan_weights", step=41), "stop", turn)
    report = read_one(tmp_path)
    run = replace(report.run, recordings=(Recording(STATE), *report.run.recordings))
    with pytest.raises(NotDoneError, match="heard"):
        request(report._replace(run=run), "stop", job)
