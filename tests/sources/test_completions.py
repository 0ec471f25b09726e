"""Which numbers of a file of completions are rewards."""

from pathlib import Path

import pytest

from tsmon.sources.completions import Row, with_logged_rewards


@pytest.mark.parametrize(("metrics", "reward"), [({"rewards/right/mean"}, 1), ({"reward"}, 1235)])
def test_a_column_that_the_run_does_not_log_is_no_reward(metrics, reward):
    row = Row(Path(), 0, 1, "", "", 0, {"right": 1.0, "golden_answer": 1234.0}, None)
    assert with_logged_rewards([row], metrics)[0].reward == reward
