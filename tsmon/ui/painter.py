"""Paints charts on a thread of its own. The latest request wins, so a held key builds no queue."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tsmon.charts.chart import Chart
from tsmon.charts.paint import Picture, message, paint
from tsmon.charts.view import View
from tsmon.debug import describe_fault

# Pictures are handed over after this much work, so that quick charts share one redraw.
_HANDOVER_SECONDS = 0.06


class Job(NamedTuple):
    chart: Chart
    view: View
    width: int
    height: int


class Painter:
    def __init__(self, done: Callable[[], object]) -> None:
        """`done` is called on the painter's thread, when there are new pictures."""
        self._done = done
        self._wanted: Sequence[Job] = ()
        self._pictures: dict[Job, Picture] = {}
        self._changed = threading.Event()
        self._stopped = False
        threading.Thread(target=self._run, name="tsmon-painter", daemon=True).start()

    def get(self, job: Job) -> Picture | None:
        return self._pictures.get(job)

    @property
    def idle(self) -> bool:
        return all(job in self._pictures for job in self._wanted)

    def want(self, jobs: Sequence[Job]) -> None:
        """Name all the charts on screen. Any other picture is let go, and with it its data."""
        if jobs != self._wanted:
            self._wanted = jobs
            self._changed.set()

    def stop(self) -> None:
        self._stopped = True
        self._changed.set()

    def _run(self) -> None:
        while not self._stopped:
            self._paint_missing(self._wanted)
            self._changed.wait()
            self._changed.clear()

    def _paint_missing(self, jobs: Sequence[Job]) -> None:
        self._pictures = {job: self._pictures[job] for job in jobs if job in self._pictures}
        missing = [job for job in jobs if job not in self._pictures]
        handed_at = time.monotonic()
        for job in missing:
            self._pictures[job] = _paint(job)
            if job is missing[-1] or self._changed.is_set():
                self._done()
                return
            if time.monotonic() - handed_at > _HANDOVER_SECONDS:
                self._done()
                handed_at = time.monotonic()


def _paint(job: Job) -> Picture:
    try:
        return paint(*job)
    except Exception as error:  # One chart's fault must not take the screen with it.
        return message(describe_fault(error), job.width, job.height)
