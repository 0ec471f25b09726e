"""What each run is called."""

import os
from collections import Counter
from functools import lru_cache
from pathlib import Path

from tsmon.model.reading import STATE_NAME, Place
from tsmon.runs.group import Group

# A shell names the output of `<(command)` by a bare number in one of these.
_DESCRIPTORS = (Path("/dev/fd"), Path("/proc/self/fd"))
_REMEMBERED_NAMES = 4096


def give_names(runs: list[Group]) -> None:
    """Name each run by its path below the PATH. Equal names get more of the PATH in front."""
    clashing, depth = runs, 0
    while clashing:
        for run in clashing:
            run.name = _name_of(run.place, depth)
        counts = Counter(run.name for run in runs)
        clashing = [r for r in runs if counts[r.name] > 1 and depth < len(r.place.root.parts)]
        depth += 1


@lru_cache(_REMEMBERED_NAMES)  # Each update asks for the name of every run.
def _name_of(place: Place, depth: int) -> str:
    """Return the name of a place, with the last `depth` parts of its PATH in front."""
    if place.root.parent in _DESCRIPTORS:
        return f"pipe {place.root.name}"
    if place.is_given:  # The root is all the name that it has, and every state is called alike.
        depth += 2 if place.root.name == STATE_NAME else 1
    root = place.root.parts
    return os.path.join(*root[max(0, len(root) - depth) :], *place.parts)
