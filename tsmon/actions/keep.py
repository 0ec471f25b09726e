"""Copies a checkpoint while the Trainer may delete it or write to it again."""

import contextlib
import filecmp
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tsmon.actions.errors import NotDoneError
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.reading import STATE_NAME
from tsmon.recorder.names import FOLDER, KEPT
from tsmon.text.numbers import size

_PIECE_BYTES = 8 << 20

Tell = Callable[[int, int], None]
"""Is told the bytes copied so far, and those in all."""


class _Held(NamedTuple):
    """A file whose data outlasts its name."""

    name: Path
    way_in: Path
    """A hard link to it, or the name of a descriptor that has it open."""
    before: os.stat_result


def keep(run: Path, checkpoint: Checkpoint, to: Path | None, tell: Tell, *, is_live: bool) -> Path:
    """Gives the copy's path. One that is there already is not made again."""
    home = run / FOLDER
    folder = to.resolve() if to else home
    if folder.is_relative_to(run) and folder.relative_to(run).parts[:1] != (FOLDER,):
        _refuse_a_place_in_rotation(folder.relative_to(run), to)
    stem = f"{run.name}-{KEPT}-{checkpoint.step}" if to else f"{KEPT}-{checkpoint.step}"
    if to and stem.startswith("checkpoint-"):  # Rotation takes every folder that is called so.
        stem = f"_{stem}"
    with _holding(checkpoint, home) as files:
        copy = _place_for(files, folder, stem)
        if not copy.exists():
            folder.mkdir(parents=True, exist_ok=True)
            is_jobs_disk = is_live and folder.stat().st_dev == run.stat().st_dev
            _check_room(folder, checkpoint, files, is_jobs_disk=is_jobs_disk)
            _copy(checkpoint, files, copy, tell)
    if folder != home:
        with contextlib.suppress(OSError):  # The copy is safe without it; it is only not listed.
            home.mkdir(exist_ok=True)
            _link_to(copy, home, f"{KEPT}-{checkpoint.step}")
    return copy


def _refuse_a_place_in_rotation(way: Path, given: Path | None) -> None:
    if way.parts and way.parts[0].startswith("checkpoint-"):
        raise NotDoneError(f"{given}: rotation deletes every checkpoint-* folder of the run")


@contextlib.contextmanager
def _holding(checkpoint: Checkpoint, home: Path) -> Iterator[list[_Held]]:
    """Takes hold of all files at once, which needs no time. Copying them can take minutes."""
    with contextlib.ExitStack() as stack:
        links = None
        with contextlib.suppress(OSError):  # The run may be another user's.
            home.mkdir(exist_ok=True)
            links = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".", dir=home)))
        try:
            names = _names_in(checkpoint.path)
            files = [_hold(checkpoint.path, name, links, stack) for name in names]
        except FileNotFoundError:
            files = []
        # Less than tsmon has just seen means that rotation was first.
        if not files or sum(file.before.st_size for file in files) < checkpoint.size:
            raise NotDoneError(f"{checkpoint.path}: it is being deleted or written again")
        yield files


def _names_in(folder: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    walk = os.walk(folder, onerror=fail, followlinks=True)
    paths = (Path(parent, name) for parent, _, names in walk for name in names)
    return sorted(path.relative_to(folder) for path in paths if path.is_file())


def _hold(folder: Path, name: Path, links: Path | None, stack: contextlib.ExitStack) -> _Held:
    """An open file does not outlast its deletion by another NFS client, but a hard link does."""
    if links:
        link = links / name
        with contextlib.suppress(OSError):  # Object-store mounts have no hard links.
            link.parent.mkdir(parents=True, exist_ok=True)
            os.link((folder / name).resolve(), link)
            return _Held(name, link, link.stat())
    descriptor = os.open(folder / name, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    return _Held(name, Path(f"/dev/fd/{descriptor}"), os.fstat(descriptor))


def _numbered(folder: Path, stem: str) -> Iterator[Path]:
    """A resume can save at the same step again."""
    yield folder / stem
    yield from (folder / f"{stem}-{number}" for number in itertools.count(2))


def _place_for(files: Sequence[_Held], folder: Path, stem: str) -> Path:
    """That of an equal copy, or a free one."""
    places = _numbered(folder, stem)
    return next(path for path in places if not os.path.lexists(path) or _is_copy(path, files))


def _is_copy(folder: Path, files: Sequence[_Held]) -> bool:
    """Copies have their originals' times."""
    try:
        copies = [(folder / file.name).stat() for file in files]
    except OSError:
        return False
    pairs = zip(copies, files, strict=True)
    if any((c.st_size, int(c.st_mtime)) != _version(f.before) for c, f in pairs):
        return False
    states = (file for file in files if file.name == Path(STATE_NAME))
    return all(filecmp.cmp(one.way_in, folder / one.name, shallow=False) for one in states)


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, int(status.st_mtime)


def _check_room(
    folder: Path, checkpoint: Checkpoint, files: Sequence[_Held], *, is_jobs_disk: bool
) -> None:
    """The job comes first, so its next save must still fit."""
    disk = shutil.disk_usage(folder)
    needed = sum(file.before.st_size for file in files)
    # Object-store mounts can report a disk of no size.
    if disk.total and disk.free < needed * (2 if is_jobs_disk else 1):
        also = ", and the job's next save as much again" if is_jobs_disk else ""
        raise NotDoneError(
            f"{folder}: only {size(disk.free)} is free; {checkpoint.path.name} takes "
            f"{size(needed)}{also}. Name another disk with --to DIR"
        )


def _copy(checkpoint: Checkpoint, files: Sequence[_Held], copy: Path, tell: Tell) -> None:
    total, done = sum(file.before.st_size for file in files), 0
    # tsmon does not look into hidden folders, so nobody is offered the half of a copy.
    with tempfile.TemporaryDirectory(prefix=f".{copy.name}-", dir=copy.parent) as hidden:
        draft = Path(hidden, copy.name)
        for file in files:
            for count in _copied_pieces(file, draft / file.name):
                done += count
                tell(done, total)
        for file in files:
            now = file.way_in.stat()
            if (now.st_size, now.st_mtime_ns) != (file.before.st_size, file.before.st_mtime_ns):
                raise NotDoneError(f"{checkpoint.path / file.name}: it was written again meanwhile")
        draft.rename(copy)


def _copied_pieces(file: _Held, target: Path) -> Iterator[int]:
    """A real copy: the Trainer writes into a file that exists, which would change a link too."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(file.way_in, "rb") as source, open(target, "wb") as sink:
        while piece := source.read(_PIECE_BYTES):
            yield sink.write(piece)
        sink.flush()
        os.fsync(sink.fileno())
    with contextlib.suppress(OSError):  # Object-store mounts keep neither times nor modes.
        shutil.copystat(file.way_in, target)


def _link_to(copy: Path, home: Path, stem: str) -> None:
    """So that tsmon finds it from the run."""
    places = _numbered(home, stem)
    link = next(path for path in places if not os.path.lexists(path) or path.resolve() == copy)
    if not link.is_symlink():
        link.symlink_to(copy)
