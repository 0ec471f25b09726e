"""What a checkpoint folder holds, and what resuming from it would miss."""

import json
import os
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tsmon import limits
from tsmon.sources.checkpoints.states import STATE_NAME
from tsmon.storage.files import FormatError, read_small

_INDEXES = ("model.safetensors.index.json", "pytorch_model.bin.index.json")
_MARKER = "checkpoint-is-incomplete.txt"


class Contents(NamedTuple):
    size: int
    touched_at: float
    layout: str
    parts: frozenset[str]
    """Of `weights`, `optimizer`, `scheduler` and `state`, those that are there."""
    marked_incomplete: bool = False


def inspect(folder: Path) -> Contents:
    sizes: dict[str, int] = {}
    touched_at = _walk(folder, "", sizes) or os.stat(folder).st_mtime
    names = {name for name, size in sizes.items() if size}

    def has(*starts: str) -> bool:
        return any(name.startswith(starts) for name in names)

    deepspeed = has("global_step")
    fsdp = has("pytorch_model_fsdp", "optimizer_0/", "optimizer.bin") or any(
        "_rank" in name for name in names
    )
    adapter = any(
        name.rpartition("/")[2] in ("adapter_model.safetensors", "adapter_model.bin")
        for name in names
    )
    sharded = has("model-0", "pytorch_model-0", *_INDEXES)
    whole = bool(names & {"model.safetensors", "pytorch_model.bin"})
    present = {
        "weights": whole
        or adapter
        or has("pytorch_model_fsdp")
        or any("model_states" in name for name in names)
        or (_has_all_shards(folder, names) if sharded else has("pytorch_model_rank")),
        "optimizer": has("optimizer") or any("optim_states" in name for name in names),
        "scheduler": "scheduler.pt" in names or deepspeed,
        "state": STATE_NAME in names,
    }
    layouts = {
        "DeepSpeed": deepspeed,
        "FSDP": fsdp,
        "PEFT": adapter,
        "sharded": sharded,
        "full": whole,
    }
    layout = next((name for name, fits in layouts.items() if fits), "")
    parts = frozenset(part for part, there in present.items() if there)
    return Contents(sum(sizes.values()), touched_at, layout, parts, _MARKER in sizes)


def missing_parts(contents: Contents, only_model: bool) -> tuple[str, ...]:
    needed = ("weights", "state") if only_model else ("weights", "optimizer", "scheduler", "state")
    missing = tuple(part for part in needed if part not in contents.parts)
    return missing or (("the end of its save",) if contents.marked_incomplete else ())


def _walk(folder: Path, prefix: str, sizes: dict[str, int]) -> float:
    """Note the sizes of the files two levels down, and give the latest of their times."""
    latest = 0.0
    with os.scandir(folder) as entries:
        for entry in islice(entries, limits.FOLDER_ENTRIES // 10):
            try:
                if not entry.is_dir():
                    status = entry.stat()
                    sizes[prefix + entry.name], latest = (
                        status.st_size,
                        max(latest, status.st_mtime),
                    )
                elif not prefix:
                    latest = max(latest, _walk(folder / entry.name, f"{entry.name}/", sizes))
            except OSError:  # Renamed or removed since the listing.
                continue
    return latest


def _has_all_shards(folder: Path, names: set[str]) -> bool:
    for index in set(_INDEXES) & names:  # The index is written last.
        try:
            return set(json.loads(read_small(folder / index))["weight_map"].values()) <= names
        except FormatError:  # Too large to read, as for a big mixture of experts.
            return True
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            continue
    return False
