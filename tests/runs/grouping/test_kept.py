"""Whose copy a folder that `tsmon keep` has made is."""

from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import ROOT, events, folder, sound
from tsmon.model.checkpoint import Lineage
from tsmon.model.reading import Place
from tsmon.runs.grouping.folders import group
from tsmon.runs.grouping.kept import kept_checkpoints

RUN, COPY = folder("a", entries(100)), folder("safe/a-kept-50", entries(50))
INSIDE = folder("a/_tsmon/kept-50", entries(50), at=THEN + 50)


def copies_by_run(*readings):
    return {
        str(run.place.path.relative_to(ROOT)): [copy.place.path.name for copy in run.kept]
        for run in sound(group(readings)).groups
    }


def test_a_copy_goes_to_the_run_that_it_lies_in_or_is_named_after():
    found = copies_by_run(folder("b", entries(100)), RUN, INSIDE, COPY)
    assert found == {"a": ["a-kept-50", "kept-50"], "b": []}


@pytest.mark.parametrize(
    ("seed", "expected"),
    [
        (1, {"a": ["a-kept-50"], "old/a": []}),
        (0, {"a": [], "old/a": [], "safe/a-kept-50": []}),
    ],
)
def test_of_two_runs_of_one_name_only_the_losses_can_tell(seed, expected):
    assert copies_by_run(folder("old/a", entries(100, seed=seed)), RUN, COPY) == expected


def test_the_only_run_of_its_name_has_a_copy_whatever_its_losses():
    assert copies_by_run(folder("a", entries(100, seed=1)), COPY) == {"a": ["a-kept-50"]}


@pytest.mark.parametrize(
    "readings",
    [[COPY, events("safe/a-kept-50")], [replace(COPY, place=Place(COPY.place.path, ROOT))]],
    ids=["trained in", "named by the user"],
)
def test_a_copy_can_be_a_run_of_its_own(readings):
    assert copies_by_run(RUN, *readings) == {"a": [], "safe/a-kept-50": []}


def test_if_only_copies_are_left_the_newest_tells_of_the_run():
    newest = folder("a/_tsmon/kept-80", entries(80), at=THEN + 80)
    (run,) = group([folder("a"), INSIDE, newest]).groups
    assert (run.place.path, run.own, run.kept) == (ROOT / "a", newest, [INSIDE])


@pytest.mark.parametrize(
    ("history", "lineage"),
    [
        (entries(100), Lineage.OWN),
        (entries(100, first=60), Lineage.OWN),
        (entries(100, seed=1), Lineage.ABANDONED),
    ],
)
def test_a_copy_is_abandoned_once_the_history_has_parted_from_it(history, lineage):
    expected = COPY.checkpoints[0]._replace(is_kept=True, lineage=lineage)
    assert kept_checkpoints(COPY, folder("a", history).saved.history) == [expected]


def test_a_copy_whose_run_was_not_found_stays_a_run():
    assert copies_by_run(INSIDE) == {"a/_tsmon/kept-50": []}
