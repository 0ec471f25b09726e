"""Takes hold of a checkpoint's files, so that their data outlasts a deletion by the Trainer."""

import contextlib
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tsmon.actions.errors import NotDoneError
from tsmon.actions.scratch import scratch_folder
from tsmon.model.checkpoint import Checkpoint


class HeldFile(NamedTuple):
    """A file whose data can still be read after its name is deleted."""

    name: Path
    """Its path within the checkpoint."""
    source: Path
    """A hard link to it, or the name of a descriptor that has it open."""
    status: os.stat_result
    """Its size, times and mode when it was taken hold of."""


@dataclass
class HeldCheckpoint:
    """All that is in a checkpoint, by paths within it. No symbolic link is followed."""

    path: Path
    folders: dict[Path, os.stat_result] = field(default_factory=dict)
    """The checkpoint's own folder and those below it, each before its subfolders."""
    files: list[HeldFile] = field(default_factory=list)
    links: dict[Path, Path] = field(default_factory=dict)
    """The target that each symbolic link must have in a copy."""

    @property
    def size(self) -> int:
        return sum(file.status.st_size for file in self.files)


@contextlib.contextmanager
def holding(checkpoint: Checkpoint, home: Path) -> Iterator[HeldCheckpoint]:
    """Take hold of all files at once, which needs no time. Copying them can take minutes.

    The hard links that hold them are made in a scratch folder in `home`, if that can be written.
    """
    held = HeldCheckpoint(checkpoint.path.resolve())
    with contextlib.ExitStack() as stack:
        scratch = None
        with contextlib.suppress(OSError):  # The run may be another user's.
            scratch = stack.enter_context(scratch_folder(home))
        try:
            _hold_all(held, scratch, stack)
        except FileNotFoundError:
            held.files.clear()
        # The size that tsmon saw a moment ago includes the targets of links.
        has_shrunk = held.size < checkpoint.size and not held.links
        if has_shrunk or not held.files:
            raise NotDoneError(f"{checkpoint.path}: it is being deleted or written again")
        yield held


def _hold_all(held: HeldCheckpoint, scratch: Path | None, stack: contextlib.ExitStack) -> None:
    """Walk a checkpoint, and hold each file in it so that rotation cannot take it away."""
    names = [Path()]
    for name in names:  # The list grows by each folder's entries.
        path = held.path / name
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            held.folders[name] = status
            names += [name / entry for entry in sorted(os.listdir(path))]
        elif stat.S_ISLNK(status.st_mode):
            held.links[name] = _target_in_a_copy(path, held.path)
        elif stat.S_ISREG(status.st_mode):
            hard_link = scratch / str(len(held.files)) if scratch else None
            held.files.append(_hold_file(path, name, hard_link, stack))


def _target_in_a_copy(link: Path, checkpoint: Path) -> Path:
    """Return a link's target: relative if that lies in the checkpoint, and otherwise absolute."""
    target = Path(os.path.realpath(link))
    if target.is_relative_to(checkpoint):
        return Path(os.path.relpath(target, link.parent))
    run = checkpoint.parent
    if target.is_relative_to(run) and str(target.relative_to(run)).startswith("checkpoint-"):
        raise NotDoneError(f"{link}: it links to {target}, which save_total_limit can delete too")
    return target


def _hold_file(
    path: Path, name: Path, hard_link: Path | None, stack: contextlib.ExitStack
) -> HeldFile:
    """Hold a file by a hard link, or else by opening it.

    An open file does not outlast its deletion by another NFS client, but a hard link does.
    """
    if hard_link:
        with contextlib.suppress(OSError):  # Object-store mounts have no hard links.
            os.link(path, hard_link, follow_symlinks=False)
            if not hard_link.is_symlink():
                return HeldFile(name, hard_link, hard_link.stat())
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    stack.callback(os.close, descriptor)
    return HeldFile(name, Path(f"/dev/fd/{descriptor}"), os.fstat(descriptor))
