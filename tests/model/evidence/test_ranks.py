"""What the first rank says of a job."""

from dataclasses import replace

from tsmon.model.evidence.machine import Gpu, Sample, Samples
from tsmon.model.evidence.ranks import Rank, Ranks

FIRST = Rank(phase="saving", phase_at=100, heard_at=130)


def test_the_phase_is_the_first_ranks_until_that_has_ended():
    assert Ranks((FIRST, Rank(1)), 0).phase == "saving"
    assert Ranks((replace(FIRST, has_ended=True), Rank(1)), 0).phase is None


def test_the_time_in_a_phase_does_not_mix_the_clocks_of_two_hosts():
    ranks = Ranks((FIRST,), beat_at=5000)
    assert (ranks.seconds_in_phase(5007), ranks.seconds_in_phase(4990)) == (37, 30)
    assert Ranks((replace(FIRST, phase_at=140),), 5000).seconds_in_phase(5007) == 7


def test_a_heartbeat_alone_is_no_news_of_a_rank():
    samples = Samples().followed_by(Sample(1, {"step": 1}))
    later = replace(FIRST, heard_at=140, moved_at=139, step=9, events=2, gpu=Gpu(0))
    later = replace(later, usage=samples, time_spent=samples)
    assert later.without_heartbeat() == FIRST.without_heartbeat()
    assert replace(later, phase="training").without_heartbeat() != FIRST.without_heartbeat()
