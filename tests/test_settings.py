import os
from pathlib import Path

import pytest

from tests.support.builders import SAMPLES
from tsmon.settings import Settings, UsageError, file_notice, load

FULL = """
ignore = ["overfitting"]
pinned = ["eval_wer"]
theme = "light"
interval = 5

[directions]
eval_odd = "lower"

[alerts]
notify = ["json://127.0.0.1/secret"]
exec = "true"
"""


def read(config=None):
    warnings = []
    return load(config, ["overfitting"], warnings.append), warnings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_every_key_is_read(tmp_path, encoding, ending):
    (path := tmp_path / "settings").write_bytes(FULL.replace("\n", ending).encode(encoding))
    alerts = {"notify": ("json://127.0.0.1/secret",), "exec": ("true",)}
    assert read(path)[0] == Settings(
        ("overfitting",), {"eval_odd": -1}, ("eval_wer",), "light", 5.0, **alerts
    )


def test_a_file_in_the_current_folder_can_neither_run_commands_nor_silence_the_users_own():
    (own := Path(os.environ["XDG_CONFIG_HOME"], "tsmon")).mkdir()
    (own / "tsmon.toml").write_text("[alerts]\nexec = 'mine'")
    Path("tsmon.toml").write_text(FULL)
    settings, warnings = read()
    assert (settings.theme, settings.exec, settings.notify) == ("light", ("mine",), ())
    assert "[alerts] is ignored" in warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("intervall = 3", "unknown key 'intervall'; did you mean 'interval'"),
        ("theme = 'lihgt'", "did you mean 'light'"),
        ("ignore = ['overfit']", "did you mean 'overfitting'"),
        ("interval = nan", "'interval' must be a number"),
        ("pinned = 3", "must be a string or a list"),
        ("[directions]\nx = 'low'", "did you mean 'lower'"),
        ("notify = 'x'", "belongs under"),
        ("= 3", "line 1"),
    ],
)
def test_a_mistake_is_named_with_the_nearest_right_word(tmp_path, text, message):
    (path := tmp_path / "bad.toml").write_text(text)
    with pytest.raises(UsageError, match=f"bad.toml: .*{message}"):
        read(path)


def test_flags_win_over_the_file_and_directions_decide_the_best(tsmon):
    Path("tsmon.toml").write_text("ignore = ['overfitting']\n[directions]\neval_loss = 'higher'")
    (run,) = tsmon("check", SAMPLES / "overfitting", "--json").runs.values()
    assert "overfitting" not in [finding["rule"] for finding in run["findings"]]
    assert run["best"]["step"] == 25
    assert "▲ overfitting" in tsmon("check", SAMPLES / "overfitting", "--ignore", "nan-eval").out


def test_a_file_that_hides_a_rule_says_so_unless_a_flag_replaces_its_list(tsmon):
    Path("tsmon.toml").write_text("ignore = ['overfitting', 'lr-jump']")
    run = SAMPLES / "overfitting"
    assert tsmon("check", run).err == "tsmon: tsmon.toml turns off overfitting, lr-jump\n"
    assert tsmon("check", run, "--ignore", "nan-eval").err == tsmon("export", run).err == ""


@pytest.mark.parametrize(
    ("text", "effect"),
    [
        ("[directions]\neval_loss = 'higher'", "counts a higher eval_loss as better"),
        ("flag_if = 'loss > 9'", "flags loss > 9"),
        ("ignore = 'overfitting'", "turns off overfitting"),
    ],
)
def test_a_file_in_the_current_folder_that_changes_a_result_is_named(tsmon, text, effect):
    Path("tsmon.toml").write_text(text)
    assert f"tsmon.toml {effect}\n" in tsmon("checkpoints", SAMPLES / "overfitting").err


def test_a_file_in_the_current_folder_is_named_if_it_hides_the_users_own(tsmon):
    run, own = SAMPLES / "overfitting", Path(os.environ["XDG_CONFIG_HOME"], "tsmon", "tsmon.toml")
    Path("tsmon.toml").write_text("theme = 'light'")
    assert tsmon("list", run).err == ""
    own.parent.mkdir(parents=True, exist_ok=True)
    own.write_text("[directions]\neval_loss = 'higher'")
    assert tsmon("list", run).err == "tsmon: tsmon.toml drops your own 'directions'\n"
    Path("tsmon.toml").unlink()
    assert tsmon("list", run).err == ""


USERS = "ignore = 'overfitting'\nflag_if = 'kl > 2'\n[directions]\nodd = 'lower'\n"
NOTICES = {
    "the same as the user's": (USERS, USERS, [], "turns off overfitting"),
    "empty is as good as absent": ("", "ignore = []\nflag_if = []", [], None),
    "also in the user's": ("flag_if = []", "", [], None),
    "each effect": (
        "",
        USERS,
        [],
        "turns off overfitting; counts a lower odd as better; flags kl > 2",
    ),
    "flags replace two": ("", USERS, ["ignore", "flag_if"], "counts a lower odd as better"),
    "several of a kind": (
        "",
        "flag_if = ['a > 1', 'b > 2']\n[directions]\nc = 'lower'\nd = 'higher'",
        [],
        "counts a lower c as better; counts a higher d as better; flags a > 1; flags b > 2",
    ),
    "all is dropped": (
        USERS,
        "",
        [],
        "drops your own 'ignore'; drops your own 'directions'; drops your own 'flag_if'",
    ),
    "a rule is named once": (
        "",
        "ignore = ['overfitting', 'overfitting']",
        [],
        "turns off overfitting",
    ),
}


@pytest.mark.parametrize(("users", "local", "flags", "effects"), NOTICES.values(), ids=NOTICES)
def test_the_notice_has_what_the_file_here_changes(users, local, flags, effects):
    (folder := Path(os.environ["XDG_CONFIG_HOME"], "tsmon")).mkdir()
    (folder / "tsmon.toml").write_text(users)
    Path("tsmon.toml").write_text(local)
    assert file_notice(read()[0], flags) == (effects and f"tsmon.toml {effects}")


def test_the_users_hosts_hold_in_any_folder_and_their_own_folder_is_trusted(monkeypatch):
    (folder := Path(os.environ["XDG_CONFIG_HOME"], "tsmon")).mkdir()
    (folder / "tsmon.toml").write_text("[hosts]\nbox = 'mine'")
    Path("tsmon.toml").write_text("[hosts]\nbox = 'planted'")
    assert read()[0].hosts == {"box": "mine"}
    monkeypatch.chdir(folder)
    assert read() == (Settings(hosts={"box": "mine"}), [])
