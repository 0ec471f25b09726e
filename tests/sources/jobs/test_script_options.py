"""A default of a script's option counts only if the command cannot have replaced it."""

import shlex

import pytest

from tsmon.formats.launch.job_settings import from_script
from tsmon.sources.jobs.launch_config import JobFiles, launch_config_of
from tsmon.sources.jobs.launches import command_in
from tsmon.storage.store import Store

OPTIONS = """
p.add_argument("-v", "--verbose", action="store_true")
p.add_argument("--seed", type=int, default=0)
p.add_argument("--version", action="version", version="1")
p.add_argument("-o", "--output_dir", "--out-folder", default="base")
"""
PASSED = "TrainingArguments(output_dir=args.output_dir)"


def folder(script, command):
    found = from_script(script, shlex.split(command))
    return (found.settings | found.flags).get("output_dir")


@pytest.mark.parametrize(
    "command",
    [
        *("-o new", "-onew", "-o=new", "-vo new", "--seed 1 -o old -o new"),
        *("--output_dir new", "--output new", "--outp=new", "--out-f new"),
    ],
)
def test_every_spelling_of_the_option_replaces_its_default(command):
    assert folder(OPTIONS + PASSED, command) == "new"


@pytest.mark.parametrize("command", ["", "--seed 3 -v", "--se=3"])
def test_the_default_holds_beside_other_options(command):
    assert folder(OPTIONS + PASSED, command) == "base"


@pytest.mark.parametrize("command", ["@more.txt", "--elsewhere new", "new", "-o", "--version"])
def test_a_word_that_is_not_understood_may_have_replaced_the_default(command):
    assert folder(OPTIONS + PASSED, command) is None


@pytest.mark.parametrize(
    "option",
    [
        "'--save-to', default='base'",
        "'--save', dest='save_to', default='base'",
        "'save_to', nargs='?', default='base'",
    ],
)
def test_the_option_is_the_one_that_the_script_passes_on(option):
    script = f"p.add_argument({option})\nout = args.save_to\nSFTConfig(out)"
    assert folder(script, "") == "base"
    assert folder(script, "--save new" if "--" in option else "new") == "new"


@pytest.mark.parametrize(
    "rest",
    [
        "TrainingArguments(f'{args.output_dir}/{args.seed}')",
        "out = join(args.output_dir, name)\nTrainingArguments(out)",
        f"args.output_dir += name\n{PASSED}",
        f"p.set_defaults(output_dir=elsewhere)\n{PASSED}",
        f"p.set_defaults(**config)\n{PASSED}",
        f"other.add_argument('--output_dir', default='other')\n{PASSED}",
    ],
)
def test_a_default_that_the_script_changes_does_not_count(rest):
    assert folder(OPTIONS + rest, "") is None


def test_a_short_flag_overrules_both_the_default_and_a_config(tmp_path):
    (tmp_path / "train.py").write_text(f"p.add_argument('--config')\n{OPTIONS}{PASSED}")
    (tmp_path / "job.yaml").write_text("output_dir: configured")
    command = command_in(shlex.split("python train.py --config job.yaml -o new"))
    found = launch_config_of(command, JobFiles(Store(), tmp_path, started_at=4e9))
    assert found.output_dir == tmp_path.resolve() / "new"
