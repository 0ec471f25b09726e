"""The job's side of a preflight, in this process."""

import json
import os
import select
import threading
from pathlib import Path
from types import SimpleNamespace as Fields

import pytest

from tests.support import stand_in_trainer
from tests.support.builders import wait_for
from tsmon.recorder import hooks
from tsmon.recorder.inside import preflight


class Exited(BaseException):
    """Stands for the end of the process."""


class Job:
    """A process that runs under `tsmon run --preflight`, and the pipe on which it answers."""

    def __init__(self, monkeypatch):
        self.heard, self.callbacks, self.waits = [], [], []
        job = self

        class CallbackHandler:
            def add_callback(self, callback):
                job.callbacks.append(callback)

            def call_event(self, event, args, state, control, **options):
                job.heard.append((event, args, state, *options))
                return Fields(should_save=True, should_evaluate=True, should_log=True)

        class Trainer(stand_in_trainer.Trainer):
            def __init__(self, model=None, args=None, steps=100):
                super().__init__(args or arguments("."), [1, 3, 4, 2, 0], steps)
                self.callback_handler = CallbackHandler()
                self._ids[1:, 1] = 4  # Only the first row has a prompt.

            def training_step(self, model, inputs):
                job.heard.append(("training_step",))

        def exit_process(status):
            raise Exited(status)

        os.mkfifo("pipe")
        self.pipe = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
        monkeypatch.setenv("TSMON_PREFLIGHT", "pipe")
        monkeypatch.setattr(preflight, "os", Fields(**vars(os) | {"_exit": exit_process}))
        monkeypatch.setattr(preflight, "time", Fields(sleep=self.waits.append))
        self.Trainer, self.CallbackHandler = Trainer, CallbackHandler
        hooks.install(self, is_disabled=bool)

    def answer_to(self, call):
        with pytest.raises(Exited, match="1"):
            call()
        return json.loads(os.read(self.pipe, 60_000) or "null")


def arguments(folder="out", **changes):
    usual = {
        "output_dir": folder,
        "local_process_index": 0,
        "device": Fields(type="cpu"),
        "per_device_train_batch_size": 8,
        "gradient_accumulation_steps": 4,
    }
    return Fields(**usual | changes)


@pytest.fixture
def job(monkeypatch):
    job = Job(monkeypatch)
    yield job
    os.close(job.pipe)


@pytest.mark.parametrize(("steps", "seen"), [(100, 3), (2, 2)], ids=["long", "short"])
def test_it_sends_the_counts_and_the_first_row_and_waits_to_be_ended(job, steps, seen):
    answer = job.answer_to(job.Trainer(steps=steps).train)
    assert (answer["steps"], answer["inside"]["rows"]) == (seen, 8 * seen)
    assert answer["row"] == [
        ["<s>", False, True],
        ["ask", False, False],
        ["walrus", True, False],
        ["</s>", True, True],
        ["<pad>", False, True],
    ]
    assert (job.heard.count(("training_step",)), len(job.waits)) == (seen, 1)


def test_a_job_without_a_tokenizer_sends_no_row(job):
    trainer = job.Trainer()
    trainer.processing_class = None
    assert job.answer_to(trainer.train)["row"] == []


def test_a_row_that_is_larger_than_the_pipe_arrives_whole(job):
    trainer, received = job.Trainer(), []
    trainer.processing_class.decode = lambda ids, **_: "long" * 200_000

    def read_late():
        wait_for(lambda: select.select([job.pipe], [], [], 0)[0])
        received.append(Path("pipe").read_text())

    reader = threading.Thread(target=read_late, daemon=True)
    reader.start()
    with pytest.raises(Exited):
        trainer.train()
    reader.join(30)
    assert len(json.loads(received[0])["row"][1][0]) == 800_000


def test_a_trainer_with_no_step_left_is_refused(job):
    assert job.answer_to(job.Trainer(steps=0).train) == {"refusal": "the Trainer made no step"}


def test_a_trainer_with_its_own_loop_is_refused_as_that_begins(job):
    call_event = job.CallbackHandler().call_event
    answer = job.answer_to(lambda: call_event("on_train_begin", arguments(), None, None))
    assert "loop of its own" in answer["refusal"]


def test_only_the_first_process_of_a_node_answers(job):
    trainer = job.Trainer(args=arguments(local_process_index=1))
    assert (job.answer_to(trainer.train), len(job.waits)) == (None, 1)


@pytest.mark.parametrize("has_pipe", [False, True], ids=["another host", "tsmon is gone"])
def test_a_job_that_cannot_reach_tsmon_says_so_and_ends_at_once(job, capsys, has_pipe):
    os.unlink("pipe")
    if has_pipe:
        os.mkfifo("pipe")
    assert (job.answer_to(job.Trainer().train), job.waits) == (None, [])
    assert "the job's own host" in capsys.readouterr().err


def test_nothing_is_saved_deleted_or_evaluated(job):
    given = arguments(save_total_limit=1, load_best_model_at_end=True, eval_on_start=True)
    trainer = job.Trainer(args=given)
    for save in (
        trainer.save_model,
        trainer.save_state,
        trainer.save_metrics,
        trainer._save_checkpoint,
    ):
        save()
    for publish in (trainer.create_model_card, trainer.init_hf_repo, trainer.push_to_hub):
        publish()
    assert os.listdir("out") == []
    job.answer_to(trainer.train)
    left = given.save_total_limit, given.load_best_model_at_end, given.eval_on_start
    assert left == (None, False, False)


def test_callbacks_miss_the_end_of_an_epoch_and_cannot_ask_for_a_save(job):
    handler, off = job.CallbackHandler(), {"should_save": False, "should_evaluate": False}
    control = handler.call_event("on_log", "args", "state", None, logs={})
    assert vars(control) == off | {"should_log": True}
    assert vars(handler.call_event("on_epoch_end", None, None, Fields())) == off
    assert job.heard == [("on_log", "args", "state", "logs")]


def test_only_the_folders_that_it_made_and_left_empty_are_removed(job):
    os.mkdir("old")
    job.Trainer(None, arguments("old/new/run"))
    trainer = job.Trainer(args=arguments("used/run"))
    Path("used/tokenizer.json").touch()
    job.answer_to(trainer.train)
    assert sorted(map(str, Path().rglob("*"))) == ["old", "pipe", "used", "used/tokenizer.json"]


def test_a_tracker_is_left_out_and_other_callbacks_stay(job):
    tracker = type("WandbCallback", (), {"__module__": "transformers.integrations.utils"})
    subclass, own = type("MyWandbCallback", (tracker,), {}), object()
    for callback in (tracker, tracker(), subclass(), own):
        job.CallbackHandler().add_callback(callback)
    assert job.callbacks == [own]
