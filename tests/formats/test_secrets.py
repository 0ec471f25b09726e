import pickle

import pytest

from tests.support.builders import read_one
from tests.support.consoles import Training, traceback
from tsmon.cli import debug_log
from tsmon.debug import describe_fault, log
from tsmon.formats.endings.text import END_BYTES, LogEnd
from tsmon.recorder.secrets import mask_secrets

KEY = "9f3Kq7Zx2LmW8pTb4RvN6cYh1DsJ5gAe0UoI"
PEM = "-----{} RSA PRIVATE KEY-----"


@pytest.mark.parametrize("secret", ["s3cret", "hunter", KEY])
@pytest.mark.parametrize(
    "text",
    [
        "train.py --hub_token @ --seed 1",
        "train.py --wandb-key=@",
        "['train.py', '--key', '@']",
        "MY_KEY=@ python train.py",
        "train.py hf_hub_token=@ wandb.api_key=@",
        "Namespace(hub_token='@', seed=1)",
        "login(token=@)",
        "{'WANDB_API_KEY': '@'}",
        '{"apiKey":"@","seed":1}',
        '{\\"clientSecret\\": \\"@\\"}',
        'os.environ["HF_TOKEN"] = "@"',
        'os.environ.setdefault("HF_TOKEN", "@")',
        'token: str = "@"',
        "token: @",
        "password: @",
        "PGPASSWORD=@ psql",
        "<password>@</password>",
        "aws_secret_access_key = @",
        "hub_token ........ @",
        "│ api_key │ @ │",
        "AccountName=me;AccountKey=@;EndpointSuffix=net",
        "curl -H 'Authorization: @' -H 'X-Api-Key: @'",
        "Cookie: @",
        "https://store.example/a?X-Amz-Signature=@&part=1",
        "https://store.example/a?sv=1&sig=@",
        "https://hooks.slack.com/services/@",
        "https://discord.com/api/webhooks/@",
        "curl -u me:@ store.example",
        "docker login -u me -p @",
    ],
)
def test_a_named_secret_is_masked(text, secret):
    assert mask_secrets(text.replace("@", secret)) == text.replace("@", "***")


@pytest.mark.parametrize(
    "text",
    [
        'wandb.login(key="@")',
        "Command 'wandb login @' returned non-zero exit status 1.",
        "['wandb', 'login', '@']",
        "sent Bearer @ twice",
        "Incorrect API key provided: @",
        "the token is @",
        "machine api.example login user password @",
        "secret: |\n  @",
        "MY_TOKEN_FOR_HUB=@",
        "train.py --token \\\n  @",
        "{'name': 'HF_TOKEN', 'value': '@'}",
        "https://app.example/back?code=@",
    ],
)
def test_a_random_word_after_a_vague_name_is_masked(text):
    assert mask_secrets(text.replace("@", KEY)) == text.replace("@", "***")


@pytest.mark.parametrize(
    "prefix", ["hf_", "sk-", "sk-proj-", "ghp_", "glpat-", "xoxb-", "AIza", "eyJhbGciOiJub25lIn0."]
)
def test_a_well_known_token_needs_no_name(prefix):
    assert mask_secrets(f"401 for {prefix}{KEY} today") == "401 for *** today"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("https://s3cret@example.org/model", "https://***@example.org/model"),
        ("https://me:a/b@c@example.org/model", "https://***@example.org/model"),
        ("redis://:s3cret@cache:6379", "redis://***@cache:6379"),
        ("password='two \\' words', seed=1", "password='***', seed=1"),
        ("{'Authorization': 'Basic dXNlcg=='}", "{'Authorization': '***'}"),
        ("authorization=Bearer hunter", "authorization=***"),
        ("Cookie: a=1; b=2\nnext", "Cookie: ***\nnext"),
        ("get(url, auth=('me', 'hunter'))", "get(url, auth=(***))"),
        (
            f"{PEM.format('BEGIN')}\n{KEY}{KEY}\nab==\n{PEM.format('END')}",
            f"{PEM.format('BEGIN')}***{PEM.format('END')}",
        ),
    ],
)
def test_the_whole_of_a_secret_is_masked(text, masked):
    assert mask_secrets(text) == masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("password='two wor", "password='***"),
        ("https://me:hunt", "https://me:***"),
        (f"{PEM.format('BEGIN')}\n{KEY}{KEY}\n{KEY}", f"{PEM.format('BEGIN')}\n***"),
        (f"{KEY}{KEY}\nab==\n{PEM.format('END')}", f"***\n***\n{PEM.format('END')}"),
        (f"{'-' * 40} hf_{KEY[:5]}\n{KEY[5:]} failed", f"{'-' * 40} *** failed"),
        (f"│{' ' * 40}token={KEY[:9]} │\n│ {KEY[9:]} │", f"│{' ' * 40}token=*** │"),
        (f"{'-' * 40} hf_{KEY}\nRuntimeError: x", f"{'-' * 40} ***\nRuntimeError: x"),
    ],
)
def test_a_secret_that_is_cut_or_wrapped_is_masked(text, masked):
    assert mask_secrets(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "ValueError: set tokenizer.pad_token=tokenizer.eos_token or eos_token='</s>'",
        "pad_token_id=50256, max_new_tokens=512, --max_tokens 9, time_per_token=0.25",
        "KeyError: 'token'\nnext line",
        "RuntimeError: Unexpected key: model.layers.0.lm_head.weight",
        "SyntaxError: invalid token: x",
        "sorted(rows, key=len)",
        "{'pad_token': '[PAD]', 'num_tokens': 512, 'mean_token_accuracy': 0.5}",
        "columns ['token', 'label']",
        "hub_token=<HUB_TOKEN>, use_auth_token=True, token=None",
        'login(token=os.environ["HF_TOKEN"]) or load(token=args.token) or load(token=token)',
        "Token is required, so pass a token or run `hf auth login` first",
        "PWD=/home/me/task-classification-experiments/sk-learn-baseline-for-all",
        "git+https://example.org/a/b@0123456789abcdef0123456789abcdef01234567",
        "commit 0123456789abcdef0123456789abcdef01234567 at http://localhost:8000",
        'name = whoami(token = token)["name"] with `token=True`, or --world_info=eyJsb2NhbGhvc3Qi',
        "token_loss=1.2345678e-05 token_file=/data/a1b2c3d4e5/token secret: not found",
        "error in the forward pass: shapes differ",
    ],
)
def test_what_explains_an_error_stays(text):
    assert mask_secrets(text) == text


def test_no_part_of_a_run_holds_a_secret_of_its_log(tmp_path):
    error = f"OSError: refused token=\x1b[32m'{KEY}'\x1b[0m"
    (tmp_path / "train.log").write_text(Training().run(30).error(traceback(error)).text())
    run = read_one(tmp_path).run
    assert b"OSError: refused token='***'" in run.console.last_bytes[0]
    assert KEY.encode() not in pickle.dumps(run)


@pytest.mark.parametrize("piece", [7, 1000, END_BYTES + 500])
def test_the_end_of_a_log_shows_no_secret_wherever_it_is_cut(piece):
    text = f"\r 5%|#| 5/100\npassword={KEY} é\n".encode() * (20 if piece == 7 else 3500)
    end = LogEnd()
    for start in range(0, len(text), piece):
        end.add(text[start : start + piece])
        assert KEY[-6:].encode() not in end.masked()
    assert text.replace(KEY.encode(), b"***").endswith(end.masked())
    assert min(len(text), END_BYTES) // 3 < len(end.masked()) < 2 * END_BYTES


def test_an_internal_error_shows_and_logs_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    handler = debug_log.open_file(complain=pytest.fail)
    monkeypatch.setattr(log, "handlers", [handler])
    assert describe_fault(ValueError(f"token={KEY}")).endswith("token=***")
    handler.close()
    logged = (tmp_path / "tsmon" / "debug.log").read_text()
    assert ("ValueError: token=***" in logged, KEY in logged) == (True, False)
