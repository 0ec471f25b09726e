from tests.support.edges import either_side
from tests.support.live_runs import of_a_job
from tsmon.model.evidence.remote import Remote


@either_side("is_lost", {False: False, True: True})
def test_a_link_must_be_lost_and_not_only_down(is_lost, expected):
    assert ("host-lost" in of_a_job(Remote("box", is_stale=True, is_lost=is_lost))) == expected


def test_a_run_that_had_finished_is_not_missed():
    assert "host-lost" not in of_a_job(Remote("box", is_stale=True, is_lost=True), finished=True)
