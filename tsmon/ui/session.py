"""What the user has chosen, and the Snapshot that it applies to. All pages share it."""

import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

from tsmon.charts.view import View
from tsmon.model.verdict import Report, Snapshot
from tsmon.query.fields import QueryError
from tsmon.query.filter import matching
from tsmon.query.order import by_field, by_urgency
from tsmon.settings import Settings
from tsmon.text.lines import Line, line

# Rows keep their places for this long after a key, so that none jumps under the cursor.
_STILL_SECONDS = 5.0


class Session:
    def __init__(self, title: str, settings: Settings, clock: Callable[[], float]) -> None:
        self.title = title
        self.clock = clock
        self.snapshot = Snapshot(pending=1)
        self.rows: list[Report] = []
        """The runs that the filter shows, in their order."""
        self.filter = ""
        self.filter_error: str | None = None
        self.sort: str | None = None
        self.reverse = False
        self.columns: list[str] = []
        self.marks: dict[Path, int] = {}
        """The marked runs, each with the index that gives it its marker and colour."""
        self.pinned = list(settings.pinned)
        self.metric_filter = ""
        self.view = View()
        self.cursor: int | None = None
        self.notice: Line = ()
        self._loaded = False
        self._places: dict[Path | None, int] = {}
        self._chosen: Path | None = None
        self._touched_at: float | None = None

    @property
    def index(self) -> int:
        return self._places.get(self._chosen, 0)

    @property
    def report(self) -> Report | None:
        return self.rows[self.index] if self.rows else None

    def select(self, index: int) -> None:
        if self.rows:
            self._chosen = self.rows[max(0, min(index, len(self.rows) - 1))].run.path

    def touch(self) -> None:
        """Note a key or a click. Until the first, the selection is the top row; from then on it stays with its run."""
        self._touched_at = time.monotonic()
        self.notice = ()
        self.select(self.index)

    def tell(self, text: str, style: str = "accent") -> None:
        self.notice = line((text, style)) if text else ()

    def take(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        touched = (
            self._touched_at is not None and time.monotonic() - self._touched_at < _STILL_SECONDS
        )
        self._loaded |= not snapshot.pending
        self.arrange(gently=touched or not self._loaded)

    def arrange(self, gently: bool = False) -> None:
        """Filter and sort again. `gently`, the rows keep their places and new ones come last."""
        now, reports, index = self.clock(), self.snapshot.reports, self.index
        try:
            rows, self.filter_error = matching(reports, self.filter, now), None
        except QueryError as error:
            rows, self.filter_error = list(reports), str(error)
        rows = by_field(rows, self.sort, self.reverse, now) if self.sort else by_urgency(rows, now)
        rows = rows[::-1] if self.reverse and not self.sort else rows
        if gently:
            rows.sort(key=lambda report: self._places.get(report.run.path, len(self._places)))
        self.rows, self._places = rows, {report.run.path: at for at, report in enumerate(rows)}
        if self._chosen and self._chosen not in self._places:
            self.select(index if gently else 0)

    def mark(self, *paths: Path) -> None:
        taken = set(self.marks.values())
        free = (index for index in count() if index not in taken)
        self.marks |= {path: next(free) for path in paths if path not in self.marks}

    def toggle_pin(self, metric: str) -> None:
        if metric in self.pinned:
            self.pinned.remove(metric)
            self.tell(f"{metric} is no longer pinned")
        else:
            self.pinned.append(metric)
            self.tell(f"{metric} is pinned to the overview")
