"""`tsmon save` and `tsmon stop`, against a recording that the test writes."""

import shutil
import time
from types import SimpleNamespace

import pytest

from tests.support.builders import entries, read_one, save
from tests.support.recordings import IN_BACKWARD, RankFile, rotating
from tsmon.actions.at_risk import at_risk
from tsmon.actions.errors import NotDoneError
from tsmon.actions.requests import request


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
