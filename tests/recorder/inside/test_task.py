"""What is made of a Trainer's model, tokenizer and arguments."""

from types import SimpleNamespace as Fields

import pytest

from tsmon.recorder.inside.task import CAUSAL, CLASSIFIER, OTHER, SEQ2SEQ, TrainingTask, task_of


def code_of(module):
    def method(*_): ...

    method.__module__ = module
    return method


STOCK, OWN = code_of("transformers.trainer"), code_of("__main__")


def model_of(name="LlamaForCausalLM", *, forward=STOCK, generates=None, **config):
    bases = () if generates is None else (type("GenerationMixin", (), {}),)
    model = type(name, bases, {"forward": forward})()
    model.config = Fields(**config)
    if generates is not None:
        model.can_generate = lambda: generates
    return model


def tokenizer_of(**fields):
    return Fields(convert_ids_to_tokens=str, **fields)


def task(model=None, *, training_step=STOCK, **parts):
    trainer = type("Trainer", (), {"training_step": training_step})()
    usual = {"args": Fields(), "processing_class": None, "data_collator": None}
    vars(trainer).update(usual | {"compute_loss": STOCK} | parts, model=model or model_of())
    return task_of(trainer)


def test_a_job_that_states_nothing_has_no_special_token():
    assert task() == TrainingTask(CAUSAL)


def test_the_tokenizers_ids_come_first_and_every_eos_counts():
    added = dict.fromkeys([0, 1, 2, 3, 9])
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "unk_token_id": 3}
    tokenizer = tokenizer_of(**ids, sep_token_id=4, added_tokens_decoder=added)
    model = model_of(bos_token_id=11, pad_token_id=12, eos_token_id=5, vocab_size=50)
    model.generation_config = Fields(eos_token_id=[6, 49, 50])
    found = task(model, processing_class=tokenizer, args=Fields(packing=True, max_length=512))
    eos = {2, 4, 5, 6, 49}
    assert found == TrainingTask(
        CAUSAL, tokenizer, 1, 0, eos, eos | {9}, is_packed=True, max_length=512
    )


def test_the_configuration_gives_the_ids_if_there_is_no_tokenizer():
    model = model_of(bos_token_id=11, pad_token_id=12, eos_token_id=50_256)
    assert task(model) == TrainingTask(CAUSAL, None, 11, 12, {50_256}, {50_256})


TOKENIZER = tokenizer_of()
HOLDERS = {
    "the Trainer's processor": {"processing_class": Fields(tokenizer=TOKENIZER)},
    "the collator": {"data_collator": Fields(tokenizer=TOKENIZER)},
    "its processor": {"data_collator": Fields(processor=Fields(tokenizer=TOKENIZER))},
}


@pytest.mark.parametrize("parts", HOLDERS.values(), ids=HOLDERS)
def test_the_tokenizer_is_found_where_jobs_keep_it(parts):
    assert task(**parts).tokenizer is TOKENIZER


KINDS = {
    "GPT-2": (model_of("GPT2LMHeadModel"), CAUSAL),
    "XLNet": (model_of("XLNetLMHeadModel", model_type="xlnet"), OTHER),
    "BERT": (model_of("BertForMaskedLM"), OTHER),
    "T5": (
        model_of("T5ForConditionalGeneration", generates=True, is_encoder_decoder=True),
        SEQ2SEQ,
    ),
    "no head": (model_of("T5Model", generates=False, is_encoder_decoder=True), OTHER),
    "DETR": (model_of("DetrForObjectDetection", is_encoder_decoder=True), OTHER),
    "a classifier": (
        model_of("BartForSequenceClassification", is_encoder_decoder=True),
        CLASSIFIER,
    ),
    "a subclass": (
        type("Mine", (type(model_of("ViTForImageClassification")),), {"config": None})(),
        CLASSIFIER,
    ),
    "compiled with adapters": (Fields(_orig_mod=Fields(get_base_model=model_of)), CAUSAL),
}


@pytest.mark.parametrize(("model", "kind"), KINDS.values(), ids=KINDS)
def test_the_kind_of_task_follows_from_the_model(model, kind):
    assert task(model).kind == kind


@pytest.mark.parametrize(
    ("arguments", "is_sorted"),
    [
        ({"group_by_length": True}, True),
        ({"train_sampling_strategy": "group_by_length"}, True),
        ({"train_sampling_strategy": "sequential", "group_by_length": False}, False),
    ],
    ids=str,
)
def test_rows_that_are_grouped_by_length_are_known_in_both_versions(arguments, is_sorted):
    assert task(args=Fields(**arguments)).is_sorted_by_length is is_sorted


LOSSES = {
    "TRL's": ({"compute_loss": code_of("trl.trainer.sft_trainer")}, True),
    "its own compute_loss": ({"compute_loss": OWN}, False),
    "its own training_step": ({"training_step": OWN}, False),
    "its own forward": ({"model": model_of(forward=OWN)}, False),
    "a loss function": ({"compute_loss_func": OWN}, False),
    "BART's decoder alone": ({"model": model_of("BartForCausalLM", decoder_layers=6)}, False),
    "all of BART": (
        {"model": model_of(generates=True, is_encoder_decoder=True, decoder_layers=6)},
        True,
    ),
}


@pytest.mark.parametrize(("parts", "is_stock"), LOSSES.values(), ids=LOSSES)
def test_the_loss_is_stock_only_if_no_code_of_the_job_can_alter_the_labels(parts, is_stock):
    assert task(**parts).has_stock_loss is is_stock


def test_a_plain_module_without_a_configuration_has_no_known_task():
    assert task(type("Net", (), {"forward": OWN})()) == TrainingTask(has_stock_loss=False)
