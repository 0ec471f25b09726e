"""The end of a log, as it is kept and shown."""

import pytest

from tsmon.formats.endings import text
from tsmon.formats.endings.text import LogEnd, last_lines, visible_lines


@pytest.mark.parametrize("piece", [1, 7, 30, 999])
def test_the_end_is_the_last_whole_lines_however_the_log_is_read(monkeypatch, piece):
    monkeypatch.setattr(text, "END_BYTES", 50)
    monkeypatch.setattr(text, "_OPEN_BYTES", 20)
    lines = [f"\n[{number:02}] \x1b[1mok".encode() for number in range(30)]
    end, log = LogEnd(), b"".join(lines)
    for start in range(0, len(log), piece):
        end.add(log[start : start + piece])
        shown = end.masked()
    assert 3 <= shown.count(b"\n") <= 9
    assert shown == b"".join(lines[-shown.count(b"\n") :]).replace(b"\x1b[1m", b"")


def test_a_short_log_is_kept_whole_with_bytes_that_are_no_text():
    end = LogEnd()
    for piece in (b"first \xff\n[1] token='s3", b"cret'\n[2]"):
        end.add(piece)
        shown = end.masked()
    assert shown == b"first \xff\n[1] token='***'\n[2]"


def test_text_that_is_glued_to_a_bar_has_its_own_line():
    shown = visible_lines(b"5%| [00:01, 1.00it/s]Killed \xff\n")
    assert shown == ["5%| [00:01, 1.00it/s]", "Killed \ufffd"]


def test_a_long_line_loses_its_middle():
    line = "a " * 900 + "b " * 900 + "c" * 200
    assert visible_lines(line.encode()) == ["a " * 900 + "…" + "c" * 200]


def test_the_log_tab_has_the_last_500_lines():
    numbers = tuple(map(str, range(600)))
    assert last_lines("\n".join(numbers).encode()) == numbers[100:]
