"""Copies a checkpoint out of rotation's reach, while the Trainer may delete or rewrite it."""

import contextlib
import filecmp
import itertools
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from tsmon.actions.errors import NotDoneError
from tsmon.actions.holding import HeldCheckpoint, HeldFile, holding
from tsmon.actions.scratch import clear_abandoned, scratch_folder
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.reading import STATE_NAME
from tsmon.recorder.names import FOLDER, KEPT
from tsmon.text.numbers import size

_PIECE_BYTES = 8 << 20
_PERMISSIONS = stat.S_IRWXU | stat.S_IRWXG | stat.S_IRWXO

OnProgress = Callable[[int, int], None]
"""Is called with the bytes copied so far, and the bytes in all."""


def keep(
    run: Path, checkpoint: Checkpoint, to: Path | None, on_progress: OnProgress, *, is_live: bool
) -> Path:
    """Copy a checkpoint of the run in the folder `run`, and return the copy's path.

    The copy goes into `to`, or else into the run's `_tsmon`. An equal copy that is there already
    is not made again. Raises NotDoneError or OSError, and then leaves nothing behind.
    """
    home = run / FOLDER
    folder = to.resolve() if to else home
    if folder.is_relative_to(run) and str(folder.relative_to(run)).startswith("checkpoint-"):
        raise NotDoneError(
            f"{to}: save_total_limit can delete any checkpoint-* folder of the run; choose "
            "another folder"
        )
    stem = f"{run.name}-{KEPT}-{checkpoint.step}" if to else f"{KEPT}-{checkpoint.step}"
    if stem.startswith("checkpoint-"):  # Rotation takes every folder that is called so.
        stem = f"_{stem}"
    with contextlib.suppress(OSError):  # The run may be another user's.
        home.mkdir(run.stat().st_mode, exist_ok=True)
    with holding(checkpoint, home) as held:
        folder.mkdir(parents=True, exist_ok=True)
        for parent in {home, folder}:
            clear_abandoned(parent)
        copy = _place_for(held, folder, stem)
        if not copy.exists():
            is_jobs_disk = is_live and folder.stat().st_dev == run.stat().st_dev
            _check_room(folder, held, is_jobs_disk=is_jobs_disk)
            with scratch_folder(folder) as scratch:
                _copy(held, scratch / stem, on_progress)
                copy = _publish(held, scratch / stem, folder)
    if folder != home:
        with contextlib.suppress(OSError):  # The copy is safe without it; it is only not listed.
            _link_to(copy, home, f"{KEPT}-{checkpoint.step}")
    return copy


def rescue(run: Path, checkpoint: Checkpoint) -> tuple[Path, str | None]:
    """Put a live run's checkpoint out of rotation's reach at once, and then copy it.

    It first gets hard links, which take no time and no room, so that neither a full disk nor a
    kill loses it. Returns its path, and why it still shares the original's files if it does.
    """
    home = run / FOLDER
    home.mkdir(run.stat().st_mode, exist_ok=True)
    with holding(checkpoint, home) as held, scratch_folder(home) as scratch:
        draft = scratch / f"{KEPT}-{checkpoint.step}"
        try:
            _make_folders(held, draft)
            for file in held.files:
                os.link(file.source, draft / file.name)
        except OSError:  # Object-store mounts have no hard links.
            return keep(run, checkpoint, None, lambda *_: None, is_live=True), None
        copy = _publish(held, draft, home)
        clear_abandoned(home)
        try:
            _check_room(home, held, is_jobs_disk=True)
            _unshare(held, copy, scratch)
        except (NotDoneError, OSError) as error:
            return copy, str(error)
    return copy, None


def _unshare(held: HeldCheckpoint, copy: Path, scratch: Path) -> None:
    """Replace each hard link in a copy by a file of its own. The copy is whole at all times."""
    shared = [file for file in held.files if (copy / file.name).samefile(file.source)]
    if shared:
        _copy(replace(held, files=shared), scratch / "unshared", lambda *_: None)
    for file in shared:
        (scratch / "unshared" / file.name).replace(copy / file.name)


def _numbered_paths(folder: Path, stem: str) -> Iterator[Path]:
    """Yield the paths `stem`, `stem-2` and so on, since a resume can save at a step again."""
    yield folder / stem
    yield from (folder / f"{stem}-{number}" for number in itertools.count(2))


def _place_for(held: HeldCheckpoint, folder: Path, stem: str) -> Path:
    """Return the path of an equal copy, or else the first free one."""
    places = _numbered_paths(folder, stem)
    return next(path for path in places if not os.path.lexists(path) or _is_copy(path, held))


def _is_copy(folder: Path, held: HeldCheckpoint) -> bool:
    """Return whether a folder has the checkpoint's files, with the same sizes, times and state."""
    try:
        versions = [_version((folder / file.name).stat()) for file in held.files]
    except OSError:
        return False
    if versions != [_version(file.status) for file in held.files]:
        return False
    states = (file for file in held.files if file.name == Path(STATE_NAME))
    return all(filecmp.cmp(state.source, folder / state.name, shallow=False) for state in states)


def _version(status: os.stat_result) -> tuple[int, int]:
    """Return a file's size and its time in whole seconds, which is all that some disks keep."""
    return status.st_size, int(status.st_mtime)


def _check_room(folder: Path, held: HeldCheckpoint, *, is_jobs_disk: bool) -> None:
    """Raise NotDoneError unless the copy fits, and on a live job's disk its next save too."""
    disk = shutil.disk_usage(folder)
    # Object-store mounts can report a disk of no size.
    if disk.total and disk.free < held.size * (2 if is_jobs_disk else 1):
        also = ", and the job's next save as much again" if is_jobs_disk else ""
        raise NotDoneError(
            f"{folder}: only {size(disk.free)} is free; {held.path.name} takes "
            f"{size(held.size)}{also}. `tsmon keep --to DIR` can copy it to another disk"
        )


def _copy(held: HeldCheckpoint, draft: Path, on_progress: OnProgress) -> None:
    """Copy the checkpoint to `draft`. Raises NotDoneError if a file is written to meanwhile."""
    _make_folders(held, draft)
    total, done = held.size, 0
    for file in held.files:
        for count in _copy_in_pieces(file, draft / file.name):
            done += count
            on_progress(done, total)
    for file in held.files:
        now = file.source.stat()
        if (now.st_size, now.st_mtime_ns) != (file.status.st_size, file.status.st_mtime_ns):
            raise NotDoneError(f"{held.path / file.name}: it was overwritten during the copy")


def _make_folders(held: HeldCheckpoint, draft: Path) -> None:
    """Make the folders and symbolic links of a copy."""
    for name, status in held.folders.items():
        (draft / name).mkdir()
        _set_mode(draft / name, status.st_mode | stat.S_IRWXU)
    for name, target in held.links.items():
        (draft / name).symlink_to(target)


def _copy_in_pieces(file: HeldFile, target: Path) -> Iterator[int]:
    """Copy a file with its time and mode, and yield the size of each piece.

    A hard link would not do: the Trainer writes into a file that exists, which changes its links.
    """
    with open(file.source, "rb") as source, open(target, "wb") as sink:
        while piece := source.read(_PIECE_BYTES):
            yield sink.write(piece)
        sink.flush()
        os.fsync(sink.fileno())
    with contextlib.suppress(OSError):  # Object-store mounts keep no times.
        os.utime(target, ns=(file.status.st_atime_ns, file.status.st_mtime_ns))
    _set_mode(target, file.status.st_mode)


def _set_mode(path: Path, mode: int) -> None:
    with contextlib.suppress(OSError):  # Object-store mounts keep no modes.
        path.chmod(mode & _PERMISSIONS)


def _publish(held: HeldCheckpoint, draft: Path, folder: Path) -> Path:
    """Give a whole draft its name in `folder`, unless another `keep` was first with the same."""
    _set_mode(draft, draft.stat().st_mode & ~_shut_out(held, draft))
    while not (copy := _place_for(held, folder, draft.name)).exists():
        try:
            return draft.rename(copy)
        except OSError:
            if not os.path.lexists(copy):
                raise
    return copy


def _shut_out(held: HeldCheckpoint, draft: Path) -> int:
    """Return the permission bits of those who could reach the copy, but not the original."""
    left_behind = (parent for parent in held.path.parents if parent not in draft.parents)
    gates = [held.folders[Path()], *(parent.stat() for parent in left_behind)]
    group, bits = draft.stat().st_gid, 0
    for gate in gates:
        if not gate.st_mode & stat.S_IXOTH:
            admits_group = gate.st_gid == group and gate.st_mode & stat.S_IXGRP
            bits |= stat.S_IRWXO if admits_group else stat.S_IRWXO | stat.S_IRWXG
    return bits


def _link_to(copy: Path, home: Path, stem: str) -> None:
    """Link to a copy that lies elsewhere, so that tsmon finds it from the run."""
    places = _numbered_paths(home, stem)
    link = next(path for path in places if not os.path.lexists(path) or path.resolve() == copy)
    if not link.is_symlink():
        link.symlink_to(copy)
