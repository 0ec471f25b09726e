"""Lists one folder, and sorts its entries into checkpoints, folders to search and logs."""

import re
from pathlib import Path
from typing import NamedTuple

from tsmon import limits
from tsmon.formats.registry import format_by_name, output_names
from tsmon.model.reading import STATE_NAME
from tsmon.storage.store import FolderEntry, Store

_CHECKPOINT = re.compile(r"checkpoint-(\d{1,15})", re.ASCII)
_STAGING = "tmp-checkpoint-"
_SKIPPED = {"node_modules", "__pycache__", "site-packages", "lost+found"}
_ENVIRONMENT_FILES = {"pyvenv.cfg", "conda-meta"}


class FolderListing(NamedTuple):
    has_state: bool
    checkpoints: dict[str, int]
    """The step of each `checkpoint-N`, by name."""
    staging: bool
    """It holds a `tmp-checkpoint-*`, which is a save in progress."""
    folders: dict[str, Path]
    """The folders to search, by name, with links resolved."""
    logs: dict[str, Path]
    limit: str | None
    """The limit that cut the listing short."""
    empty: bool

    @property
    def shows_saving(self) -> bool:
        return self.has_state or bool(self.checkpoints) or self.staging


def list_folder(store: Store, path: Path) -> FolderListing:
    """Return a folder's state file, checkpoints, logs and subfolders, within the limits."""
    entries = store.entries(path, limits.FOLDER_ENTRIES)
    names = {entry.name for entry in entries}
    visible = sorted(filter(_is_visible, entries))
    folders = [entry for entry in visible if entry.is_folder]
    searched = []
    if names.isdisjoint(_ENVIRONMENT_FILES):
        searched = [entry for entry in folders if _is_searched(path, entry.name)]
    logs = _logs(path, visible)

    limit = None
    if len(logs) > limits.LOGS_PER_FOLDER:
        logs, limit = (
            logs[-limits.LOGS_PER_FOLDER :],
            f"{limits.LOGS_PER_FOLDER} logs in one folder",
        )
    elif len(entries) == limits.FOLDER_ENTRIES:
        limit = f"{limits.FOLDER_ENTRIES} entries in one folder"

    return FolderListing(
        has_state=STATE_NAME in names,
        checkpoints=_numbered(folders),
        staging=any(entry.name.startswith(_STAGING) for entry in folders),
        folders=_resolved(store, path, searched),
        logs=_resolved(store, path, logs),
        limit=limit,
        empty=not entries,
    )


def _is_visible(entry: FolderEntry) -> bool:
    # A folder that is called like the state is reported as a broken state, and not searched.
    return not entry.name.startswith(".") and entry.name != STATE_NAME


def _numbered(folders: list[FolderEntry]) -> dict[str, int]:
    """Return the step of each `checkpoint-N` among some folders, by name."""
    matches = (_CHECKPOINT.fullmatch(entry.name) for entry in folders)
    return {found[0]: int(found[1]) for found in matches if found}


def _resolved(store: Store, folder: Path, entries: list[FolderEntry]) -> dict[str, Path]:
    """Return the path of each entry by its name, with links resolved."""
    paths = {entry.name: folder / entry.name for entry in entries}
    return paths | {e.name: store.resolve(paths[e.name]) for e in entries if e.is_link}


def _is_searched(parent: Path, name: str) -> bool:
    if name in _SKIPPED or name.startswith(_STAGING) or _CHECKPOINT.fullmatch(name):
        return False
    # Of what Weights & Biases keeps for a run, only the captured console counts.
    return not (name in ("logs", "tmp") and parent.parent.name == "wandb")


def _logs(folder: Path, entries: list[FolderEntry]) -> list[FolderEntry]:
    """Return the entries that are named like logs and are read by themselves."""
    logs = [entry for entry in entries if not entry.is_folder and format_by_name(entry.name)]
    if "wandb" in folder.parts[-3:]:
        logs = [entry for entry in logs if not entry.name.startswith("debug")]
    # A job's stderr is read together with its stdout.
    names = {entry.name for entry in logs}
    return [entry for entry in logs if names.isdisjoint(output_names(entry.name))]
