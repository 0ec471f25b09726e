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

    def get(self, request: PaintRequest) -> Picture | None:
        """Return the picture for a request, or None until it is painted."""
        return self._pictures.get(request)

    @property
    def idle(self) -> bool:
        """Whether all that is wanted has been painted."""
        return all(request in self._pictures for request in self._wanted)

    def want(self, requests: Sequence[PaintRequest]) -> None:
        """Have these charts painted, and let go of every other picture and its data."""
        if requests != self._wanted:
            self._wanted = requests
            self._worker.wake()

    def stop(self) -> None:
        self._worker.stop()

    def _paint_missing(self) -> None:
        """Paint the wanted charts that have no picture, until others are wanted."""
        requests = self._wanted
        self._pictures = {
            request: self._pictures[request] for request in requests if request in self._pictures
        }
        missing = [request for request in requests if request not in self._pictures]
        handed_at = time.monotonic()
        for request in missing:
            self._pictures[request] = _paint(request)
            if request is missing[-1] or self._worker.is_outdated:
                self._done()
                return
            if time.monotonic() - handed_at > _HANDOVER_SECONDS:
                self._done()
                handed_at = time.monotonic()


def _paint(request: PaintRequest) -> Picture:
    """Return the requested picture, or one with the fault's text if painting fails."""
    try:
        return paint(*request)
    except Exception as error:  # One chart's fault must not take the screen with it.
        return message(describe_fault(error), request.width, request.height)
