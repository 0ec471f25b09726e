"""Which calls of `train()` are recorded, and that the Trainer is left as it was."""

import sys

import pytest

from tests.support.recorded_trainer import Process
from tsmon.recorder import hooks, rank_files


@pytest.fixture
def process(monkeypatch):
    return Process(monkeypatch)


def endings(recording):
    return [record["how"] for record in recording.of_type("end")]


def fail_late(call):
    """Have an exception end the script, and return it."""
    with pytest.raises(BaseException) as caught:
        call()
    sys.excepthook(caught.type, caught.value, caught.tb)
    return caught.value


@pytest.mark.parametrize("copy", ["_tsmon_recorder", "_tsmon_enabled"])
def test_a_trainer_that_is_hooked_twice_is_recorded_once(process, monkeypatch, copy):
    monkeypatch.setattr(hooks, "__package__", copy)
    process.trainer()
    trainer = process.trainer(losses=[[0.5]])
    trainer.tell("on_init_end")
    trainer.train()
    assert len(process.recording.of_type("entry")) == 2
    events = ["init_end", "train_begin", "step_begin", "step_end", "log", "log"]
    assert process.heard == [f"on_{event}" for event in events]


@pytest.mark.parametrize(
    ("in_charge", "recordings"), [("_tsmon_enabled", 1), ("_tsmon_recorder", 0)]
)
def test_only_the_copy_of_an_environment_is_taken_over_from(process, in_charge, recordings):
    process.CallbackHandler._tsmon_records = in_charge
    process.trainer().train()
    assert len(process.recordings) == recordings


def test_a_copy_that_was_taken_over_from_records_nothing(process):
    trainer = process.trainer()
    process.CallbackHandler._tsmon_records = "_tsmon_recorder"
    assert (trainer.train(), process.recordings) == ("the result", [])


@pytest.mark.parametrize(("mode", "is_whole"), [(None, True), ("record", False)])
def test_no_data_is_looked_at_in_an_enabled_environment(process, monkeypatch, mode, is_whole):
    monkeypatch.setattr(hooks, "_CAN_LOOK_INSIDE", is_whole)
    if not is_whole:
        monkeypatch.setenv("TSMON_PREFLIGHT", "pipe")
    process.trainer(mode).train()
    assert [record["type"] for record in process.recording.of_type("inside", "end")] == ["end"]


def test_a_disabled_training_adds_nothing_to_an_earlier_recording(process, capsys):
    trainer = process.trainer("record")
    trainer.train()
    before, process.is_disabled = list(process.recording.queued), True
    assert trainer.train() == "the result"
    fail_late(trainer.save_model)
    assert (process.recording.queued, capsys.readouterr().err) == (before, "")


@pytest.mark.parametrize(
    ("arguments", "options", "folder"),
    [
        ((), {}, "out"),
        (("checkpoint",), {}, "out"),
        ((None, "run-7"), {}, "run-7"),
        ((), {"trial": "run-7"}, "run-7"),
    ],
    ids=["no trial", "a resume", "by position", "by name"],
)
def test_a_trial_is_recorded_as_one_in_its_own_folder(process, arguments, options, folder):
    process.trainer().train(*arguments, **options)
    start = process.recording.records[0]
    assert (start["output_dir"].rpartition("/")[2], start["trial"]) == (folder, folder != "out")


def test_the_trainers_methods_are_restored(process):
    plain, patched = process.trainer("control", save_strategy="best"), process.trainer()
    patched.training_step = own_step = patched.training_step
    plain.train()
    patched.train()
    assert not {"training_step", "_determine_best_metric"} & vars(plain).keys()
    assert patched.training_step is own_step


def test_a_trainer_that_lacks_a_wrapped_method_is_recorded(process, monkeypatch):
    trainer = process.trainer(losses=[], save_strategy="best")
    monkeypatch.delattr(process.Trainer.__base__, "_determine_best_metric")
    trainer.train()
    assert endings(process.recording) == ["finished"]


@pytest.mark.parametrize(("mode", "saves"), [("control", [1, 3]), ("record", [1])])
def test_a_trainer_that_saves_its_best_also_saves_once_on_request(process, mode, saves):
    options = {"losses": [[0.5]] * 4, "in_step": process.asking("save", 3)}
    trainer = process.trainer(mode, save_strategy="best", **options)
    trainer.train()
    assert trainer.saves == saves


@pytest.mark.parametrize("calls_its_base", [False, True])
def test_each_event_of_a_handler_with_its_own_dispatch_is_recorded_once(process, calls_its_base):
    class Handler(process.CallbackHandler):
        model = None

        def call_event(self, *event):
            return super().call_event(*event) if calls_its_base else event[-1]

    trainer = process.trainer()
    trainer.callback_handler = Handler()
    trainer.train()
    assert len(process.recording.of_type("entry")) == 3
    trainer.log(eval_loss=2)
    assert len(process.recording.of_type("entry")) == 3 + calls_its_base


def test_a_handler_that_inherits_its_dispatch_is_not_altered_so_that_it_can_be_pickled(process):
    attributes = set()
    trainer = process.trainer(in_step=lambda _: attributes.update(vars(trainer.callback_handler)))
    trainer.callback_handler.__class__ = type("Handler", (process.CallbackHandler,), {})
    trainer.train()
    assert attributes == {"model"}


def test_an_entry_at_which_a_callback_raises_is_recorded(process):
    def dispatch(handler, event, args, state, control):
        if event == "on_log":
            raise ValueError("diverged")
        return control

    process.CallbackHandler.call_event = dispatch
    with pytest.raises(ValueError, match="diverged"):
        process.trainer().train()
    assert [record["entry"] for record in process.recording.of_type("entry")] == [{"loss": 0.5}]


def test_a_recorder_that_cannot_start_warns_and_lets_the_job_train(process, monkeypatch, capsys):
    def refuse(*_):
        raise OSError("refused password=hunter2")

    monkeypatch.setattr(rank_files, "Journal", refuse)
    assert process.trainer().train() == "the result"
    warning = "cannot write the recording: OSError: refused password=***"
    assert capsys.readouterr().err == f"\ntsmon: {warning}. Training goes on.\n"


def test_a_fault_while_recording_stops_neither_training_nor_a_requested_save(process, capsys):
    trainer = process.trainer(
        "control", losses=[["no number"]] * 2, in_step=process.asking("save", 2)
    )
    assert (trainer.train(), trainer.saves) == ("the result", [2])
    assert capsys.readouterr().err.count("the recorder has failed: TypeError") == 1


def raise_elsewhere(trainer):
    raise KeyError("key")


LATE_FAILURES = {
    "anywhere under tsmon run": ("record", raise_elsewhere, ["finished", "raised"]),
    "an exit": ("record", sys.exit, ["finished"]),
    "enabled, in the Trainer": (None, lambda trainer: trainer.save_model(), ["finished", "raised"]),
    "enabled, elsewhere": (None, raise_elsewhere, ["finished"]),
}


@pytest.mark.parametrize(("mode", "fail", "hows"), LATE_FAILURES.values(), ids=LATE_FAILURES)
def test_an_exception_after_training_ends_the_last_run_if_it_concerns_it(process, mode, fail, hows):
    trainer = process.trainer(mode)
    trainer.train()
    trainer.train()
    error = fail_late(lambda: fail(trainer))
    assert [endings(recording) for recording in process.recordings] == [["finished"], hows]
    assert len(process.recordings[1].of_type("progress")) == 2
    assert process.uncaught == [error]


def test_no_exception_concerns_an_enabled_run_whose_trainer_is_gone(process):
    process.trainer().train()
    fail_late(lambda: raise_elsewhere(None))
    assert endings(process.recording) == ["finished"]


def test_a_crash_of_a_later_training_is_recorded_once_and_for_that_one(process):
    process.trainer("record").train()
    fail_late(process.trainer(in_step=raise_elsewhere).train)
    assert [endings(recording) for recording in process.recordings] == [["finished"], ["raised"]]
