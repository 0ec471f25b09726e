"""What the file system tells of a file or a folder."""

import os
import struct
from types import SimpleNamespace

import pytest

from tests.support.builders import THEN
from tests.support.watches import made, written
from tsmon.storage import birth
from tsmon.storage.store import FolderEntry, Stamp, Store


def test_only_a_folders_stamp_has_the_time_of_its_last_change(tmp_path):
    file, folder = written(tmp_path / "file", "abc"), made(tmp_path / "folder")
    expected = Stamp(THEN, 3, file.stat().st_ino, os.getuid(), is_folder=False)
    assert Store().stat(file) == expected
    assert Store().stat(folder).folder_ctime == folder.stat().st_ctime > THEN


def test_a_listing_tells_folders_and_links(tmp_path):
    (tmp_path / "link").symlink_to(made(tmp_path / "folder"))
    written(tmp_path / "file")
    assert sorted(Store().entries(tmp_path, 9)) == [
        FolderEntry("file", is_folder=False, is_link=False),
        FolderEntry("folder", is_folder=True, is_link=False),
        FolderEntry("link", is_folder=True, is_link=True),
    ]


@pytest.mark.parametrize(
    ("status", "filled", "born_at"), [(0, 0xFFF, 1234), (0, 0x7FF, None), (-1, 0xFFF, None)]
)
def test_a_birth_is_known_only_if_the_file_system_has_told_it(
    tmp_path, monkeypatch, status, filled, born_at
):
    def statx(folder, path, flags, mask, answer):
        struct.pack_into("I", answer, 0, filled & mask)  # It tells only what it is asked for.
        struct.pack_into("q", answer, 80, 1234)
        return status

    monkeypatch.setattr(birth, "_libc", lambda: SimpleNamespace(statx=statx))
    assert birth.born_at(tmp_path) == born_at


def test_a_system_without_statx_tells_no_birth(tmp_path, monkeypatch):
    monkeypatch.setattr(birth, "_libc", SimpleNamespace)
    assert birth.born_at(tmp_path) is None
