"""The record of a job's first steps, with stand-ins for the Trainer and its tensors."""

from types import SimpleNamespace as Fields

import numpy as np
import pytest

from tests.support import arrow_dataset
from tests.support.arrow_dataset import Dataset
from tests.support.stand_in_trainer import trainer_of
from tsmon.recorder.inside.inspector import Inspector, steps_needed
from tsmon.recorder.inside.notes import ALL_RULES, WEIGHT_RULES

NO = -100
TEXT = [1, 3, 4, 4, 2]
BATCH = {"input_ids": np.array([TEXT] * 8), "labels": np.array([TEXT] * 8)}


def stock(*_): ...


stock.__module__ = "transformers"


def weight(size, *, is_trained=True, **more):
    return Fields(numel=lambda: size, requires_grad=is_trained, **more)


@pytest.fixture
def trainer(monkeypatch):
    arrow_dataset.install(monkeypatch)
    trainer = trainer_of(TEXT)
    monkeypatch.setattr(type(trainer), "training_step", stock)
    trainer.compute_loss = stock
    give_model(trainer, "ModelForCausalLM")
    return trainer


def give_model(trainer, name, **config):
    bases = (type("GenerationMixin", (), {"can_generate": lambda _: True}),)
    trainer.model = type(name, bases, {"forward": stock, "config": Fields(**config)})()
    trainer.model.parameters = lambda: [weight(700), weight(30, is_trained=False), weight(4)]


def inspected(trainer, batch=BATCH):
    inspector = Inspector(trainer)
    inspector.take_event("on_train_begin")
    inspector.take_batch((trainer.model, batch), {})
    inspector.take_event("on_step_end")
    return inspector.record()


def test_the_record_holds_every_count_and_names_each_check_that_was_not_made(trainer):
    trainer.state.global_step = 41
    trainer.train_dataset = Dataset(input_ids=[TEXT] * 3, labels=[TEXT, TEXT, [NO, NO, 4, 4, 2]])
    trainer.eval_dataset = Dataset(input_ids=[TEXT, [1, 2]])
    record = inspected(trainer)
    assert tuple(record.pop("skipped")) == WEIGHT_RULES
    assert {name: count for name, count in record.items() if count} == {
        "step": 41,
        "weights": 734,
        "trainable_weights": 704,
        "rows": 8,
        "tokens": 40,
        "counted_tokens": 40,
        "longest_row": 5,
        "whole_rows": 8,
        "rows_teaching_eos": 8,
        "stored_rows": 3,
        "stored_rows_with_masked_prompt": 1,
        "eval_rows": 2,
        "eval_rows_in_train": 1,
    }


def test_a_stream_skips_only_the_checks_of_the_dataset(trainer):
    skipped = inspected(trainer)["skipped"]
    assert skipped.keys() == {"bad-labels", "eval-in-train", *WEIGHT_RULES}
    assert "the training set is not a" in skipped["bad-labels"]
    assert skipped["eval-in-train"] == "there is no eval set"


def test_batches_that_mask_their_prompts_need_no_dataset(trainer):
    record = inspected(trainer, BATCH | {"labels": np.array([[NO, NO, 4, 4, 2]] * 8)})
    assert (record["rows_with_masked_prompt"], "bad-labels" in record["skipped"]) == (8, False)


@pytest.mark.parametrize(
    ("is_seq2seq", "rules"),
    [(False, ALL_RULES[:5]), (True, ("eval-in-train",))],
    ids=["causal", "seq2seq"],
)
def test_with_images_only_the_targets_of_a_seq2seq_model_are_checked(trainer, is_seq2seq, rules):
    give_model(trainer, "ModelForConditionalGeneration", is_encoder_decoder=is_seq2seq)
    trainer.train_dataset = trainer.eval_dataset = Dataset(input_ids=[TEXT], labels=[TEXT])
    record = inspected(trainer, BATCH | {"pixel_values": np.zeros(8)})
    assert tuple(rule for rule, why in record["skipped"].items() if "images" in why) == rules
    assert (record["rows"], "stored_rows" in record) == (8, False)


@pytest.mark.parametrize(
    ("labels", "size", "is_skipped"),
    [([3] * 8, 20, False), ([3, 4] * 4, None, False), ([0.5] * 8, None, True)],
    ids=["one class", "two classes", "a regression"],
)
def test_a_classifiers_classes_are_checked(trainer, labels, size, is_skipped):
    give_model(trainer, "ModelForSequenceClassification")
    trainer.train_dataset = Dataset(label=[3] * 20)
    record = inspected(trainer, BATCH | {"labels": np.array(labels)})
    assert record.get("rows_of_the_only_class") == size
    assert ("bad-labels" in record["skipped"]) is is_skipped


def test_batches_without_tokens_give_no_count_of_rows(trainer):
    record = inspected(trainer, [{"prompt": "raw"}])
    assert ("rows" in record, record["skipped"]["no-eos"]) == (False, "the batches hold no tokens")


def test_nothing_is_read_on_xla(trainer):
    trainer.args.device.type = "xla"
    record = inspected(trainer)
    assert "rows" not in record
    assert [rule for rule, why in record["skipped"].items() if "XLA" in why] == list(ALL_RULES)


@pytest.mark.parametrize(
    ("of_trainer", "of_model", "reason"),
    [
        ({"is_deepspeed_enabled": True}, {}, "sharded"),
        ({"is_fsdp_enabled": True}, {}, "sharded"),
        ({}, {"parameters": lambda: [weight(1), weight(2, to_local=None)]}, "sharded"),
        ({}, {"is_quantized": True}, "quantised"),
    ],
    ids=["DeepSpeed", "FSDP", "a distributed tensor", "quantised"],
)
def test_weights_without_plain_values_are_left_alone(trainer, of_trainer, of_model, reason):
    vars(trainer).update(of_trainer)
    vars(trainer.model).update(of_model)
    record = inspected(trainer)
    assert ("weights" in record, record["rows"]) == (False, 8)
    assert [rule for rule, why in record["skipped"].items() if reason in why] == list(WEIGHT_RULES)


def test_a_training_that_begins_again_is_looked_at_afresh(trainer):
    trainer.args.gradient_accumulation_steps = 4
    inspector, done = Inspector(trainer), []
    inspector.take_batch((None, BATCH), {})
    assert (inspector.steps, inspector.is_done) == (0, False)
    for steps in (2, 3):
        inspector.take_event("on_train_begin")
        for _ in range(steps):
            inspector.take_batch((), {"inputs": BATCH})
            inspector.take_event("on_log")
            inspector.take_event("on_step_end")
            done.append(inspector.is_done)
    assert (done, inspector.record()["rows"]) == ([False] * 4 + [True], 24)


@pytest.mark.parametrize(
    ("batch_size", "accumulation", "steps"),
    [(8, 1, 12), (1, 1, 12), (64, 2, 6), (2, 4, 8), (1, 10, 7), (8, 64, 3)],
)
def test_3_to_12_steps_are_looked_at_until_they_hold_12_batches_and_64_rows(
    batch_size, accumulation, steps
):
    sizes = Fields(per_device_train_batch_size=batch_size, gradient_accumulation_steps=accumulation)
    assert steps_needed(sizes) == steps
