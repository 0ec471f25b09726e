"""gzip is unpacked in bounded pieces, however its bytes arrive."""

import gzip

import pytest

from tests.support.watches import written
from tsmon.storage.packed import MAGIC, Unpacker
from tsmon.storage.store import Store
from tsmon.storage.tail import Tail

TEXT = b"one line\n" * 40
PACKED = gzip.compress(TEXT)
FILES = {
    "whole": (PACKED, TEXT, None),
    "two streams": (PACKED * 2, TEXT * 2, None),
    "padded": (PACKED + bytes(9) + PACKED + bytes(9), TEXT * 2, None),
    "text after it": (PACKED + b"Killed" + MAGIC, TEXT + b"Killed" + MAGIC, None),
    "no checksum": (PACKED[:-8], TEXT, "cut short"),
    "a byte of the next stream": (PACKED + MAGIC[:1], TEXT, "cut short"),
    "a damaged stream between two": (PACKED + MAGIC + b"xx" + PACKED, TEXT, "damaged"),
}


@pytest.mark.parametrize(("fed", "most"), [(1, 999), (2, 999), (999, 7), (999, 999)])
@pytest.mark.parametrize(("data", "text", "loss"), FILES.values(), ids=FILES)
def test_all_that_can_be_read_comes_out_and_a_lost_end_is_told(data, text, loss, fed, most):
    unpacker, pieces = Unpacker(), []
    for start in range(0, len(data), fed):
        pieces.append(unpacker.unpack(data[start : start + fed], most))
        while unpacker.has_more:
            pieces.append(unpacker.unpack(b"", most))
    assert b"".join(pieces) == text
    assert max(len(piece.partition(b"Killed")[0]) for piece in pieces) <= most
    assert loss in unpacker.loss if loss else unpacker.loss is None


def test_one_call_gives_all_streams_that_fit():
    assert Unpacker().unpack(PACKED * 2 + b"end", 999) == TEXT * 2 + b"end"


def test_a_packed_file_that_is_replaced_by_text_is_read_as_text(tmp_path):
    tail = Tail(Store(), written(tmp_path / "log", PACKED[:-1]), is_text=True)
    assert tail.read(9) == ([TEXT], False)
    written(tail.path, "plain")
    assert tail.read(9) == ([b"plain"], True)


def test_no_end_is_called_lost_before_the_file_is_read_through(tmp_path, monkeypatch):
    monkeypatch.setattr("tsmon.storage.tail._PIECE_BYTES", 20)
    tail = Tail(Store(), written(tmp_path / "log", PACKED[:-1]), is_text=True)
    tail.read(1)
    assert tail.loss is None
    tail.read(99)
    assert "cut short" in tail.loss
