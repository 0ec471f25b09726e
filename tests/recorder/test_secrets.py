"""The edges of masking: a case on either side of each of its decisions."""

import pytest

from tsmon.recorder.secrets import mask_secrets

KEY = "9f3Kq7Zx2LmW8pTb4RvN6cYh1DsJ5gAe0UoI"
TOKEN, LINE = f"hf_{KEY}", KEY * 2
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
PROSE, FAR = "a" * 45, "- " * 4100
MASKED = {
    "a secret inside another": (f"password='a {TOKEN} b' c", "password='***' c"),
    "a secret that begins the text": (f"{TOKEN} c", "*** c"),
    "a token after a percent escape": (f"to%20{TOKEN}", "to%20***"),
    "a token after an escaped newline": (f"one\\n{TOKEN}", "one\\n***"),
    "a token after one character": (f"\\n{TOKEN}", "\\n***"),
    "a name far into the text": (f"{'- ' * 60}password=hunter", f"{'- ' * 60}password=***"),
    "a vague name far into the text": (f"{'- ' * 60}MY_KEY=hunter", f"{'- ' * 60}MY_KEY=***"),
    "a vague name that begins a long text": (f"MY_KEY=hunter {FAR}", f"MY_KEY=*** {FAR}"),
    "two addresses": ("ftp://me:a@one ftp://me:b@two", "ftp://***@one ftp://***@two"),
    "a long value": (f"password={'long' * 50} c", "password=*** c"),
    "a password of digits": ("password=123456", "password=***"),
    "pwd that is no folder": ("pwd=hunter", "pwd=***"),
    "a password like a folder": ("password=/hunter", "password=***"),
    "a short word after a separator": ("db_pass=hunter", "db_pass=***"),
    "a short word in camel case": ("dbPass=hunter", "dbPass=***"),
    "a long word inside another": ("dbpassword=hunter", "dbpassword=***"),
    "a bearer": ("bearer=hunter", "bearer=***"),
    "a mixed word in a sentence": ("the password is s3cret", "the password is ***"),
    "a phrase after a colon": ("passphrase: two words, c", "passphrase: ***, c"),
    "one word after an equals sign": ("passphrase=two words", "passphrase=*** words"),
    "one word of a token": ("api_key: two words", "api_key: *** words"),
    "a key of YAML": ("hub:\n  token: hunter", "hub:\n  token: ***"),
    "a key of a flow mapping": ("a{token: hunter}", "a{token: ***}"),
    "an assignment in a sentence": ("with token=hunter", "with token=***"),
    "a long name in a sentence": ("bad hub_token: hunter", "bad hub_token: ***"),
    "a password in a sentence": ("bad password: hunter", "bad password: ***"),
    "a private key and the text around it": (
        f"{LINE} {BEGIN}ab{END} {LINE}",
        f"{LINE} {BEGIN}***{END} {LINE}",
    ),
    "two keys that were cut": (f"{BEGIN}\n{LINE}\n- {BEGIN}", f"{BEGIN}\n***\n- {BEGIN}"),
    "two ends": (f"{END}\n- {LINE} -\n{END}", f"{END}\n- *** -\n{END}"),
    "text before an earlier key": (f"{LINE} {BEGIN}ab{END}{END}", f"{LINE} {BEGIN}***{END}{END}"),
    "each line of a long cut key": (BEGIN + f" {LINE}" * 100, BEGIN + " ***" * 100),
    "two wrapped secrets": (f"{'-' * 40} {TOKEN[:9]}\n{TOKEN[9:]} " * 2, f"{'-' * 40} *** " * 2),
    "prose after a cut key": (f"{BEGIN}\n{LINE}\n{PROSE}", f"{BEGIN}\n***\n{PROSE}"),
    "edges that lie far apart": (f"{BEGIN}{LINE} {FAR}{END}", f"{BEGIN}*** {FAR}{END}"),
    "wrapped twice, after other wrapped text": (
        f"{'-' * 40}\n{KEY} {'-' * 9} {TOKEN[:9]}\n{TOKEN[9:]}{KEY}\n{KEY} c",
        f"{'-' * 40}\n{KEY} {'-' * 9} *** c",
    ),
    "a secret between two wraps": (
        f"{'-' * 40}\n{TOKEN}{KEY} {TOKEN} {KEY}\n{KEY}",
        f"{'-' * 40}\n*** *** {KEY}\n{KEY}",
    ),
}
KEPT = {
    "the shape of a token inside a word": f"a long s{TOKEN}",
    "a token of a model": "eos_token=endoftext",
    "a number as a token": "token=50256",
    "a number under a vague name": "key=1234567e10",
    "a short word inside another": "bypass=cache compat=torch",
    "a name that goes on": "secret_mode=plain",
    "a pass of a model": "forward_pass=slow",
    "a comparison": "if api_key == other:",
    "the next line of a block": "password:\n  hunter",
    "a long name in a sentence": "the hub_token is wrong",
    "a sentence": "the password is wrong",
    "far before a key's end": f"{LINE} {FAR}{END}",
    "far after a key's start": f"{BEGIN}{FAR}{LINE}",
    "after a key's end": f"{END} {LINE}",
    "a short first line is not wrapped": f"{TOKEN[:9]}\n{TOKEN[9:]}",
    "a short later line is not wrapped": f"{'-' * 40}\n {TOKEN[:9]}\n{TOKEN[9:]}",
    "a plain word after a full line": f"{'-' * 40} hf_\n{PROSE}",
}


@pytest.mark.parametrize(("text", "masked"), MASKED.values(), ids=MASKED)
def test_just_the_secret_is_masked(text, masked):
    assert mask_secrets(text) == masked


@pytest.mark.parametrize("text", KEPT.values(), ids=KEPT)
def test_what_only_resembles_a_secret_stays(text):
    assert mask_secrets(text) == text


# Each shows `{}` where its secret is.
PLACES = {
    "a bare value": "password={}",
    "a quoted value": 'token="{}"',
    "a listed value": "api_keys=[{}]",
    "a parameter": "https://host/file?sig={}",
    "a user in an address": "https://{}@host",
    "a webhook": "https://hooks.slack.com/services/{}",
    "an address of a chat": "tgram://{}",
    "a user of curl": "curl -u me:{}",
    "sshpass": "sshpass -p {}",
    "a login": "docker login -p {}",
    "mysql": "mysql -p{}",
    "a private key": f"{BEGIN}{{}}{END}",
    "a key without its end": f"{BEGIN}\n{{}}\n-",
    "a key without its start": f"-\n{{}}\n{END}",
}


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_second_secret_in_the_same_kind_of_place_is_masked_too(place):
    text = f"{place} and {place}"
    secret = f"'{LINE}'" if "[" in place else LINE
    assert mask_secrets(text.format(secret, secret[::-1])) == text.format("***", "***")


def test_each_of_several_tokens_is_masked():
    assert mask_secrets(f"{TOKEN} and ghp_{KEY} and {TOKEN}") == "*** and *** and ***"


def test_an_address_that_was_cut_is_masked_after_a_whole_one():
    assert mask_secrets("ftp://me:a@one ftp://me:hunter") == "ftp://***@one ftp://me:***"
