"""Finds the files of a checkpoint that are there, but cannot be loaded."""

import re
from collections.abc import Collection
from pathlib import Path

from tsmon.formats.checkpoint import tensor_files
from tsmon.model.checkpoint import Flaw
from tsmon.storage.errors import FormatError
from tsmon.storage.store import Store

# The files that loading or resuming reads, by the part that they hold. DeepSpeed's and those of
# named adapters lie one folder down.
_FILES_OF_PART = {
    "weights": re.compile(
        r"(pytorch_)?model(-\d+-of-\d+|_fsdp)?\.(safetensors|bin)"
        r"|(.*/)?adapter_model\.(safetensors|bin)|global_step.*model_states\.pt"
    ),
    "optimizer": re.compile(r"optimizer\.(pt|bin)|scaler\.pt|global_step.*optim_states\.pt"),
    "scheduler": re.compile(r"scheduler\.pt"),
    "random state": re.compile(r"rng_state(_\d+)?\.pth"),
}


def find_flaws(store: Store, folder: Path, names: Collection[str]) -> tuple[Flaw, ...]:
    """Return the first flaw of each part of a checkpoint. `names` are the paths of its files."""
    flaws = []
    for part, pattern in _FILES_OF_PART.items():
        files = sorted(filter(pattern.fullmatch, names))
        found = [flaw for name in files if (flaw := _flaw_of(store, folder, name, part))]
        if len(found) < len(files):
            # Beside the trained adapter, a named one may be the untrained reference of DPO.
            found = [flaw for flaw in found if not (flaw.is_hollow and "/" in flaw.file)]
        flaws += found[:1]
    return tuple(flaws)


def _flaw_of(store: Store, folder: Path, name: str, part: str) -> Flaw | None:
    """Return what is wrong with one file, or None if it is sound or cannot be read from here."""
    check = tensor_files.check_torch_file
    if name.endswith(".safetensors"):
        check = tensor_files.check_safetensors
    elif name.endswith("adapter_model.bin"):
        check = tensor_files.check_torch_adapter
    try:
        with store.open(folder / name) as file:
            check(file)
    except FormatError as error:
        return Flaw(part, name, str(error), isinstance(error, tensor_files.HollowError))
    except OSError:  # Rotation has just deleted it, or only its owner may read it.
        return None
    return None
