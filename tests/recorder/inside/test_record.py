"""The `inside` line of a recording, from the file to the run."""

import time
from importlib import import_module

import pytest

from tests.support.builders import read_one, rules
from tests.support.recordings import RankFile
from tsmon.health.rules import MODULES, RULES
from tsmon.model.evidence.inspection import Inspection, percent
from tsmon.recorder.inside.notes import ALL_RULES


def run_with(folder, **fields):
    RankFile(folder, time.time() - 20).train(12).write("inside", step=12, **fields).train(20)
    return read_one(folder)


def test_the_counts_become_flags_and_shares(tmp_path):
    tokens = {"tokens": 800, "counted_tokens": 200, "padding_tokens": 200}
    weights = {"weights": 10**6, "trainable_weights": 3400}
    report = run_with(tmp_path, rows=64, whole_rows=64, of_a_later_tsmon=[1], **tokens, **weights)
    assert "no-eos" in rules(report)
    shares = "25% of tokens in the loss · 20% padding · 0.34% of weights trainable"
    assert report.run.find(Inspection).text == shares


@pytest.mark.parametrize("fields", [{"rows": -1}, {"skipped": [1]}, {"first_unused_tensor": 1}])
def test_a_damaged_line_is_named_and_the_rest_is_read(tmp_path, fields):
    run = run_with(tmp_path, **fields).run
    assert (run.find(Inspection), run.step, len(run.problems)) == (None, 20, 1)


def test_a_share_reads_as_none_or_all_only_if_it_is():
    shares = [percent(part, 10**6) for part in (0, 1, 10**6 - 1, 10**6)]
    assert shares == ["0%", "<0.01%", ">99%", "100%"]


def test_the_recorder_knows_the_names_of_just_the_rules_that_read_its_counts():
    modules = {name: import_module(f"tsmon.health.rules.{name}") for name in MODULES}
    readers = [name for name, module in modules.items() if hasattr(module, Inspection.__name__)]
    assert sorted(ALL_RULES) == sorted(name.replace("_", "-") for name in readers)
    assert RULES.keys() >= set(ALL_RULES)
