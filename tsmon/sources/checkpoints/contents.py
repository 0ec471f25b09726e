"""What a checkpoint folder holds, and what resuming from it would miss."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tsmon import limits
from tsmon.model.checkpoint import Flaw
from tsmon.model.reading import STATE_NAME
from tsmon.sources.checkpoints.flaws import find_flaws
from tsmon.storage.errors import FormatError
from tsmon.storage.store import Stamp, Store

_UNSHARDED = ("model.safetensors", "pytorch_model.bin")
_ADAPTERS = ("adapter_model.safetensors", "adapter_model.bin")
_INDEXES = ("model.safetensors.index.json", "pytorch_model.bin.index.json")
_INCOMPLETE_MARKER = "checkpoint-is-incomplete.txt"
# DeepSpeed loads nothing without this, which names its `global_step` folder.
_LATEST_FILE = "`latest` file"
_PARTS = ("weights", "optimizer", "scheduler", _LATEST_FILE, "state")
_MOST_FILES = limits.FOLDER_ENTRIES // 10


class Contents(NamedTuple):
    """What an inspection has found in a checkpoint folder."""

    size: int
    file_time: float
    layout: str
    parts: frozenset[str]
    """The parts of a checkpoint that the folder has files for."""
    marked_incomplete: bool = False
    optimizer_shards: int = 0
    """The number of optimizer files of DeepSpeed's ZeRO, which writes one for each rank."""
    flaws: tuple[Flaw, ...] = ()
    awaits_state: bool = False
    """Its save is under way and has no state yet, so its files were not checked for flaws."""

    def missing(self, ranks: int) -> tuple[str, ...]:
        """Return the parts that a job with so many ranks needs to resume, and the folder lacks."""
        lacking = {"optimizer"} if 0 < self.optimizer_shards < ranks else set()
        missing = tuple(part for part in _PARTS if part not in self.parts or part in lacking)
        if self.marked_incomplete and not missing:
            return ("the end of its save",)
        return missing


class _FileNames(frozenset[str]):
    """The paths below a checkpoint of the files that are not empty."""

    def any_starts_with(self, *texts: str) -> bool:
        return any(name.startswith(texts) for name in self)

    def any_contains(self, text: str) -> bool:
        return any(text in name for name in self)

    @property
    def has_adapter(self) -> bool:
        return any(name.rpartition("/")[2] in _ADAPTERS for name in self)

    @property
    def is_sharded(self) -> bool:
        return self.any_starts_with("model-0", "pytorch_model-0", *_INDEXES)


def inspect(
    store: Store, folder: Path, may_be_saving: Callable[[float], bool] | None = None
) -> Contents:
    """List a checkpoint's files, and check that those which resuming reads can be loaded.

    `may_be_saving` tells from the time of the last write whether a save can still be under way.
    The files of such a save are not opened before its state is there: they are cut short anyway,
    and on ext4, closing a file that the job is writing again starts to flush it to the disk.
    """
    files = _files(store, folder)
    names = _FileNames(name for name, stamp in files.items() if stamp.size)
    layout = _layout(names)
    parts = _parts(store, folder, names, layout)
    latest = max((stamp.mtime for stamp in files.values()), default=0.0)
    file_time = latest or store.stat(folder).mtime
    awaits_state = "state" not in parts and may_be_saving is not None and may_be_saving(file_time)
    return Contents(
        size=sum(stamp.size for stamp in files.values()),
        file_time=file_time,
        layout=layout,
        parts=parts,
        marked_incomplete=_INCOMPLETE_MARKER in files,
        optimizer_shards=sum("zero_pp_rank" in name and "optim_states" in name for name in names),
        flaws=() if awaits_state else find_flaws(store, folder, files),
        awaits_state=awaits_state,
    )


def _files(store: Store, folder: Path, prefix: str = "") -> dict[str, Stamp]:
    """Return the files in a folder and one level below it, by their relative paths."""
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


def _layout(names: _FileNames) -> str:
    """Return how the weights were saved, such as `PEFT`. It is empty if there are none."""
    if names.any_starts_with("global_step"):
        return "DeepSpeed"
    has_fsdp_file = names.any_starts_with("pytorch_model_fsdp", "optimizer_0/", "optimizer.bin")
    if has_fsdp_file or names.any_contains("_rank"):
        return "FSDP"
    if names.has_adapter:
        return "PEFT"
    if names.is_sharded:
        return "sharded"
    return "" if names.isdisjoint(_UNSHARDED) else "full"


def _parts(store: Store, folder: Path, names: _FileNames, layout: str) -> frozenset[str]:
    """Return the parts of a checkpoint that a folder has files for, or needs none for."""
    present = {
        "weights": _has_weights(store, folder, names),
        "optimizer": names.any_starts_with("optimizer") or names.any_contains("optim_states"),
        "scheduler": "scheduler.pt" in names or layout == "DeepSpeed",
        _LATEST_FILE: "latest" in names or layout != "DeepSpeed",
        "state": STATE_NAME in names,
    }
    return frozenset(part for part, is_there in present.items() if is_there)


def _has_weights(store: Store, folder: Path, names: _FileNames) -> bool:
    """Return whether a folder has a model's weights in any known layout, with every shard."""
    if not names.isdisjoint(_UNSHARDED) or names.has_adapter:
        return True
    if names.any_starts_with("pytorch_model_fsdp") or names.any_contains("model_states"):
        return True
    if names.is_sharded:
        return _has_all_shards(store, folder, names)
    return names.any_starts_with("pytorch_model_rank")


def _has_all_shards(store: Store, folder: Path, names: _FileNames) -> bool:
    """Return whether every shard that the index names is there. A huge index is trusted."""
    for index in names.intersection(_INDEXES):  # The index is written last.
        try:
            weight_map = json.loads(store.read_small(folder / index))["weight_map"]
            return names.issuperset(weight_map.values())
        except FormatError:  # Too large to read, as for a big mixture of experts.
            return True
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            continue
    return False
