"""The folders of a run that may hold a state, watched with a fixed number of file-system calls."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tsmon.model.reading import STATE_NAME
from tsmon.model.run import Problem
from tsmon.sources.checkpoints.contents import Contents
from tsmon.storage.store import Stamp, Store

# Old checkpoints change only when a resumed run overwrites them, so a poll looks at a few in turn.
_IN_TURN = 3


@dataclass(eq=False)
class Slot:
    """A `checkpoint-N`, or with no number the run's own folder."""

    state_path: Path
    number: int | None
    is_known: bool = False
    state_stamp: Stamp | None = None
    folder_stamp: Stamp | None = None
    problem: Problem | None = None
    contents: Contents | None = None
    """What the folder holds. It is None until it is inspected, and again after each change."""

    @property
    def folder(self) -> Path:
        return self.state_path.parent


class Slots:
    """The slots of one run folder: its own, and one for each `checkpoint-N`."""

    def __init__(self, store: Store, own_state: Path, *, must_exist: bool) -> None:
        self.own = Slot(own_state, None)
        self.numbered: list[Slot] = []
        """The slots of the checkpoints, the lowest step first."""
        self._store = store
        self._must_exist = must_exist
        self._by_name: dict[str, Slot] = {}
        self._turn = 0

    def take_listing(self, checkpoints: Mapping[str, int]) -> bool:
        """Make the slots match the checkpoints in the folder. Returns whether any came or went."""
        if checkpoints.keys() == self._by_name.keys():
            return False
        self._by_name = {
            name: self._by_name.get(name) or Slot(self.own.folder / name / STATE_NAME, number)
            for name, number in sorted(checkpoints.items(), key=lambda item: item[1])
        }
        self.numbered = list(self._by_name.values())
        return True

    def likely_to_change(self, step: int) -> list[Slot]:
        """Return the slots to look at now: the newest, the next after `step`, and a few in turn."""
        slots = self.numbered
        if not slots:
            return []
        self._turn += _IN_TURN
        following = [slot for slot in slots if (slot.number or 0) > step]
        in_turn = [slots[(self._turn + offset) % len(slots)] for offset in range(_IN_TURN)]
        unknown = [slot for slot in slots if not slot.is_known]
        return list(dict.fromkeys([slots[-1], *following[:1], *in_turn, *unknown]))

    def restat(self, slot: Slot) -> bool:
        """Read a slot's file times again, and return whether it has changed."""
        before = slot.is_known, slot.state_stamp, slot.folder_stamp
        slot.is_known, slot.problem = True, None
        try:
            # The folder's stamp matters only once it is inspected, which the first chart is not
            # kept waiting for.
            if slot.number is not None and slot.contents:
                slot.folder_stamp = self._store.stat(slot.folder)
            slot.state_stamp = self._store.stat(slot.state_path)
        except (FileNotFoundError, NotADirectoryError) as error:
            slot.state_stamp = None
            if self._must_exist or self._store.is_link(slot.state_path):
                slot.problem = Problem(slot.state_path, self._store.cause(slot.state_path, error))
        except OSError as error:
            cause = self._store.cause(slot.state_path, error)
            slot.problem = Problem(slot.state_path, cause, unread=True)
        if before == (slot.is_known, slot.state_stamp, slot.folder_stamp):
            return False
        slot.contents = None
        return True
