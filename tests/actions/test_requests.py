"""`tsmon save` and `tsmon stop`, against a recording that the test writes."""

import time

import pytest

from tests.support.builders import entries, read_one, save
from tests.support.recordings import IN_BACKWARD, RankFile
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
    assert request(read_one(tmp_path), "save", job) == 52


def test_a_stop_is_done_only_when_training_has_ended(tmp_path):
    turns = ("answer", {"action": "stop", "step": 52}), ("end", {"how": "stopped"})
    job, left = answering(live(tmp_path), "stop", *turns)
    assert (request(read_one(tmp_path), "stop", job), left) == (52, [])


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
    "no recorder in it. Next time start it as `tsmon run --control": lambda run: save(
        run, entries(50)
    ),
    "without --control. Next time": lambda run: live(run, control=False),
    "it is not running, but stopped": lambda run: live(run, ago=500),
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
