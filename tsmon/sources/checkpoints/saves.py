"""The states and checkpoints of one run folder, kept current with a fixed number of file-system calls."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from tsmon.model.run import Checkpoint, Lineage, Problem
from tsmon.probes.process import free_bytes
from tsmon.runs.found import ALIKE_SECONDS, SKEW_SECONDS, Context, Found, Saved, Stamp
from tsmon.sources.checkpoints.contents import Contents, inspect, missing_parts
from tsmon.sources.checkpoints.sidecars import Sidecars
from tsmon.sources.checkpoints.states import STATE_NAME, States
from tsmon.storage.files import cause

# A save that has touched no file for this long has failed. Gathering a big model's shards can take minutes.
_SAVE_SECONDS = 300
# Old checkpoints change only when a resumed run overwrites them, so each visit looks at a few in turn.
_IN_TURN = 3
_INSPECTION_SECONDS = 0.05
_REMEMBERED_SAVES = 200
# Stands for a folder that rotation has deleted since the listing, or that may not be listed.
_GONE = Contents(0, 0.0, "", frozenset())


@dataclass(eq=False)
class _Slot:
    """A folder that may hold a state: a checkpoint, or the run's own."""

    folder: Path
    state_path: Path
    number: int | None
    stamps: tuple[Stamp | None, Stamp | None] | None = None
    """Those of the state and of the folder."""
    problem: Problem | None = None
    contents: Contents | None = None


class Saves:
    def __init__(self, folder: Path, context: Context, state_path: Path | None = None) -> None:
        """With a `state_path`, only that file is read."""
        self._context = context
        self._own = _Slot(folder, state_path or folder / STATE_NAME, None)
        self._lone = state_path is not None
        self._slots: dict[str, _Slot] = {}
        self._states = States(context)
        self._sidecars = Sidecars()
        self._turn = 0
        self._save_times: dict[int, float] = {}
        self._copied = False
        self._found: Found | None = None

    def look(self, checkpoints: dict[str, int], has_state: bool, thorough: bool) -> Found:
        moved = self._restat(checkpoints, has_state, thorough)
        last = self._found
        if last and not (moved or thorough or last.loading or last.unsettled or last.problems):
            return last
        slots = [*self._slots.values(), *([self._own] if has_state else [])]
        before = self._states.generation
        self._states.update(
            {s.state_path: (s.stamps[0], s.number) for s in slots if s.stamps and s.stamps[0]}
        )
        if self._states.generation != before:
            times = [
                file.stamp.mtime for file in self._states.files.values() if file.number is not None
            ]
            self._copied = (
                last is None and len(times) > 1 and max(times) - min(times) < ALIKE_SECONDS
            )
        changed = last is not None and bool(
            self._states.generation != before or (last.saved and last.saved.changed)
        )
        # The first visit gives the curves as early as it can; the checkpoints follow.
        self._inspect(0 if last is None else _INSPECTION_SECONDS)
        self._found = self._describe(slots, changed)
        return self._found

    def _restat(self, checkpoints: dict[str, int], has_state: bool, thorough: bool) -> bool:
        moved = checkpoints.keys() != self._slots.keys()
        if moved:
            folder = self._own.folder
            self._slots = {
                name: self._slots.get(name)
                or _Slot(folder / name, folder / name / STATE_NAME, number)
                for name, number in sorted(checkpoints.items(), key=lambda item: item[1])
            }
        slots = list(self._slots.values())
        if slots and not thorough:
            self._turn += _IN_TURN
            step = self._states.current.step if self._states.current else 0
            following = [slot for slot in slots if (slot.number or 0) > step][:1]
            in_turn = [slots[(self._turn + offset) % len(slots)] for offset in range(_IN_TURN)]
            unread = [slot for slot in slots if slot.stamps is None]
            slots = list(dict.fromkeys([slots[-1], *following, *in_turn, *unread]))
        for slot in [*slots, *([self._own] if has_state else [])]:
            stamps, slot.problem = self._stat(slot)
            if stamps != slot.stamps:
                slot.stamps, slot.contents, moved = stamps, None, True
        return moved

    def _stat(self, slot: _Slot) -> tuple[tuple[Stamp | None, Stamp | None], Problem | None]:
        state, folder = slot.stamps or (None, None)
        try:
            # Not at the first sight, which is the one that the first chart waits for.
            folder = Stamp.of(slot.folder) if slot.number is not None and slot.contents else folder
            return (Stamp.of(slot.state_path), folder), None
        except OSError as error:
            gone = isinstance(error, FileNotFoundError | NotADirectoryError)
            quiet = gone and not self._lone and not os.path.islink(slot.state_path)
            problem = None if quiet else Problem(slot.state_path, cause(slot.state_path, error))
            return (None if gone else state, folder), problem

    def _inspect(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        slots = reversed(self._slots.values()) if self._slots or self._lone else [self._own]
        for count, slot in enumerate(
            slot for slot in slots if slot.contents is None or self._saving(slot)
        ):
            if count > 1 and time.monotonic() > deadline:
                return
            try:
                if slot.number is not None and slot.stamps:
                    slot.stamps = slot.stamps[0], Stamp.of(slot.folder)
                slot.contents = inspect(slot.folder)
            except OSError:
                slot.contents = _GONE

    def _vanishing(self, slot: _Slot) -> bool:
        """Whether the folder, or the state that it had a moment ago, was gone when it was inspected."""
        file = self._states.files.get(slot.state_path)
        had_state = file is not None and (file.failure is None or file.passing)
        return slot.contents is _GONE or bool(
            had_state and slot.contents and "state" not in slot.contents.parts
        )

    def _saving(self, slot: _Slot) -> bool:
        if slot.contents is None or slot.number is None:
            return False
        if file := self._states.files.get(slot.state_path):
            unfinished = bool(file.failure) and not self._states.settled(file)
            unfinished |= slot.contents.marked_incomplete
        else:
            unfinished = True
        return (
            unfinished
            and -SKEW_SECONDS < self._context.clock() - slot.contents.touched_at < _SAVE_SECONDS
        )

    def _describe(self, slots: list[_Slot], changed: bool) -> Found:
        states = self._states
        file, state = states.shown() or (None, None)
        folders = [
            *([file.path.parent] if file else []),
            self._own.folder,
            *(slot.folder for slot in slots[-1:]),
        ]
        arguments, problems = self._sidecars.read(folders, (file, self._own.stamps, len(slots)))
        only_model = arguments.get("save_only_model") is True
        inspected = [slot for slot in self._slots.values() if slot.contents]
        checkpoints = tuple(
            self._checkpoint(slot, only_model) for slot in inspected if not self._vanishing(slot)
        )
        loading = len(inspected) < len(self._slots)
        saving = any(checkpoint.saving for checkpoint in checkpoints)
        problems = (
            *states.problems(),
            *(slot.problem for slot in slots if slot.problem),
            *problems,
        )
        if self._slots and not (state or states.files or saving or loading or problems):
            problems = (Problem(self._own.folder, f"none of its checkpoints has a {STATE_NAME}"),)
        self._remember(checkpoints, state.step if state else 0)
        times = [
            *(other.stamp.mtime for other in states.files.values()),
            *(c.written_at for c in checkpoints),
        ]
        wrote_at = max(times, default=file.stamp.mtime if file else 0.0)
        saved = Saved(
            state,
            file.stamp.mtime if file else 0.0,
            states.deleted,
            arguments,
            checkpoints,
            self._checkpoint(self._own, only_model)
            if self._own.contents and not self._slots
            else None,
            tuple(sorted(self._save_times.items())),
            wrote_at,
            changed,
            self._copied or (wrote_at > self._context.clock() + SKEW_SECONDS and not changed),
            self._free_bytes(wrote_at),
        )
        writing = any(
            other.failure and not states.settled(other) for other in states.files.values()
        )
        return Found(saved=saved, problems=problems, loading=loading, unsettled=saving or writing)

    def _free_bytes(self, wrote_at: float) -> int | None:
        """Asked once for each save, since a figure that moves at every look would redraw the screen."""
        last = self._found.saved if self._found else None
        if last and last.wrote_at == wrote_at:
            return last.free_bytes
        return free_bytes(self._own.folder) if self._slots else None

    def _checkpoint(self, slot: _Slot, only_model: bool) -> Checkpoint:
        assert slot.contents is not None
        file = self._states.files.get(slot.state_path)
        step = (
            slot.number
            if slot.number is not None
            else self._states.state.step
            if self._states.state
            else 0
        )
        missing = missing_parts(slot.contents, only_model)
        if file and file.failure and "state" not in missing:
            missing += ("state",)
        if self._saving(slot):  # Its size and time are kept coarse, or every look would be news.
            return Checkpoint(
                slot.folder, step, slot.contents.touched_at // 30 * 30, missing=missing, saving=True
            )
        return Checkpoint(
            slot.folder,
            step,
            file.stamp.mtime if file else slot.contents.touched_at,
            slot.contents.size,
            missing,
            slot.contents.layout,
            self._states.lineage(file) if file else Lineage.OWN,
            numbered=slot.number is not None,
        )

    def _remember(self, checkpoints: tuple[Checkpoint, ...], step: int) -> None:
        own = {
            c.step: c.written_at
            for c in checkpoints
            if c.lineage is Lineage.OWN and "state" not in c.missing
        }
        rotated = {
            at: time
            for at, time in self._save_times.items()
            if at < min(own, default=step) and at <= step
        }
        self._save_times = dict(sorted((rotated | own).items())[-_REMEMBERED_SAVES:])
