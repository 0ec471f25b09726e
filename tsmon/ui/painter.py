"""Paints charts on a thread of its own. The latest request wins, so a held key builds no queue."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tsmon.charts.chart import Chart
from tsmon.charts.paint import Picture, message, paint
from tsmon.charts.view import View
from tsmon.debug import describe_fault
from tsmon.worker import Worker

# Pictures are handed over after this much work, so that quick charts share one redraw.
_HANDOVER_SECONDS = 0.06


class PaintRequest(NamedTuple):
    """All that decides how one picture looks."""

    chart: Chart
    view: View
    width: int
    height: int


class Painter:
    """Keeps a picture of each chart on screen."""

    def __init__(self, done: Callable[[], object]) -> None:
        """Make a painter that calls `done`, on its own thread, when there are new pictures."""
        self._done = done
        self._wanted: Sequence[PaintRequest] = ()
        self._pictures: dict[PaintRequest, Picture] = {}
        self._worker = Worker("tsmon-painter", self._paint_missing)

    def get(self, job: PaintRequest) -> Picture | None:
        """Return the picture for a request, or None until it is painted."""
        return self._pictures.get(job)

    @property
    def idle(self) -> bool:
        """Whether all that is wanted has been painted."""
        return all(job in self._pictures for job in self._wanted)

    def want(self, jobs: Sequence[PaintRequest]) -> None:
        """Have these charts painted, and let go of every other picture and its data."""
        if jobs != self._wanted:
            self._wanted = jobs
            self._worker.wake()

    def stop(self) -> None:
        self._worker.stop()

    def _paint_missing(self) -> None:
        """Paint the wanted charts that have no picture, until others are wanted."""
        jobs = self._wanted
        self._pictures = {job: self._pictures[job] for job in jobs if job in self._pictures}
        missing = [job for job in jobs if job not in self._pictures]
        handed_at = time.monotonic()
        for job in missing:
            self._pictures[job] = _paint(job)
            if job is missing[-1] or self._worker.is_outdated:
                self._done()
                return
            if time.monotonic() - handed_at > _HANDOVER_SECONDS:
                self._done()
                handed_at = time.monotonic()


def _paint(job: PaintRequest) -> Picture:
    try:
        return paint(*job)
    except Exception as error:  # One chart's fault must not take the screen with it.
        return message(describe_fault(error), job.width, job.height)
