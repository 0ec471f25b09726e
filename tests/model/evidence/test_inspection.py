"""The shares that sum up what a job trains on."""

import pytest

from tsmon.model.evidence.inspection import Inspection, percent


@pytest.mark.parametrize(
    ("part", "text"),
    [
        (0, "0%"),
        (9, "<0.01%"),
        (10, "0.01%"),
        (341, "0.34%"),
        (1_400, "1%"),
        (99_000, "99%"),
        (99_900, ">99%"),
        (100_000, "100%"),
    ],
)
def test_a_share_reads_as_none_or_all_only_if_it_is(part, text):
    assert percent(part, 100_000) == text


@pytest.mark.parametrize(
    ("counts", "text"),
    [
        (
            {"tokens": 80, "counted_tokens": 8, "padding_tokens": 20, "weights": 50},
            "10% of tokens in the loss · 20% padding · 2% of weights trainable",
        ),
        ({"tokens": 80, "counted_tokens": 0}, "0% of tokens in the loss · 0% padding"),
        ({"tokens": 80}, "0% padding"),
        ({"counted_tokens": 0}, "no tokens or weights could be counted"),
    ],
)
def test_the_summary_has_the_shares_that_are_known(counts, text):
    assert Inspection(trainable_weights=1, **counts).text == text
