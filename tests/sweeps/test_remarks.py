"""What is said of a leaderboard, and when nothing is."""

import pytest

from tests.support.builders import NAN
from tests.support.made_reports import flag, scored
from tsmon.sweeps.ranking import ranked
from tsmon.sweeps.remarks import remarks


def said(*reports):
    return remarks(ranked(reports, "eval_loss"))


def assert_says(found, *phrases):
    """There is one remark for each phrase, which holds it."""
    assert len(found) == len(phrases), found
    for remark, phrase in zip(found, phrases, strict=True):
        assert phrase in remark


@pytest.mark.parametrize(
    ("tied", "listed"),
    [("ab", ": a, b."), ("abc", ": a, b, c."), ("abcde", ": a, b, c and 2 others.")],
)
def test_a_tie_names_the_first_few_runs(tied, listed):
    (remark,) = said(*(scored(name, 1) for name in tied), scored("worse", 2))
    assert remark.startswith(f"{len(tied)} runs tie") and remark.endswith(listed)


def test_no_tie_is_called_while_a_run_goes_on():
    assert said(scored("a", 1), scored("b", 1), scored("c", 2, last=500)) == []


def test_of_several_experiments_the_largest_is_remarked_on():
    found = said(scored("a", 0.5, model="t5"), scored("b", 1), scored("c", 1))
    assert_says(found, "2 experiments", "Among b, c: 2 runs tie")


def at_rates(*losses, **fields):
    """Runs at rates of 1e-5, 2e-5 and so on."""
    return [
        scored(f"lr{n}", loss, learning_rate=n * 1e-5, **fields) for n, loss in enumerate(losses, 1)
    ]


@pytest.mark.parametrize(
    ("reports", "rate", "edge", "further"),
    [
        (at_rates(1, 2, 3), "rate, 1e-5", "lowest", "lower"),
        (at_rates(3, 2, 1), "rate, 3e-5", "highest", "higher"),
        (at_rates(3, 2, 1, last=500), "rate so far, 3e-5", "highest", "higher"),
        ([*at_rates(1, 2, 3), scored("unknown", 0.5)], "rate, 1e-5", "lowest", "lower"),
        (
            [*at_rates(1, 2, 3), scored("sgd", 9, learning_rate=1e-5)],
            "rate, 1e-5",
            "lowest",
            "lower",
        ),
    ],
    ids=["lowest", "highest", "under way", "beside an unknown rate", "the best at a rate counts"],
)
def test_a_best_rate_at_an_edge_is_named_with_the_way_to_go(reports, rate, edge, further):
    (remark,) = said(*reports)
    assert rate in remark and f"the {edge} tried" in remark and f"a {further} one" in remark


@pytest.mark.parametrize(
    "losses",
    [(1, 2), (2, 1, 3), (1, 1, 2), (3, 2, 1, NAN), (1, 2, NAN)],
    ids=["two rates", "between", "a tie", "a higher one has failed", "two with a score"],
)
def test_no_edge_is_named_unless_it_is_clearly_best(losses):
    assert not any("tried" in remark for remark in said(*at_rates(*losses)))


def repeats(name, *losses, **fields):
    return [scored(f"{name}-fold{n}", loss, **fields) for n, loss in enumerate(losses)]


def test_a_sweep_of_repeats_has_a_mean_and_a_spread():
    assert_says(said(*repeats("a", 1, 3, 8)), "eval_loss is 4 ±3.6 over 3 runs")


def test_runs_are_not_all_called_repeats_if_another_setting_has_no_score():
    assert_says(said(*repeats("a", 1, 3, 8), scored("blank", NAN)), "eval_loss: blank.")


def test_a_lead_of_under_two_standard_errors_is_called_noise():
    # The spread is 2, and so two standard errors are 2 * 2 * sqrt(1/3 + 1/1) = 4.62.
    leaders, last = repeats("a", 1, 3, 5), scored("c", 20)
    found = said(*leaders, scored("b", 7.61), last)
    assert_says(found, "a-fold0 leads b by a mean of 4.6, and repeats vary by ±2.")
    assert said(*leaders, scored("b", 7.7), last) == []


def test_seed_noise_is_measured_on_the_repeats_of_every_setting():
    # The squares of the deviations add up to 18 + 2, over two degrees of freedom.
    found = said(*repeats("a", 1, 7), *repeats("b", 2, 4))
    assert_says(found, "b-fold0 leads a-fold0 by a mean of 1, and repeats vary by ±3.2.")


@pytest.mark.parametrize(
    ("first_last", "second_last", "count"),
    [(900, 810, 1), (900, 790, 0), (790, 900, 0)],
    ids=["as far along", "the second is behind", "the first is behind"],
)
def test_seed_noise_is_only_among_runs_that_are_as_far_along(first_last, second_last, count):
    found = said(*repeats("a", 1, 3, last=first_last), scored("b", 2.1, last=second_last))
    assert len(found) == count


def test_runs_with_an_error_and_runs_with_no_score_are_named():
    found = said(scored("a", 2), scored("broken", 1, flag()), scored("blank", NAN, flag()))
    assert_says(found, "error: broken.", "eval_loss: blank.")


def test_a_run_with_an_error_is_named_whichever_experiment_it_is_of():
    found = said(scored("a", 2), scored("broken", 1, flag(), model="t5"))
    assert_says(found, "2 experiments", "error: broken.")


def test_the_only_run_with_a_score_is_not_said_to_be_last():
    assert said(scored("broken", 1, flag())) == []
    assert_says(said(scored("blank", NAN)), "eval_loss: blank.")
