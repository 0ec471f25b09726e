import pytest

from tests.support.edges import either_side, level, line_from, logs

LLAMA = {"architecture": "LlamaForCausalLM", "vocab_size": 32_000}
BERT = {"architecture": "BertForSequenceClassification", "vocab_size": 30_522}


def loss_level(loss, **arguments):
    return level("absurd-loss", logs(loss=loss), **arguments)


@either_side("loss", {103: None, 104: "warning"})
def test_ten_times_a_guess_is_absurd(loss, expected):
    assert loss_level([loss] * 40, **LLAMA) == expected


@either_side("loss", {414: None, 416: "warning"})
def test_accumulation_may_multiply_it(loss, expected):
    assert loss_level([loss] * 40, gradient_accumulation_steps=4, **LLAMA) == expected


@either_side("loss", {50: None, 51: "warning"})
def test_a_classifier_gets_at_least_fifty(loss, expected):
    assert loss_level([loss] * 40, num_labels=2, **BERT) == expected


@either_side("loss", {10_300: None, 10_400: "warning"})
def test_a_hundred_times_more_does_not_wait(loss, expected):
    assert loss_level([loss] * 6, **LLAMA) == expected


def test_one_that_falls_is_a_note():
    assert loss_level(line_from(5000, 2000, 40), **LLAMA) == "note"


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        BERT | {"num_labels": 1},
        BERT | {"num_labels": 3, "problem_type": "regression"},
        {"architecture": "Wav2Vec2ForCTC", "vocab_size": 32},
        LLAMA | {"trainer": "DPOConfig"},
    ],
)
def test_other_losses_have_no_known_size(arguments):
    assert loss_level([1e6] * 40, **arguments) is None
