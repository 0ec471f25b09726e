"""Which loose logs are copies, and which of them names the run."""

from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import ROOT, log, recording
from tsmon.model.recording import EVENTS
from tsmon.runs.grouping.copies import with_their_copies
from tsmon.runs.grouping.trainings import LoggedTraining


def families(*recordings):
    found = with_their_copies([LoggedTraining(log(attempt), 1) for attempt in recordings])
    return [[str(copy.log.place.path.relative_to(ROOT)) for copy in family] for family in found]


@pytest.mark.parametrize(
    ("last", "seconds_older", "leader"), [(30, 11, "deep/b"), (30, 10, "z"), (40, 11, "z")]
)
def test_the_least_deep_copy_leads_unless_it_was_left_behind(last, seconds_older, leader):
    shallow = recording(entries(last), "z", at=THEN - seconds_older)
    ((first, _),) = families(recording(entries(40), "deep/b", at=THEN), shallow)
    assert first == leader


def test_equally_deep_copies_go_by_name_and_other_logs_stay_apart():
    copies = [recording(entries(30), name) for name in "cab"]
    others = recording(entries(30, seed=1), "d"), recording(entries(30), "e", kind=EVENTS)
    assert families(recording((), "f"), *copies, *others) == [["f"], ["a", "b", "c"], ["d"], ["e"]]


def test_two_parts_are_copies_if_one_log_holds_both():
    head, tail = recording(entries(30), "b", at=THEN), recording(entries(90, first=60), "c")
    assert families(head, tail, recording(entries(90), "a")) == [["a", "c", "b"]]


@pytest.mark.parametrize(
    ("names", "lasts", "began_at", "count"),
    [
        (("x/a", "y/a"), (30, 30), None, 1),
        (("x/a", "y/a"), (20, 30), None, 2),
        (("x/a", "y/a"), (20, 20), THEN, 1),
        (("x/a", "x/deep/a"), (20, 20), None, 1),
        (("x/deep/a", "x/a"), (10, 20), None, 1),
        (("x/a", "x/deep/a"), (10, 20), None, 1),
    ],
    ids=[
        "three losses",
        "two",
        "the same start",
        "one folder holds the other",
        "the inner is shorter",
        "the outer is",
    ],
)
def test_a_few_equal_losses_in_two_folders_may_be_two_runs_of_one_seed(
    names, lasts, began_at, count
):
    logs = (
        recording(entries(last), name, at=THEN + last, began_at=began_at)
        for name, last in zip(names, lasts, strict=True)
    )
    assert len(families(*logs)) == count


def test_two_losses_from_the_middle_of_a_log_in_another_folder_are_no_copy():
    whole, part = recording(entries(30), "x/a"), recording(entries(30, first=20), "y/a")
    assert families(whole, part) == [["x/a"], ["y/a"]]


def test_a_copy_that_lacks_the_last_attempt_does_not_lead():
    first, resumed = recording(entries(30), "a", at=THEN), recording(entries(60, first=40), "b")
    copies = [LoggedTraining(log(first), 1), LoggedTraining(log(first, resumed), 1)]
    assert with_their_copies(copies) == [copies[::-1]]
    whole = LoggedTraining(log(first, replace(resumed, origin=first.origin)), 1)
    assert with_their_copies([copies[1], whole]) == [[whole, copies[1]]]
