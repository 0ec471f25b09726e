"""The logs of LLaMA-Factory and ms-swift."""

import json

import pytest

from tests.support.parsing import parse
from tsmon.formats.jsonl import JsonlParser


def read(*steps, **fields):
    lines = (json.dumps({"step": step, "loss": 1 / step} | fields) for step in steps)
    return parse(JsonlParser, "\n".join(lines)).recordings()


@pytest.mark.parametrize(
    ("steps", "attempts"),
    [((1, 2, 3, 1), [[1, 2, 3]]), ((1, 2, 3, 4, 1), [[1, 2, 3, 4], [1]])],
    ids=["another node", "a rerun"],
)
def test_only_one_of_the_last_three_lines_can_be_another_nodes(steps, attempts):
    assert [recording.history.steps.tolist() for recording in read(*steps)] == attempts


@pytest.mark.parametrize("elapsed", ["1 day, 2:03:04", "1d 2h 3m 4s"])
def test_the_time_so_far_in_either_spelling(elapsed):
    assert read(1, elapsed_time=elapsed)[0].clock.seconds.tolist() == [93_784]
