"""What the states and checkpoints of one run folder show, kept current."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tsmon.formats.entries import to_step
from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.reading import STATE_NAME, Place
from tsmon.model.recording import ALIKE_SECONDS, NO_STATE, SKEW_SECONDS, Clock, Origin, Recording
from tsmon.model.run import Problem
from tsmon.sources.checkpoints.contents import Contents, inspect
from tsmon.sources.checkpoints.sidecars import Sidecars
from tsmon.sources.checkpoints.slots import Slot, Slots
from tsmon.sources.checkpoints.states import States, Version
from tsmon.sources.source import Context, Poll

# A save that has touched no file for this long has failed. Gathering shards can take minutes.
_SAVE_SECONDS = 300
# A file that is cut short and was written to this recently may still be growing.
_GROWING_SECONDS = 30
# The time of a save in progress is kept this coarse, or every poll would be news.
_SAVING_GRAIN_SECONDS = 30
_INSPECTION_SECONDS = 0.05
_LEAST_INSPECTED = 2
_REMEMBERED_SAVES = 200
_NO_STATES = f"none of its checkpoints has a {STATE_NAME}"
# Stands for a folder that rotation has deleted since the listing, or that may not be listed.
_GONE = Contents(0, 0.0, "", frozenset())


class Saves:
    """Follows the states and checkpoints of one run folder, and makes a recording of them."""

    def __init__(self, place: Place, context: Context, *, is_lone_state: bool = False) -> None:
        """Follow `place`, which is a folder, or with `is_lone_state` the only file to read."""
        self._place = place
        self._context = context
        self._is_lone_state = is_lone_state
        own_state = place.path if is_lone_state else place.path / STATE_NAME
        self._slots = Slots(context.store, own_state, must_exist=is_lone_state)
        self._states = States(context)
        self._sidecars = Sidecars(context.store)
        self._save_times: dict[int, float] = {}
        """The time of each save by its step. Rotated ones stay, since they still tell the pace."""
        self._written_together = False
        self._changed = False
        self._last: Poll | None = None

    def poll(
        self,
        checkpoints: Mapping[str, int],
        *,
        has_state: bool,
        thorough: bool,
    ) -> Poll:
        """Return the folder's recording, checkpoints and problems as they are now."""
        slots, last = self._slots, self._last
        own = [slots.own] if has_state else []
        has_other_names = slots.take_listing(checkpoints)
        due = slots.numbered if thorough else slots.likely_to_change(self._states.step)
        changes = [slots.restat(slot) for slot in (*due, *own)]
        has_news = thorough or has_other_names or any(changes)
        if last and not has_news and _is_at_rest(last):
            return last
        present = [*slots.numbered, *own]
        self._update_states(present)
        if self._context.is_single_look:
            self._inspect(math.inf)
        else:  # The first poll gives the curves as early as it can; the other checkpoints follow.
            self._inspect(_INSPECTION_SECONDS if last else 0)
        self._last = self._to_poll(present)
        return self._last

    def _update_states(self, slots: list[Slot]) -> None:
        """Read the changed state files, and note whether they look live or like a copy."""
        states, generation, step = self._states, self._states.generation, self._states.step
        states.update(
            {s.state_path: Version(s.state_stamp, s.number) for s in slots if s.state_stamp}
        )
        if states.generation == generation:
            return
        if step:  # A first state has only appeared, as that of a copy does.
            self._changed, self._written_together = True, False
        else:
            times = [file.stamp.mtime for file in states.files.values() if file.number is not None]
            self._written_together = len(times) > 1 and max(times) - min(times) < ALIKE_SECONDS

    def _inspect(self, seconds: float) -> None:
        """Inspect the checkpoints that are due, the newest first, for about so many seconds."""
        if self._is_lone_state:
            return
        store, deadline = self._context.store, time.monotonic() + seconds
        slots = self._slots.numbered[::-1] or [self._slots.own]
        due = [slot for slot in slots if slot.contents is None or self._is_saving(slot)]
        for count, slot in enumerate(due):
            if count >= _LEAST_INSPECTED and time.monotonic() > deadline:
                return
            try:
                if slot.number is None:
                    slot.contents = inspect(store, slot.folder)
                else:
                    slot.folder_stamp = store.stat(slot.folder)
                    slot.contents = inspect(store, slot.folder, self._may_be_saving)
            except OSError:
                slot.contents = _GONE

    def _is_saving(self, slot: Slot) -> bool:
        """Return whether a checkpoint is not whole yet, and was written to a moment ago."""
        if slot.contents is None or slot.number is None:
            return False
        if slot.contents.awaits_state:
            return True
        file = self._states.files.get(slot.state_path)
        is_whole = file is not None and not self._states.is_being_written(file)
        if not is_whole or slot.contents.marked_incomplete:
            return self._may_be_saving(slot.contents.file_time)
        # A copy, or a second save to the folder, can write its files while a state is there.
        may_grow = any(not flaw.is_hollow for flaw in slot.contents.flaws)
        untouched = self._context.clock() - slot.contents.file_time
        is_recent = -SKEW_SECONDS < untouched < _GROWING_SECONDS
        return may_grow and is_recent and not self._context.is_single_look

    def _may_be_saving(self, written_at: float) -> bool:
        """Return whether a save that last wrote to a file at this time can still be under way."""
        return -SKEW_SECONDS < self._context.clock() - written_at < _SAVE_SECONDS

    def _is_vanishing(self, slot: Slot, contents: Contents) -> bool:
        """Return whether the folder, or the state that it just had, was gone when inspected."""
        file = self._states.files.get(slot.state_path)
        had_state = file is not None and (file.failure is None or file.can_retry)
        return contents is _GONE or (had_state and "state" not in contents.parts)

    def _to_poll(self, slots: list[Slot]) -> Poll:
        """Return the folder's poll: its state, checkpoints and problems, and if it is settled."""
        self._read_sidecars(slots)
        checkpoints = self._checkpoints()
        self._remember_save_times(checkpoints)
        loading = any(slot.contents is None for slot in self._slots.numbered)
        saving = any(checkpoint.saving for checkpoint in checkpoints)
        problems = [*self._states.problems(), *(slot.problem for slot in slots if slot.problem)]
        problems += self._sidecars.problems
        if not (problems or loading or saving) and self._lacks_any_state():
            folder = self._slots.own.folder
            problems.append(Problem(folder, _NO_STATES, kind="no-states"))
        return Poll(
            self._place,
            (self._recording(checkpoints),),
            checkpoints,
            tuple(problems),
            loading=loading,
            behind=loading,
            unsettled=saving
            or any(map(self._states.is_being_written, self._states.files.values())),
        )

    def _lacks_any_state(self) -> bool:
        return bool(self._slots.numbered) and not (self._states.current or self._states.files)

    def _read_sidecars(self, slots: list[Slot]) -> None:
        """Read the files of arguments beside the shown state, the run or its newest save."""
        shown, own = self._states.shown(), self._slots.own
        folders = [own.folder]
        newest = self._slots.numbered[-1] if self._slots.numbered else None
        if newest and not self._is_foreign(newest):
            folders.append(newest.folder)
        if shown:
            folders.insert(0, shown.file.path.parent)
        self._sidecars.update(folders, (shown and shown.file, own.state_stamp, len(slots)))

    def _is_foreign(self, slot: Slot) -> bool:
        file = self._states.files.get(slot.state_path)
        return file is not None and self._states.lineage(file) is Lineage.FOREIGN

    def _recording(self, checkpoints: tuple[Checkpoint, ...]) -> Recording:
        """Return the shown state's recording, with the times of the saves and the arguments."""
        recording = Recording(NO_STATE, origin=Origin(self._place.path))
        if shown := self._states.shown():
            origin = Origin(shown.file.path, shown.file.stamp.mtime, deleted=self._states.deleted)
            recording = replace(shown.state.recording, origin=origin)
        wrote_at = max([recording.written_at, *(c.written_at for c in checkpoints)])
        is_in_future = wrote_at > self._context.clock() + SKEW_SECONDS
        copied = self._written_together or (is_in_future and not self._changed)
        steps, times = list(self._save_times), list(self._save_times.values())
        return replace(
            recording,
            origin=replace(recording.origin, changed=self._changed, copied=copied),
            clock=Clock(np.array(steps, np.int64), np.array(times, np.float64)),
            arguments={**recording.arguments, **self._sidecars.arguments},
        )

    def _checkpoints(self) -> tuple[Checkpoint, ...]:
        """Return the numbered checkpoints, or the folder's own save if there is none."""
        own = self._slots.own
        if not self._slots.numbered:  # It may be its parent's `final_model`.
            return (self._checkpoint(own, own.contents),) if own.contents else ()
        return tuple(
            self._checkpoint(slot, slot.contents)
            for slot in self._slots.numbered
            if slot.contents and not self._is_vanishing(slot, slot.contents)
        )

    def _checkpoint(self, slot: Slot, contents: Contents) -> Checkpoint:
        """Return a slot as a checkpoint, with the parts it lacks and whether it is saving."""
        file = self._states.files.get(slot.state_path)
        step = self._states.step if slot.number is None else slot.number
        missing = contents.missing(to_step(self._sidecars.arguments.get("world_size")) or 1)
        is_damaged = file is not None and file.failure is not None and not file.can_retry
        if is_damaged and "state" not in missing:
            missing += ("state",)
        if self._is_saving(slot):
            coarse_time = contents.file_time - contents.file_time % _SAVING_GRAIN_SECONDS
            return Checkpoint(slot.folder, step, coarse_time, missing=missing, saving=True)
        return Checkpoint(
            slot.folder,
            step,
            file.stamp.mtime if file else contents.file_time,
            contents.size,
            missing,
            contents.layout,
            self._states.lineage(file) if file else Lineage.OWN,
            numbered=slot.number is not None,
            flaws=contents.flaws,
        )

    def _remember_save_times(self, checkpoints: tuple[Checkpoint, ...]) -> None:
        """Note when each checkpoint was saved, and keep the times of rotated ones."""
        step = self._states.step
        on_disk = {
            checkpoint.step: checkpoint.written_at
            for checkpoint in checkpoints
            if checkpoint.numbered
            and checkpoint.lineage is Lineage.OWN
            and "state" not in checkpoint.missing
        }
        oldest = min(on_disk, default=step)
        rotated = {at: time for at, time in self._save_times.items() if at < oldest and at <= step}
        self._save_times = dict(sorted((rotated | on_disk).items())[-_REMEMBERED_SAVES:])


def _is_at_rest(poll: Poll) -> bool:
    """Return whether a poll stays true for as long as no file changes."""
    return not (poll.behind or poll.unsettled or poll.problems)
