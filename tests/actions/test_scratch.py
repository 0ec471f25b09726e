"""Which scratch folders count as abandoned, and how they go."""

import os
import shutil
import time

import pytest

from tsmon.actions.scratch import clear_abandoned, scratch_folder

HOUR = 3600


def of_another_host(parent, hours):
    folder = parent / ".tsmon-keep-7@another-node@abc"
    (folder / "kept-100").mkdir(parents=True)
    os.utime(folder, (time.time() - hours * HOUR,) * 2)
    return folder


@pytest.mark.parametrize(("hours", "stays"), [(23, True), (25, False)])
def test_another_hosts_folder_goes_after_a_day_and_a_living_process_keeps_its_own(
    tmp_path, hours, stays
):
    theirs = of_another_host(tmp_path / "run", hours)
    with scratch_folder(theirs.parent) as ours:
        clear_abandoned(theirs.parent)
        assert set(theirs.parent.iterdir()) == ({ours, theirs} if stays else {ours})


def test_a_folder_is_out_of_its_owners_reach_before_anything_in_it_is_deleted(
    tmp_path, monkeypatch
):
    theirs, rmtree, in_reach = of_another_host(tmp_path, 25), shutil.rmtree, []

    def delete(*arguments, **options):
        in_reach.append(theirs.exists())
        rmtree(*arguments, **options)

    monkeypatch.setattr(shutil, "rmtree", delete)
    clear_abandoned(tmp_path)
    assert set(in_reach) == {False}
