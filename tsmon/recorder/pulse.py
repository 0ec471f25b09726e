"""A thread that shows a rank to be alive, and says where it stands still."""

from __future__ import annotations

import itertools
import sys
import threading
import time
import traceback
from typing import Any

from .faults import guarded
from .phases import PhaseTracker
from .rank_files import RankFiles
from .usage import Meter

_TICK_SECONDS = 0.5
_FIRST_RANK_SECONDS = 3.0
# A large job has hundreds of ranks, which all say nearly the same.
_OTHER_RANK_SECONDS = 15.0
STILL_SECONDS = 10.0
_MOST_FRAMES = 40


class Pulse:
    """Writes a rank's heartbeat: its progress, its usage, and its stack if it stands still."""

    def __init__(self, files: RankFiles, phases: PhaseTracker, *, is_first_rank: bool) -> None:
        """Set the heartbeat up. Call this on the training thread, whose stack it reports."""
        self._files = files
        self._journal = files.journal
        self._phases = phases
        self._period = _FIRST_RANK_SECONDS if is_first_rank else _OTHER_RANK_SECONDS
        self._is_first_rank = is_first_rank
        self._training_thread = threading.get_ident()
        self._meter = Meter()
        self._stopped = threading.Event()
        self._beat_at = 0.0
        self._last_written: dict[str, Any] = {}
        self._stack: object = None

    def start(self) -> None:
        threading.Thread(target=self._run, name="tsmon-pulse", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.wait(_TICK_SECONDS):
            with guarded():
                self._tick()

    def _tick(self) -> None:
        """Write the progress if it is due or the phase changed, and when due the usage too."""
        fields = self._phases.fields()
        is_due = time.monotonic() - self._beat_at >= self._period
        has_news = self._is_first_rank and fields["phase"] != self._last_written.get("phase")
        if not is_due and not has_news:
            return
        self._journal.write("progress", **fields)
        self._last_written = fields
        if is_due:
            self._beat_at = time.monotonic()
            self._write_stack_if_still(fields["moved_at"])
            self._journal.write("usage", **self._meter.sample())
            self._files.keep_pointer_fresh()

    def _write_stack_if_still(self, moved_at: float) -> None:
        """Write the training thread's stack if it has long made no progress, once."""
        innermost = sys._current_frames().get(self._training_thread)
        if innermost is None or time.time() - moved_at < STILL_SECONDS:
            return
        walk = itertools.islice(traceback.walk_stack(innermost), _MOST_FRAMES)
        frames = [[frame.f_code.co_filename, line, frame.f_code.co_name] for frame, line in walk]
        if (moved_at, frames) != self._stack:
            self._stack = moved_at, frames
            self._journal.write("stack", frames=frames[::-1])
