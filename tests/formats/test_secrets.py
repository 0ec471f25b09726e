import pytest

from tsmon.formats.arguments import mask_secrets


@pytest.mark.parametrize(
    "text",
    [
        "train.py --hub_token {} --seed 1",
        "train.py --wandb-key={}",
        "['train.py', '--key', '{}']",
        "MY_KEY={} python train.py",
        "train.py hf_hub_token={} wandb.api_key={}",
        "Namespace(hub_token='{}', seed=1)",
        "{{'WANDB_API_KEY': '{}'}}",
        '{{"token": "{}"}}',
        "hf_hub_token: {}",
        "https://{}@example.org/model",
    ],
)
def test_a_named_secret_is_masked(text):
    assert mask_secrets(text.format("s3cret", "s3cret")) == text.format("***", "***")


@pytest.mark.parametrize(
    "text",
    [
        "ValueError: set tokenizer.pad_token=tokenizer.eos_token or eos_token='</s>'",
        "KeyError: 'loss'",
        "RuntimeError: Unexpected key: lm_head.weight",
        "SyntaxError: invalid token: x",
        "sorted(rows, key=len)",
        "{'pad_token': '[PAD]', 'num_tokens': 512}",
    ],
)
def test_what_explains_an_error_stays(text):
    assert mask_secrets(text) == text
