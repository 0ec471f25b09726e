"""A stand-in for `datasets.Dataset`, with a real Arrow table behind it."""

import sys
from types import SimpleNamespace

import pyarrow as pa

from tsmon.recorder.inside import tables


class Dataset:
    def __init__(self, indices=None, **columns):
        self.data = SimpleNamespace(table=pa.table(columns))
        self._indices = indices and pa.table({"indices": pa.array(indices, pa.uint64())})
        self.num_rows = len(indices or self.data.table)
        self.format = {"type": None}


def install(monkeypatch):
    """Have it pass for the real one, and give a busy machine time to read it."""
    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(Dataset=Dataset))
    monkeypatch.setattr(tables, "_WAITING_SECONDS", 60)
    monkeypatch.setattr(tables, "_CPU_SECONDS", 60)
