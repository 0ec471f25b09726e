"""Groups by a fact that may be unknown."""

import pytest

from tsmon.sweeps.splitting import split_by, split_by_size


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([["a", None, "a"]], [["a", None, "a"]]),
        ([["a", None, "b", "a"]], [["a", "a"], [None], ["b"]]),
        ([["a"], [None, None], ["a"]], [["a"], [None, None], ["a"]]),
    ],
)
def test_an_unknown_fact_stays_with_the_rest_only_if_they_agree(groups, expected):
    assert split_by(groups, lambda fact: fact) == expected


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([150, None, 100], [[150, None, 100]]),
        ([151, None, 100], [[151], [None], [100]]),
        ([200, 140, 100, 290], [[200, 290], [140, 100]]),
    ],
)
def test_sizes_are_equal_within_a_factor_of_the_smallest(sizes, expected):
    assert split_by_size([sizes], lambda size: size, 1.5) == expected
