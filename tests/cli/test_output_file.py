"""Which files `-o` may replace."""

import os
from pathlib import Path

import pytest

from tsmon.cli.output_file import deliver, require_writable
from tsmon.settings import UsageError

FILLING = b"." * 5000


def has_the_mark(ends):
    return b"mark" in ends


@pytest.mark.parametrize("content", [b"", b"mark" + FILLING, FILLING + b"mark", b"..mark.."])
def test_an_empty_file_or_one_with_the_mark_at_an_end_may_be_replaced(content):
    Path("old").write_bytes(content)
    require_writable("old", "figure", has_the_mark)
    deliver("old", b"new", "1 chart")
    assert Path("old").read_bytes() == b"new"


@pytest.mark.parametrize("content", [FILLING + b"mark" + FILLING, b"rk..ma"])
def test_any_other_may_not(content):
    Path("old").write_bytes(content)
    with pytest.raises(UsageError, match="old: exists and is not a tsmon figure"):
        require_writable("old", "figure", has_the_mark)


def test_a_folder_is_refused_and_a_dash_is_no_file(capfd):
    os.mkdir("folder")
    with pytest.raises(UsageError, match="folder: not a plain file"):
        require_writable("folder", "figure", has_the_mark)
    Path("-").write_text("mine")
    require_writable("-", "figure", has_the_mark)
    deliver("-", b"content", "1 chart")
    assert (Path("-").read_text(), *capfd.readouterr()) == ("mine", "content", "")


def test_a_link_stays_a_link_and_the_file_is_named(capfd):
    require_writable("link", "figure", has_the_mark)
    Path("link").symlink_to("target")
    deliver("link", b"content", "2 charts")
    assert (Path("link").is_symlink(), Path("target").read_bytes()) == (True, b"content")
    assert capfd.readouterr().err == "tsmon: wrote link: 2 charts, 7 B\n"


def test_a_write_that_fails_names_the_file():
    with pytest.raises(UsageError, match=r"gone/a\.svg: No such file"):
        deliver("gone/a.svg", b"content", "1 chart")
