"""The order of names that hold numbers."""

import pytest

from tsmon.model.name_order import name_key


@pytest.mark.parametrize(
    "in_order",
    [
        ["a", "B", "c"],
        ["run", "run0", "run1"],
        ["2e5f", "3a00", "1e5"],
        ["lr1e-5", "lr1e-4-a", "lr1e-4-b"],
    ],
)
def test_names_go_by_their_letters_in_any_case_and_by_the_value_of_their_numbers(in_order):
    backwards = in_order[::-1]
    assert sorted(backwards, key=name_key) == in_order
