"""Where tsmon keeps files of its own."""

from pathlib import Path

from tsmon.recorder import recent


def state_folder() -> Path:
    """Return the folder for tsmon's own files. Raises OSError if the user has none."""
    return Path(recent.state_folder())
