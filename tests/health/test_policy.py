"""What the rules on reinforcement learning know of its rewards."""

import pytest

from tests.support.builders import NAN
from tests.support.edges import either_side, logs, policy_logs
from tests.support.stated_reports import curves_of
from tsmon.health import policy


def test_the_reward_functions_are_those_with_a_finite_mean():
    series = {"rewards__old": [1, 2], "rewards__new__mean": [3, NAN], "rewards__new__std": [4, 5]}
    curves = curves_of(policy_logs(**series, rewards__broken__mean=[NAN, NAN]))
    functions = policy.reward_functions(curves)
    assert {name: reward.values.tolist() for name, reward in functions.items()} == {
        "old": [1, 2],
        "new": [3],
    }


@either_side("name", {"Accuracy": True, "is_correct": True, "format": False})
def test_a_function_pays_for_correctness_by_its_name(name, expected):
    assert policy.pays_for_correctness(name) == expected


@pytest.mark.parametrize(
    ("rewards", "is_full"),
    [([0, 0, 0.6, 1], True), ([1, 1, 0.5, 1], False), ([1.1, 0, 0.9, 0.9], False)],
    ids=["in its later half", "only earlier", "its maximum is not 1"],
)
def test_a_reward_is_nearly_full_at_four_fifths_of_1(rewards, is_full):
    assert policy.is_nearly_full(curves_of(logs(value=rewards)).get("value")) == is_full
