"""The rows of a folder of completions, and which of their numbers are rewards."""

import shutil
from pathlib import Path

import pytest

from tsmon.sources.completions import CompletionsFolder, Row, with_logged_rewards
from tsmon.storage.store import Store


@pytest.mark.parametrize(("metrics", "reward"), [({"rewards/right/mean"}, 2), ({"reward"}, 1236)])
def test_a_column_that_the_run_does_not_log_is_no_reward(metrics, reward):
    row = Row(Path(), 0, 1, "", "", 0, {"right": 2.0, "golden_answer": 1234.0}, None)
    first, second = with_logged_rewards([row, row], metrics)
    assert (first.reward, first.rewards["right"], second) == (reward, 2, first)


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(
        Path(__file__).parents[1] / "data" / "grpo" / "completions", tmp_path / "completions"
    )
    return CompletionsFolder(tmp_path, Store())


def test_a_row_leads_to_its_whole_completion_whichever_rewards_it_shows(folder):
    row = list(folder.listings())[-1].rows[1]
    whole = folder.whole(row._replace(rewards={}))
    assert (row.place, whole.step, whole.rewards) == (1, 200, row.rewards)
    assert len(whole.text.strip()) == row.length


def test_a_row_of_a_file_that_was_replaced_has_no_completion(folder):
    rows = list(folder.listings())[-1].rows
    shutil.copy(rows[-1].file, rows[0].file)
    assert folder.whole(rows[0]) is None
