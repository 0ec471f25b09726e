"""The copies that `tsmon keep` has made. Each has a state, and would pass for a run."""

import re
from collections.abc import Mapping
from pathlib import Path

from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.history import History
from tsmon.model.reading import Place, Reading
from tsmon.recorder.names import FOLDER, KEPT
from tsmon.runs.agreement import agree
from tsmon.runs.group import Group

_NAME = re.compile(rf"(?:(?P<run>.+)-)?{KEPT}-\d+(?:-\d+)?")


def absorb_kept(runs: dict[Path, Group], folders: Mapping[Path, Place]) -> None:
    """Give each to its run."""
    copies = [one for one in runs.values() if _NAME.fullmatch(one.place.path.name)]
    by_way = {(one.root, one.parts): path for path, one in folders.items()} if copies else {}
    for copy in copies:
        place = copy.place
        if copy.own is None or copy.logs or place.is_given:
            continue
        if place.parts[-2:-1] == (FOLDER,):  # It lies there, or a link to it does.
            owner = runs.get(by_way.get((place.root, place.parts[:-2]), place.path))
        else:
            owner = _namesake(copy, runs)
        if owner and owner is not copy:
            owner.kept.append(copy.own)
            del runs[place.path]


def _namesake(copy: Group, runs: Mapping[Path, Group]) -> Group | None:
    named = _NAME.fullmatch(copy.place.path.name)
    alike = [run for path, run in runs.items() if named and path.name == named["run"]]
    if len(alike) > 1:
        alike = [run for run in alike if agree(run.reference, copy.reference)]
    return alike[0] if len(alike) == 1 else None


def kept_checkpoints(copy: Reading, history: History) -> list[Checkpoint]:
    """`history` is the run's, which a resume or a rerun may have taken elsewhere since."""
    saved = copy.recordings[0]
    is_own = agree(history, saved.history) is not False
    lineage = Lineage.OWN if is_own else Lineage.ABANDONED
    return [one._replace(is_kept=True, lineage=lineage) for one in copy.checkpoints]
