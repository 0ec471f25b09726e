import os

import pytest

from tests.support.builders import THEN, entries, read_one, rules, save, write_events
from tests.support.edges import either_side, findings_with
from tests.support.findings import numbers_in
from tests.support.stated_reports import ALIVE, curves_of, kept_at, saved_at
from tsmon.model.evidence import FreeSpace

MB = 10**6


@pytest.fixture
def disk_finding(tmp_path, monkeypatch):
    """For a run that has saved checkpoints of these sizes in MB, one every 100 steps."""

    def judge(sizes, free, limit=None, silence=10, max_steps=1000):
        last = 100 * len(sizes) + 50
        arguments = {"save_total_limit": limit, "save_steps": 100}
        write_events(tmp_path, entries(last), arguments=arguments, max_steps=max_steps)
        for step, size in zip(range(100, last, 100), sizes, strict=True):
            checkpoint = save(tmp_path, entries(step), max_steps, at=THEN + step)
            os.truncate(checkpoint / "optimizer.pt", size * MB)
        disk = os.statvfs_result((MB, MB, 10**6, free, free, 1000, 1000, 1000, 0, 255))
        monkeypatch.setattr(os, "statvfs", lambda path: disk)
        report = read_one(tmp_path, now=THEN + last + silence)
        assert report.run.problems == ()
        return rules(report).get("disk-filling")

    return judge


@either_side("free", {79: True, 81: False})
def test_without_a_limit_the_disk_must_hold_every_save_to_come(disk_finding, free, expected):
    assert bool(disk_finding([10, 10], free)) == expected


@either_side("free", {19: True, 21: False})
def test_rotation_needs_room_for_one_more_than_its_limit(disk_finding, free, expected):
    assert bool(disk_finding([10, 10], free, limit=3)) == expected


@either_side("free", {9: True, 11: False})
def test_a_run_that_is_over_its_limit_still_needs_room_for_one(disk_finding, free, expected):
    assert bool(disk_finding([10, 10], free, limit=1)) == expected


@either_side("sizes", {(1, 10, 1): True, (10, 1, 1): False})
def test_a_save_is_as_large_as_the_larger_of_the_last_two(disk_finding, sizes, expected):
    assert bool(disk_finding(sizes, free=20)) == expected


def test_the_message_says_when_the_disk_is_full(disk_finding):
    assert disk_finding([10, 10], free=25).message == (
        "25 MB is free, too little for 8 more saves of 10 MB: the disk will be full at step 500."
    )


def test_a_run_that_has_stopped_needs_no_room(disk_finding):
    assert disk_finding([10, 10], free=1, silence=9000) is None


def test_a_run_of_unknown_length_is_not_judged(disk_finding):
    assert disk_finding([10, 10], free=1, max_steps=0) is None


def test_a_kept_copy_and_a_save_under_way_are_not_measured():
    others = kept_at(150, size=99 * MB), saved_at(200, size=99 * MB, saving=True)
    fields = {"checkpoints": (saved_at(100, size=10 * MB), *others)}
    fields["curves"] = curves_of(entries(200), save_steps=100)
    found = findings_with(ALIVE, FreeSpace(25 * MB, THEN), **fields)["disk-filling"]
    assert numbers_in(found.message) == "25 9 10 400"
