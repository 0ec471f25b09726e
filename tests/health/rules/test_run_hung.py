from tests.support.edges import either_side
from tests.support.live_runs import of_a_job


@either_side("silence", {300: False, 301: True})
def test_it_waits_five_minutes(silence, expected):
    assert ("run-hung" in of_a_job(silence=silence)) == expected


@either_side("silence", {600: False, 601: True})
def test_and_three_of_the_runs_own_gaps(silence, expected):
    assert ("run-hung" in of_a_job(silence=silence, gap=200)) == expected


def test_a_suspended_job_is_told_how_to_go_on():
    assert "`fg`" in of_a_job(silence=301, job={"is_suspended": True})["run-hung"].advice
