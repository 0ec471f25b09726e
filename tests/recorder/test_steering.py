"""What the recorder has the Trainer do at a request, with a stand-in for the Trainer."""

from collections import deque
from types import SimpleNamespace

import pytest

from tsmon.recorder import hooks, steering
from tsmon.recorder.steering import Steering


class Job:
    def __init__(self, monkeypatch, request, *, has_nan_weights=False):
        self.has_nan_weights = has_nan_weights
        monkeypatch.setattr(steering, "has_nan_weights", lambda _: self.has_nan_weights)
        self.args = SimpleNamespace(process_index=0, world_size=1, save_total_limit=1)
        self.args.device = SimpleNamespace(type="cpu")
        self.control = SimpleNamespace(should_save=False, should_training_stop=False)
        self.requests, self.records = deque([request] if request else []), []
        self.steering = Steering(self, self)

    def write(self, kind, **fields):
        self.records.append((kind, fields))

    def end_step(self, *, had_nan_loss=False):
        self.steering.end_step(7, None, self.control, had_nan_loss=had_nan_loss)
        return self.control.should_save, self.control.should_training_stop


@pytest.mark.parametrize("had_nan_loss", [False, True])
@pytest.mark.parametrize(("action", "stops"), [("save", False), ("stop", True)])
def test_both_requests_save_and_only_a_stop_stops(monkeypatch, action, stops, had_nan_loss):
    job = Job(monkeypatch, action)
    assert job.end_step(had_nan_loss=had_nan_loss) == (True, stops)
    job.steering.after_save(7)
    assert job.records == [("answer", {"action": action, "step": 7})]
    assert job.args.save_total_limit == 1


def test_nan_weights_end_the_script_with_no_save(monkeypatch):
    job = Job(monkeypatch, "stop", has_nan_weights=True)
    with pytest.raises(SystemExit, match="the weights are NaN"):
        job.end_step(had_nan_loss=True)
    assert not job.control.should_save
    assert job.records[-1] == ("answer", {"action": "stop", "step": 7, "saved": False})


def test_a_nan_that_was_always_there_and_harms_no_loss_is_saved_without_rotation(monkeypatch):
    job = Job(monkeypatch, "save", has_nan_weights=True)
    assert (job.end_step(), job.args.save_total_limit) == ((True, False), None)
    job.steering.after_save(7)
    assert job.args.save_total_limit == 1
    assert job.records == [("answer", {"action": "save", "step": 7})]


def turning_nan(monkeypatch):
    job = Job(monkeypatch, None)
    job.end_step()
    job.has_nan_weights = True
    return job


def test_weights_that_turn_nan_in_the_step_of_a_stop_are_not_saved(monkeypatch):
    job = turning_nan(monkeypatch)
    job.requests.append("stop")
    with pytest.raises(SystemExit, match="the weights are NaN"):
        job.end_step()
    assert (job.control.should_save, job.records[0]) == (False, ("nan_weights", {"step": 7}))


def test_a_save_that_all_ranks_have_agreed_on_is_recorded_as_nan_and_rotates_nothing(monkeypatch):
    job = turning_nan(monkeypatch)
    monkeypatch.setattr(steering.Control, "action_after", lambda *_, **__: "stop")
    assert (job.end_step(), job.args.save_total_limit) == ((True, True), None)
    assert job.records == [("nan_weights", {"step": 7})]


def test_the_last_clean_up_spares_the_checkpoint_of_a_stop(monkeypatch):
    job = Job(monkeypatch, "stop")
    job.end_step()
    job.steering.after_save(7)
    job.steering.after_summary()
    assert job.args.save_total_limit is None
    job.steering.restore_limit()
    assert job.args.save_total_limit == 1


@pytest.mark.parametrize("owes_a_save", [False, True])
def test_a_requested_save_need_not_be_the_best(owes_a_save):
    trainer = SimpleNamespace(args=SimpleNamespace(save_strategy="best"))
    trainer._determine_best_metric = lambda metrics: False
    with hooks._insisting_on_saves(trainer, SimpleNamespace(owes_a_save=owes_a_save)):
        assert trainer._determine_best_metric({}) is owes_a_save
    assert trainer._determine_best_metric({}) is False


def test_a_save_is_answered_once(monkeypatch):
    job = Job(monkeypatch, "save")
    job.end_step()
    job.steering.after_save(7)
    job.steering.after_save(8)
    assert job.records == [("answer", {"action": "save", "step": 7})]


def test_the_last_clean_up_keeps_to_a_limit_that_leaves_room_for_the_stop(monkeypatch):
    job = Job(monkeypatch, "stop")
    job.args.save_total_limit = 2
    job.end_step()
    job.steering.after_save(7)
    job.steering.after_summary()
    assert job.args.save_total_limit == 2


def test_a_stop_beside_an_unused_nan_rotates_nothing_until_training_has_ended(monkeypatch):
    job = Job(monkeypatch, "stop", has_nan_weights=True)
    job.end_step()
    job.steering.after_save(7)
    assert job.args.save_total_limit is None
    job.steering.after_summary()
    job.steering.restore_limit()
    assert job.args.save_total_limit == 1


def test_weights_are_looked_at_after_a_nan_loss_and_their_ruin_is_recorded_once(monkeypatch):
    job = turning_nan(monkeypatch)
    job.end_step()
    assert job.records == []
    job.end_step(had_nan_loss=True)
    assert job.records == [("nan_weights", {"step": 7})]
    job.requests.append("save")
    assert job.end_step(had_nan_loss=True) == (False, False)
    assert job.records[1:] == [("answer", {"action": "save", "refusal": "its weights are NaN"})]


def test_a_ruin_is_not_recorded_again_at_a_save_that_was_agreed_on(monkeypatch):
    job = turning_nan(monkeypatch)
    monkeypatch.setattr(steering.Control, "action_after", lambda *_, **__: "save")
    job.end_step(had_nan_loss=True)
    assert job.records == [("nan_weights", {"step": 7})]


@pytest.mark.parametrize(("rank", "device"), [(1, "cpu"), (0, "xla")])
def test_no_weight_is_read_on_another_rank_or_on_xla(monkeypatch, rank, device):
    job = Job(monkeypatch, "save", has_nan_weights=True)
    job.args.process_index, job.args.device.type = rank, device
    job.steering = Steering(job, job)
    assert (job.end_step(had_nan_loss=True), job.records) == ((True, False), [])


def test_weights_that_cannot_be_checked_are_saved_as_usual(monkeypatch):
    job = Job(monkeypatch, "save")
    monkeypatch.setattr(steering, "has_nan_weights", lambda _: 1 / 0)
    assert (job.end_step(had_nan_loss=True), job.args.save_total_limit) == ((True, False), 1)
