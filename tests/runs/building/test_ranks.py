"""How the files of a job's ranks are joined."""

import pytest

from tests.support.builders import THEN
from tests.support.readings import recording
from tsmon.model.evidence.machine import CPU, MEMORY, STEP, Gpu, Sample, Samples, gpu_series
from tsmon.model.evidence.ranks import Rank, Ranks
from tsmon.model.recording import RECORDER
from tsmon.runs.building.ranks import usage_of, with_ranks_joined


def file(number, began, *, ranks=3, ended=None):
    """A rank's recording. Its step is the second at which it began, to tell it by."""
    rank = Rank(
        number, ranks, step=began, has_ended=ended is not None, heard_at=THEN + (ended or 0)
    )
    return recording(kind=RECORDER, began_at=THEN + began, ranks=(rank,))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([file(0, 100), file(1, 99), file(2, 2), file(0, 1), file(1, 3)], [[1, 3, 2], [100, 99]]),
        ([file(2, 1), file(1, 2)], [[2, 1]]),
        ([file(0, 1, ranks=2), file(1, 2, ranks=9), file(2, 3)], [[1, 2]]),
        ([file(0, 1), file(1, 9), file(1, 2)], [[1, 9]]),
        ([file(0, 50), file(1, 1, ended=49), file(2, 2, ended=50)], [[50, 2]]),
        ([file(0, 1, ended=49), file(1, 50)], [[1]]),
    ],
    ids=["two attempts", "no rank 0", "beyond its ranks", "a rank twice", "gone", "too late"],
)
def test_a_rank_joins_the_attempt_that_began_nearest_to_it(files, expected):
    console = recording()
    kept, *joined = with_ranks_joined([*files, console])
    assert kept is console
    assert [[rank.step for rank in attempt.ranks] for attempt in joined] == expected


def on_card(number, index, uuid=""):
    """A rank whose card is busy by ten times its number, and has 7 bytes in use."""
    figures = {STEP: 1, CPU: 50, MEMORY: 100}
    figures |= {gpu_series(index or 0, "busy"): 10 * number, gpu_series(index or 0, "memory"): 7}
    gpu = None if index is None else Gpu(index, utilization_percent=10 * number)
    return Rank(number, gpu=gpu, gpu_uuid=uuid, usage=Samples().followed_by(Sample(THEN, figures)))


@pytest.mark.parametrize(
    ("ranks", "busy"),
    [
        ([on_card(1, 5), on_card(2, 4), on_card(3, None)], {5: 10, 4: 20}),
        ([on_card(1, 5, "a"), on_card(2, 5, "a")], {5: 10}),
        ([on_card(1, 5, "a"), on_card(2, 5, "b")], {1: 10, 2: 20}),
        ([on_card(1, 5), on_card(2, 5)], {1: 10, 2: 20}),
    ],
    ids=["two cards", "one card", "two nodes", "two nodes with no ids"],
)
def test_each_card_is_shown_once_under_a_number_of_its_own(ranks, busy):
    usage = usage_of(Ranks(tuple(ranks), THEN))
    assert usage.gpus == tuple(Gpu(index, utilization_percent=busy[index]) for index in busy)
    summed = {STEP: 1, CPU: 50 * len(ranks), MEMORY: 100 * len(ranks)}
    of_cards = {gpu_series(index, "busy"): percent for index, percent in busy.items()}
    of_cards |= {gpu_series(index, "memory"): 7 for index in busy}
    assert {name: values[0] for name, values in usage.samples.figures.items()} == summed | of_cards
