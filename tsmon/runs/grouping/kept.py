"""Finds the run of each copy that `tsmon keep` has made. A copy would pass for a run itself."""

import re
from collections.abc import Mapping
from pathlib import Path

from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.history import History
from tsmon.model.reading import Place, Reading
from tsmon.recorder.names import FOLDER, KEPT
from tsmon.runs.compare import agree
from tsmon.runs.group import Group

_NAME = re.compile(rf"(?:(?P<run>.+)-)?{KEPT}-\d+(?:-\d+)?")


def absorb_kept(runs: dict[Path, Group], folders: Mapping[Path, Place]) -> None:
    """Move each kept copy out of `runs`, and into the run that it is a copy of."""
    copies = [run for run in runs.values() if _NAME.fullmatch(run.place.path.name)]
    by_way = {(place.root, place.parts): place for place in folders.values()} if copies else {}
    for copy in sorted(copies, key=lambda copy: copy.saved.written_at, reverse=True):
        place = copy.place
        if copy.own is None or copy.logs or place.is_given:
            continue
        if place.parts[-2:-1] == (FOLDER,):  # It lies there, or a link to it does.
            home = by_way.get((place.root, place.parts[:-2]))
            owner = runs.get(home.path) if home else None
            if home and owner is None:  # Only copies are left, so the newest tells of the run.
                runs[home.path] = Group(home, own=runs.pop(place.path).own)
        else:
            owner = _namesake(copy, runs)
        if owner and owner is not copy:
            owner.kept.append(copy.own)
            del runs[place.path]


def _namesake(copy: Group, runs: Mapping[Path, Group]) -> Group | None:
    """Return the one run whose name a copy called `RUN-kept-STEP` bears."""
    named = _NAME.fullmatch(copy.place.path.name)
    alike = [run for path, run in runs.items() if named and path.name == named["run"]]
    if len(alike) > 1:
        alike = [run for run in alike if agree(run.reference, copy.reference)]
    return alike[0] if len(alike) == 1 else None


def kept_checkpoints(copy: Reading, history: History) -> list[Checkpoint]:
    """Return a copy's checkpoints, marked as abandoned if `history` has parted from them."""
    is_own = agree(history, copy.recordings[0].history) is not False
    lineage = Lineage.OWN if is_own else Lineage.ABANDONED
    return [saved._replace(is_kept=True, lineage=lineage) for saved in copy.checkpoints]
