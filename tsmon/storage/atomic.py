"""The one way in which tsmon writes a whole file of its own, such as a report."""

import os
import shutil
import tempfile
from pathlib import Path


def write_atomically(target: Path, content: bytes) -> None:
    """Write a file so that a reader finds its old content or the new, and never a part.

    A file that is replaced keeps its mode. Raises OSError, and then leaves the old file as it was.
    """
    # A folder, since a file of `tempfile`'s would be readable by its owner alone.
    with tempfile.TemporaryDirectory(prefix=".tsmon-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
