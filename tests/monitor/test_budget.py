import pytest

from tsmon.monitor.budget import Budget, rest_after_tick, rest_after_update


def rests(cost, gaps, longest_rest=1.0):
    """Updates of that cost, each of which comes after its gap or when the budget allows."""
    budget, now, rest, found = Budget(longest_rest), 0.0, 0.0, []
    for number, gap in enumerate(gaps, 1):
        now += max(gap, rest)
        found.append(rest := budget.rest(now, cost * number))
    return found


def test_updates_within_the_share_never_wait():
    assert set(rests(0.015, [0.3] * 100)) == {0}


def test_a_flood_settles_at_six_percent_of_a_core():
    found = rests(0.03, [0.01] * 100)
    assert (found[:2], found[-1]) == ([0, 0], pytest.approx(0.5))


def test_no_update_waits_longer_than_the_limit_and_a_calm_clears_the_debt():
    *flood, calm = rests(1.0, [0.01] * 20 + [20], longest_rest=0.5)
    assert (max(flood), calm) == (pytest.approx(0.5), 0)


def test_costly_work_rests_in_proportion_but_briefly_while_loading():
    rests_of = {cost: rest_after_update(cost, is_loading=False) for cost in (0.5, 9)}
    assert rests_of == {0.5: 1.5, 9: 5}
    assert rest_after_update(0.5, is_loading=True) == 0.2
    assert rest_after_tick(0.01) == 3
