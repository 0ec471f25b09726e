"""Paints charts on a thread of its own. The latest request wins, so a held key never builds up a queue."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tsmon.charts.chart import Chart
from tsmon.charts.paint import Picture, message, paint
from tsmon.charts.view import View

# Results are handed over once this much time has gone into them, so that quick charts share one redraw.
_HANDOVER_SECONDS = 0.06


class Job(NamedTuple):
    chart: Chart
    view: View
    width: int
    height: int


class Painter:
    def __init__(self, done: Callable[[], None]) -> None:
        """`done` is called on the painter's thread."""
        self._done = done
        self._wanted: Sequence[Job] | None = ()
        self._pictures: dict[Job, Picture] = {}
        self._changed = threading.Event()
        threading.Thread(target=self._run, name="tsmon-painter", daemon=True).start()

    def get(self, job: Job) -> Picture | None:
        return self._pictures.get(job)

    @property
    def idle(self) -> bool:
        return all(job in self._pictures for job in self._wanted or ())

    def want(self, jobs: Sequence[Job]) -> None:
        """Name all the charts on screen. Any other picture is let go, with the data that it holds."""
        if self._wanted is not None and jobs != self._wanted:
            self._wanted = jobs
            self._changed.set()

    def stop(self) -> None:
        self._wanted = None
        self._changed.set()

    def _run(self) -> None:
        while self._changed.wait() and self._wanted is not None:
            self._changed.clear()
            if (jobs := self._wanted) is None:
                return
            self._pictures = {job: self._pictures[job] for job in jobs if job in self._pictures}
            missing = [job for job in jobs if job not in self._pictures]
            handed = time.monotonic()
            for job in missing:
                self._pictures[job] = _paint(job)
                outdated = self._changed.is_set()
                if job is missing[-1] or outdated or time.monotonic() - handed > _HANDOVER_SECONDS:
                    self._done()
                    handed = time.monotonic()
                if outdated:
                    break


def _paint(job: Job) -> Picture:
    try:
        return paint(*job)
    except Exception as error:  # One chart's fault must not take the screen with it.
        return message(f"internal error: {type(error).__name__}: {error}", job.width, job.height)
