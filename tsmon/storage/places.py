"""Where tsmon keeps files of its own."""

import os
from pathlib import Path


def state_folder() -> Path:
    """Return the folder for tsmon's own state. Raises OSError if the user has no home folder."""
    for folder in (os.environ.get("XDG_STATE_HOME", ""), os.path.expanduser("~/.local/state")):
        if os.path.isabs(folder):  # A relative one could lie among the watched runs.
            return Path(folder, "tsmon")
    raise OSError("there is no home folder")
