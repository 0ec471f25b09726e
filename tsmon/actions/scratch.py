"""The hidden folders that `keep` works in. tsmon searches no hidden folder for checkpoints."""

import contextlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tsmon.machine.processes import exists
from tsmon.model.evidence import Process

_PREFIX = ".tsmon-keep-"
_NAME = re.compile(rf"{re.escape(_PREFIX)}(?P<pid>\d{{1,7}})@(?P<host>.*)@\w+")
# A process on another node cannot be checked, but no copy takes this long.
_LONGEST_COPY_SECONDS = 86400


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Give a private folder that is named after this process, and delete it on leaving."""
    prefix = f"{_PREFIX}{os.getpid()}@{os.uname().nodename}@"
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as name:
        yield Path(name)


def clear_abandoned(parent: Path) -> None:
    """Delete the scratch folders that a killed `keep` has left in a folder."""
    for folder in list(parent.glob(f"{_PREFIX}*")):
        with contextlib.suppress(OSError):  # It may be another user's, or be gone by now.
            if _is_abandoned(folder):
                # Moved away first, so that an owner who lives after all cannot finish half a copy.
                with scratch_folder(parent) as trash:
                    shutil.rmtree(folder.rename(trash / "abandoned"))


def _is_abandoned(folder: Path) -> bool:
    """Return whether a scratch folder's process is gone, or on another host if it is old."""
    name = _NAME.fullmatch(folder.name)
    if name is None:
        return False
    changed_at = folder.lstat().st_mtime
    if name["host"] != os.uname().nodename:
        return time.time() - changed_at > _LONGEST_COPY_SECONDS
    return exists(Process(name["host"], int(name["pid"]), changed_at)) is False
