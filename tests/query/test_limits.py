import time
from pathlib import Path

import pytest

from tests.support.builders import SAMPLES, entries, in_memory, rules, save
from tests.support.following import following
from tsmon.model.expression import Threshold
from tsmon.query.limits import UnknownFields
from tsmon.settings import Settings

HEALTHY = SAMPLES / "linear_warmup"


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("", "character 1: it is empty"),
        ("kl>", "character 4: 'kl>' needs a name"),
        ("  >2", "character 3: '>2' needs a name"),
        ("step>5 kl >> 2", "character 12: 'kl>>2' needs a name"),
        ("kl=>2", "character 4: 'kl=>2' needs a name"),
        ("kl > two", "character 6: 'two' is not a number"),
        ("kl>nan", "character 4: 'nan' is not a number"),
        ("kl>2 or loss>3", "character 6: terms are separated by spaces"),
        ("kl>2 && loss>3", "character 6: terms are separated by spaces"),
        ("(kl>2)", "character 1: terms are separated by spaces"),
        ("kl>2 !", "character 6: '!' needs a word"),
        ("x" * 1001, "character 1001: the limit is 1000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_limit_that_does_not_parse_is_refused_with_the_place(tsmon, text, place):
    result = tsmon("check", HEALTHY, "--flag-if", text)
    assert (result.status, result.out) == (2, "")
    assert place in result.err


def test_a_limit_fails_a_check_as_any_warning_does(tsmon):
    assert tsmon("check", HEALTHY, "--flag-if", "loss>1").status == 0
    assert tsmon("check", HEALTHY, "--flag-if", "loss>1", "--fail-on", "warning").status == 1
    assert tsmon("check", HEALTHY, "--flag-if", "loss>9", "--fail-on", "warning").status == 0


def test_the_flag_replaces_the_settings(tsmon):
    Path("tsmon.toml").write_text("flag_if = ['loss>1']")
    assert "threshold" in tsmon("list", HEALTHY).out
    assert "threshold" not in tsmon("list", HEALTHY, "--flag-if", "loss>9").out


def test_a_bad_limit_in_the_settings_names_the_file(tsmon):
    Path("tsmon.toml").write_text("flag_if = 'kl>'")
    assert "tsmon.toml: flag_if 'kl>', at character 4" in tsmon("check", HEALTHY).err


def test_a_name_that_no_run_has_is_said_once(tsmon):
    flags = ("--flag-if", "eval_los>9", "--flag-if", "eval_los<0", "--flag-if", "lr>9")
    result = tsmon("check", HEALTHY, SAMPLES / "whisper-finetune", *flags)
    assert result.status == 0
    assert result.err == (
        "tsmon: --flag-if: no run has 'eval_los' so far; did you mean 'eval_loss'?\n"
    )


def test_it_is_said_only_while_some_run_has_data_and_none_has_had_the_name():
    unknown = UnknownFields([Threshold.parse("kl>2")])
    without, with_it = [in_memory(entries(50))], [in_memory(entries(50, kl=lambda *_: 1))]
    assert unknown.problems([in_memory([])]) == unknown.problems(without, are_all_read=False) == []
    assert len(unknown.problems(without)) == 1
    assert unknown.problems(with_it) == unknown.problems(without) == []


def test_the_monitor_sees_a_limit_on_the_clock_pass(tmp_path):
    save(tmp_path / "run", entries(100))
    now = [time.time()]
    settings = Settings(interval=0.05, flag_if=(Threshold.parse("age>600"),))
    with following(tmp_path, settings=settings, clock=lambda: now[0]) as follower:
        follower.until_run("run", lambda report: not report.findings)
        now[0] += 700
        follower.until_run("run", lambda report: "threshold" in rules(report))
