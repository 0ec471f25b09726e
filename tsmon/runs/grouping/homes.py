"""Finds the folder whose run would have written a log at the place where it lies."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from tsmon.model.paths import parent_of, parents_of
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import EVENTS
from tsmon.recorder.names import FOLDER

# The Trainer's default `logging_dir` is `runs/Dec25_11-04-02_host`.
_EVENTS_FOLDER = re.compile(r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_.*")
_REMEMBERED_FOLDERS = 4096


def home_of(log: Reading, folders: Mapping[Path, Place]) -> Place | None:
    """Return the folder that a log belongs to by its place, if that folder was found."""
    if log.home:
        return folders.get(log.home.path, log.home)
    folder = parent_of(log.place.path)
    if _is_for_events(folder):
        return folders.get(parents_of(folder)[1]) or folders.get(folder)
    if folder.name == FOLDER:
        return folders.get(folder.parent) or folders.get(folder)
    if folder.name == "files" and folder.parent.parent.name == "wandb":
        return folders.get(folder.parents[2])
    return folders.get(folder)


def named_trial_of(log: Reading, folders: Mapping[Path, Place]) -> Place | None:
    """Return the folder of the trial that wrote an event file, in a search with `hp_name`.

    Such a search writes its events to `runs/DATE/NAME/`, and its checkpoints to `NAME/`.
    """
    folder, first = parent_of(log.place.path), log.recordings[0]
    if first.kind != EVENTS or not first.arguments or not _is_for_events(parent_of(folder)):
        return None
    search = folders.get(folder.parents[2])
    return search and child_of(search, folder.name, folders)


def output_folder_of(log: Reading, folders: Mapping[Path, Place]) -> Place | None:
    """Return the `output_dir` that an event file states, below the nearest folder that has it."""
    stated = log.recordings[0].output_dirs if log.recordings[0].kind == EVENTS else ()
    for name in stated:
        for above in log.place.path.parents:
            if found := folders.get(Path(os.path.normpath(above / name))):
                return found
    return None


def child_of(parent: Place, name: str, folders: Mapping[Path, Place]) -> Place:
    """Return the place of a folder's child, whether that exists yet or not."""
    path = parent.path / name
    return folders.get(path) or parent.child(name, path)


@lru_cache(_REMEMBERED_FOLDERS)  # Each update asks this of every log, several times.
def _is_for_events(folder: Path) -> bool:
    return parent_of(folder).name == "runs" and bool(_EVENTS_FOLDER.fullmatch(folder.name))
