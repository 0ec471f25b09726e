"""What one rank records of a call of `train()`, and how it obeys."""

import math

import pytest

from tests.support.recorded_trainer import Process

NAN, INF = math.nan, math.inf
FOUR_STEPS = [[0.5]] * 4


@pytest.fixture
def process(monkeypatch, capsys):
    yield Process(monkeypatch)
    assert capsys.readouterr().err == ""


def ending(how):
    return {"type": "end", "how": how}


def raising(error):
    def in_step(step):
        raise error

    return in_step


def test_a_training_is_recorded_from_its_set_up_to_its_end(process):
    trainer = process.trainer(learning_rate=3e-4)
    trainer.state.global_step, trainer.state.max_steps = 40, 42
    assert trainer.train() == "the result"
    kinds = [record["type"] for record in process.recording.records]
    assert kinds == ["start", "setup", "progress", "entry", "entry", "entry", "progress", "end"]
    (setup,) = process.recording.of_type("setup")
    assert (setup["step"], setup["max_steps"], setup["model"]) == (40, 42, {"model_type": "llama"})
    assert setup["arguments"]["learning_rate"] == 3e-4
    entries = [record["entry"] for record in process.recording.of_type("entry")]
    assert entries == [{"loss": 0.5}, {"loss": 0.25}, {"train_runtime": 9}]
    progress = process.recording.of_type("progress")
    assert [(record["step"], record["phase"]) for record in progress] == [
        (40, "training"),
        (42, "training"),
    ]
    assert process.recording.records[-1] == ending("finished")


@pytest.mark.parametrize(
    ("mode", "device", "control", "checks_weights"),
    [
        (None, "cpu", False, False),
        ("record", "cpu", False, False),
        ("control", "cpu", True, True),
        ("control", "xla", True, False),
    ],
)
def test_the_first_line_says_what_the_job_can_do(process, mode, device, control, checks_weights):
    process.trainer(mode, device=device, world_size=4).train()
    start = process.recording.records[0]
    assert (start["ranks"], start["control"], start["checks_weights"]) == (
        4,
        control,
        checks_weights,
    )


def test_another_rank_records_neither_entries_nor_counts(process):
    process.trainer("record", process_index=1, world_size=2).train()
    assert process.recording.records[0]["rank"] == 1
    assert process.recording.of_type("entry", "inside") == []


@pytest.mark.parametrize("rank", [0, 1])
def test_the_heartbeat_lasts_as_long_as_the_training(process, rank):
    beats = []
    process.trainer(process_index=rank, in_step=lambda _: beats.extend(process.beating)).train()
    assert (beats, process.beating) == ([(process.recording, "loading", rank == 0)] * 2, [])


@pytest.mark.parametrize(("steps", "last_step"), [(2, 2), (5, 3)], ids=["short", "long"])
def test_the_counts_of_the_first_steps_are_recorded_once(process, steps, last_step):
    process.trainer("record", losses=[[0.5]] * steps).train()
    (inside,) = process.recording.of_type("inside")
    assert (inside["step"], inside["skipped"]["no-eos"]) == (
        last_step,
        "the batches hold no tokens",
    )


def test_a_training_without_a_step_has_no_counts(process):
    process.trainer("record", losses=[]).train()
    assert process.recording.of_type("inside") == []


def test_an_evaluation_after_training_is_written_at_once(process):
    trainer = process.trainer()
    trainer.train()
    trainer.log(eval_loss=2)
    assert process.recording.records[-1] == {"type": "entry", "entry": {"eval_loss": 2}}


def test_a_training_step_never_waits_for_the_disk(process):
    flushed = []
    process.trainer(in_step=lambda _: flushed.extend(process.recording.records)).train()
    assert flushed == []


def test_a_log_event_with_no_entry_records_nothing(process):
    trainer = process.trainer("control", in_step=lambda step: step == 1 and trainer.tell("on_log"))
    trainer.train()
    assert len(process.recording.of_type("entry")) == 3


def test_each_step_with_a_loss_that_is_not_finite_is_recorded_once(process):
    process.trainer(losses=[[1, 1], [NAN, NAN], [1, 1], [INF, 1]]).train()
    assert [record["step"] for record in process.recording.of_type("nan")] == [2, 4]


UNFILTERED = {"logging_nan_inf_filter": False}
READS = {
    "the Trainer reads each too": ("record", {}, [1, 2, 3, 4]),
    "no filter": ("record", UNFILTERED, []),
    "XLA": ("control", {"device": "xla", "world_size": 2}, []),
    "one rank under control": ("control", UNFILTERED, []),
    "several ranks under control": ("control", UNFILTERED | {"world_size": 2}, [2, 4]),
}


@pytest.mark.parametrize(("mode", "options", "read"), READS.values(), ids=READS)
def test_the_gpu_is_waited_for_only_where_that_is_free_or_needed(process, mode, options, read):
    trainer = process.trainer(mode, losses=[[1, 2], [3, 4]], **options)
    trainer.train()
    assert trainer.read_losses == read


def test_a_requested_save_is_made_and_answered_and_training_goes_on(process):
    trainer = process.trainer("control", losses=FOUR_STEPS, in_step=process.asking("save", 2))
    trainer.train()
    assert (trainer.saves, trainer.state.global_step, trainer.limit_at_clean_up) == ([2], 4, 1)
    answer = {"type": "answer", "action": "save", "step": 2}
    assert process.recording.of_type("answer", "end") == [answer, ending("finished")]


def test_a_stop_saves_and_its_checkpoint_outlives_the_clean_up(process):
    trainer = process.trainer("control", losses=FOUR_STEPS, in_step=process.asking("stop", 2))
    trainer.train()
    assert (trainer.saves, trainer.state.global_step) == ([2], 2)
    assert (trainer.limit_at_clean_up, trainer.args.save_total_limit) == (None, 1)
    assert process.recording.records[-1] == ending("stopped")


def test_rotation_stays_on_from_a_stop_until_the_summary(process):
    limits = []
    trainer = process.trainer("control", losses=[[0.5]], in_step=process.asking("stop", 1))
    log = trainer.log

    def evaluate_and_log(**entry):
        log(eval_loss=2)
        limits.append(trainer.args.save_total_limit)
        log(**entry)

    trainer.log = evaluate_and_log
    trainer.train()
    assert (limits, trainer.limit_at_clean_up) == ([1, 1], None)


@pytest.mark.parametrize("is_filtered", [False, True])
def test_a_stop_with_nan_weights_and_a_nan_loss_exits_at_its_step(process, is_filtered):
    options = {"in_step": process.asking("stop", 2), "logging_nan_inf_filter": is_filtered}
    trainer = process.trainer("control", losses=[[1], [NAN], [NAN]], **options)
    trainer.model.is_nan = True
    with pytest.raises(SystemExit, match="at step 2"):
        trainer.train()
    assert process.recording.of_type("nan", "nan_weights", "answer", "end") == [
        {"type": "nan", "step": 2},
        {"type": "nan_weights", "step": 2},
        {"type": "answer", "action": "stop", "step": 2, "saved": False},
        ending("stopped"),
    ]
    assert (trainer.saves, process.recording.of_type("progress")[-1]["step"]) == ([], 2)


@pytest.mark.parametrize("mode", ["record", "control"])
def test_a_script_that_exits_in_training_has_not_crashed(process, mode):
    with pytest.raises(SystemExit):
        process.trainer(mode, in_step=raising(SystemExit(0))).train()
    assert process.recording.records[-1] == ending("exited")


def test_a_crash_is_recorded_with_its_traceback(process):
    with pytest.raises(KeyboardInterrupt):
        process.trainer(in_step=raising(KeyboardInterrupt("by hand"))).train()
    end = process.recording.records[-1]
    assert (end["type"], end["how"]) == ("end", "raised")
    assert "in in_step" in end["traceback"]
    assert end["traceback"].endswith("KeyboardInterrupt: by hand\n")


def test_a_long_traceback_keeps_its_end_and_no_part_of_a_secret(process):
    with pytest.raises(ValueError, match="password"):
        process.trainer(in_step=raising(ValueError("password=hunter2 " + "-" * 49_991))).train()
    assert process.recording.records[-1]["traceback"] == "ord=*** " + "-" * 49_991 + "\n"


def test_a_request_is_obeyed_at_a_step_that_logs_nothing(process):
    trainer = process.trainer("control", losses=FOUR_STEPS, in_step=process.asking("save", 2))
    trainer.log = lambda **_: None
    trainer.train()
    assert trainer.saves == [2]


@pytest.mark.parametrize("mode", ["record", "control"])
def test_a_save_that_nobody_asked_for_gets_no_answer(process, mode):
    trainer = process.trainer(mode, save_strategy="best")
    trainer.train()
    assert (trainer.saves, process.recording.of_type("answer")) == ([1], [])


def test_a_request_is_not_answered_before_its_checkpoint_is_written(process):
    trainer = process.trainer("control", in_step=process.asking("save", 1))

    def evaluate_and_fail_to_save(**_):
        trainer.tell("on_evaluate")
        trainer.save_model()

    trainer.log = evaluate_and_fail_to_save
    with pytest.raises(OSError, match="full"):
        trainer.train()
    assert process.recording.of_type("answer") == []
