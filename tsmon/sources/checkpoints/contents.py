"""What a checkpoint folder holds, and what resuming from it would miss."""

import json
from pathlib import Path
from typing import NamedTuple

from tsmon import limits
from tsmon.model.reading import STATE_NAME
from tsmon.storage.errors import FormatError
from tsmon.storage.store import Stamp, Store

_WHOLE = ("model.safetensors", "pytorch_model.bin")
_ADAPTERS = ("adapter_model.safetensors", "adapter_model.bin")
_INDEXES = ("model.safetensors.index.json", "pytorch_model.bin.index.json")
_MARKER = "checkpoint-is-incomplete.txt"
# DeepSpeed loads nothing without this, which names its `global_step` folder.
_POINTER = "`latest` file"
_PARTS = ("weights", "optimizer", "scheduler", _POINTER, "state")
_MOST_FILES = limits.FOLDER_ENTRIES // 10


class Contents(NamedTuple):
    size: int
    file_time: float
    layout: str
    parts: frozenset[str]
    """Those that are there."""
    marked_incomplete: bool = False
    optimizer_shards: int = 0
    """DeepSpeed's ZeRO writes one for each rank."""

    def missing(self, ranks: int) -> tuple[str, ...]:
        lacking = {"optimizer"} if 0 < self.optimizer_shards < ranks else set()
        missing = tuple(part for part in _PARTS if part not in self.parts or part in lacking)
        if self.marked_incomplete and not missing:
            return ("the end of its save",)
        return missing


class _Names(frozenset[str]):
    """The paths below a checkpoint of the files that are not empty."""

    def start(self, *texts: str) -> bool:
        return any(name.startswith(texts) for name in self)

    def hold(self, text: str) -> bool:
        return any(text in name for name in self)

    @property
    def adapter(self) -> bool:
        return any(name.rpartition("/")[2] in _ADAPTERS for name in self)

    @property
    def sharded(self) -> bool:
        return self.start("model-0", "pytorch_model-0", *_INDEXES)


def inspect(store: Store, folder: Path) -> Contents:
    files = _files(store, folder)
    names = _Names(name for name, stamp in files.items() if stamp.size)
    layout = _layout(names)
    present = {
        "weights": _has_weights(store, folder, names),
        "optimizer": names.start("optimizer") or names.hold("optim_states"),
        "scheduler": "scheduler.pt" in names or layout == "DeepSpeed",
        _POINTER: "latest" in names or layout != "DeepSpeed",
        "state": STATE_NAME in names,
    }
    latest = max((stamp.mtime for stamp in files.values()), default=0.0)
    return Contents(
        size=sum(stamp.size for stamp in files.values()),
        file_time=latest or store.stat(folder).mtime,
        layout=layout,
        parts=frozenset(part for part, is_there in present.items() if is_there),
        marked_incomplete=_MARKER in files,
        optimizer_shards=sum("zero_pp_rank" in name and "optim_states" in name for name in names),
    )


def _files(store: Store, folder: Path, prefix: str = "") -> dict[str, Stamp]:
    """Those in a folder and one level below it."""
    found = {}
    for entry in store.entries(folder, _MOST_FILES):
        try:
            if not entry.is_folder:
                found[prefix + entry.name] = store.stat(folder / entry.name)
            elif not prefix:
                found |= _files(store, folder / entry.name, f"{entry.name}/")
        except OSError:  # Renamed or removed since the listing.
            continue
    return found


def _layout(names: _Names) -> str:
    if names.start("global_step"):
        return "DeepSpeed"
    if names.start("pytorch_model_fsdp", "optimizer_0/", "optimizer.bin") or names.hold("_rank"):
        return "FSDP"
    if names.adapter:
        return "PEFT"
    if names.sharded:
        return "sharded"
    return "" if names.isdisjoint(_WHOLE) else "full"


def _has_weights(store: Store, folder: Path, names: _Names) -> bool:
    if not names.isdisjoint(_WHOLE) or names.adapter:
        return True
    if names.start("pytorch_model_fsdp") or names.hold("model_states"):
        return True
    if names.sharded:
        return _has_all_shards(store, folder, names)
    return names.start("pytorch_model_rank")


def _has_all_shards(store: Store, folder: Path, names: _Names) -> bool:
    for index in names.intersection(_INDEXES):  # The index is written last.
        try:
            weight_map = json.loads(store.read_small(folder / index))["weight_map"]
            return names.issuperset(weight_map.values())
        except FormatError:  # Too large to read, as for a big mixture of experts.
            return True
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            continue
    return False
