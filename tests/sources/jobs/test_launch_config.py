"""What a command, its script and its configs say of the output folder and the intervals."""

import pytest

from tests.support.builders import THEN
from tests.support.watches import written
from tsmon.sources.jobs.launch_config import JobFiles, launch_config_of
from tsmon.sources.jobs.launches import PythonCommand, command_in
from tsmon.storage.store import Store

SCRIPT = """
from transformers import TrainingArguments
p.add_argument("-o", dest="output_dir")
TrainingArguments(args.output_dir, save_steps=50)
"""


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("python -u train.py a b", PythonCommand("train.py", ("a", "b"), "u")),
        ("python -um trl.sft a b", PythonCommand("trl.sft", ("a", "b"), "um", is_module=True)),
        ("python -uc code a b", PythonCommand("", ("a", "b"), "uc")),
        ("python -I - a", PythonCommand(options="I")),
    ],
)
def test_a_command_is_split_into_its_target_its_words_and_pythons_options(line, command):
    assert command_in(line.split()) == command


@pytest.mark.parametrize(("edited_at", "is_trusted"), [(THEN + 1, True), (THEN + 2, False)])
def test_a_script_that_was_edited_after_the_start_tells_only_that_it_trains(
    tmp_path, edited_at, is_trusted
):
    written(tmp_path / "main.py", SCRIPT, edited_at)
    command = PythonCommand("main.py", ("-o", "out"))
    settings = (tmp_path.resolve() / "out", {"save_steps": 50}) if is_trusted else (None, {})
    found = launch_config_of(command, JobFiles(Store(), tmp_path, THEN))
    assert found == ("main.py", True, False, *settings)
