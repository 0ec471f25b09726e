"""The entries of one folder, sorted into what matters to tsmon."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tsmon import limits
from tsmon.formats.registry import format_by_name
from tsmon.sources.checkpoints.states import STATE_NAME

_CHECKPOINT = re.compile(r"checkpoint-(\d{1,15})", re.ASCII)
_SKIPPED = {"node_modules", "__pycache__", "site-packages", "lost+found"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


class Listing(NamedTuple):
    has_state: bool
    checkpoints: dict[str, int]
    staging: bool
    """It holds a `tmp-checkpoint-*`, which is a save in progress."""
    folders: dict[str, Path]
    logs: dict[str, Path]
    """Like `folders`, by name, with links resolved."""
    limit: str | None
    """The limit that cut the listing short."""
    empty: bool


def list_folder(path: Path) -> Listing:
    checkpoints: dict[str, int] = {}
    folders: dict[str, Path] = {}
    logs: dict[str, Path] = {}
    has_state = staging = environment = False
    count = 0
    # Weights & Biases keeps many folders and logs for each run, of which only the captured console counts.
    below_wandb = next((up for up, name in enumerate(path.parts[:-4:-1]) if name == "wandb"), None)
    with os.scandir(path) as entries:
        for entry in islice(entries, limits.FOLDER_ENTRIES):
            count += 1
            name = entry.name
            environment |= name in _ENVIRONMENT_MARKS
            if name == STATE_NAME:
                has_state = True
            elif name.startswith("."):
                continue
            elif _is_folder(entry):
                if numbered := _CHECKPOINT.fullmatch(name):
                    checkpoints[name] = int(numbered[1])
                elif name.startswith("tmp-checkpoint-"):
                    staging = True
                elif name not in _SKIPPED and not (below_wandb == 1 and name in ("logs", "tmp")):
                    folders[name] = _resolved(path, entry)
            elif format_by_name(name) and not (
                below_wandb is not None and name.startswith("debug")
            ):
                logs[name] = _resolved(path, entry)
    limit = (
        f"{limits.FOLDER_ENTRIES} entries in one folder" if count == limits.FOLDER_ENTRIES else None
    )
    # An `.err` is read together with its `.out`.
    names = sorted(
        name for name in logs if not (name.endswith(".err") and f"{name[:-4]}.out" in logs)
    )
    if len(names) > limits.LOGS_PER_FOLDER:
        limit = f"{limits.LOGS_PER_FOLDER} logs in one folder"
    logs = {name: logs[name] for name in names[-limits.LOGS_PER_FOLDER :]}
    folders = {} if environment else dict(sorted(folders.items()))
    return Listing(has_state, checkpoints, staging, folders, logs, limit, not count)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that loops, or leads where this user may not look.
        return False


def _resolved(folder: Path, entry: os.DirEntry[str]) -> Path:
    return Path(os.path.realpath(entry.path)) if entry.is_symlink() else folder / entry.name
