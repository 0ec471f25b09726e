from tests.support.edges import either_side
from tests.support.live_runs import of_a_job


@either_side("silence", {30: False, 31: True, 300: True, 301: False})
def test_it_speaks_from_30_seconds_until_the_run_counts_as_hung(silence, expected):
    assert ("run-silent" in of_a_job(silence=silence)) == expected


@either_side("silence", {80: False, 81: True})
def test_without_a_bar_it_waits_two_gaps(silence, expected):
    assert ("run-silent" in of_a_job(silence=silence, gap=40)) == expected


def test_a_suspended_job_is_named_at_once():
    assert "is suspended" in of_a_job(job={"is_suspended": True})["run-silent"].message
