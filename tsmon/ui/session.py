"""What the user has chosen, and the Snapshot that it applies to. All pages share it."""

import time
from collections.abc import Callable, Mapping
from itertools import count

from tsmon.charts.view import View
from tsmon.model.report import Report, Snapshot
from tsmon.model.run_id import RunId
from tsmon.query.fields import QueryError
from tsmon.query.filter import matching
from tsmon.query.order import by_field, by_place, by_urgency
from tsmon.remote.places import format_place, parse_place
from tsmon.settings import Settings
from tsmon.text.lines import BLANK, Line, line
from tsmon.ui.painter import Painter
from tsmon.ui.remembered import Choices

# Rows keep their places for this long after a key, so that none jumps under the cursor.
_STILL_SECONDS = 5.0


class Session:
    """The latest snapshot, with the user's filter, order, selection and view of it."""

    def __init__(
        self,
        title: str,
        settings: Settings,
        clock: Callable[[], float],
        outdate: Callable[[], object],
    ) -> None:
        self.title = title
        self.settings = settings
        self.clock = clock
        self.outdate = outdate
        """Has the screen drawn again. Any thread may call it."""
        self.painter = Painter(outdate)
        self.snapshot = Snapshot(pending=1)
        self.rows: list[Report] = []
        """The runs that the filter shows, in their order."""
        self.filter = ""
        self.filter_error: str | None = None
        self.keeps_selected = False
        """Whether the selected run stays among the rows once the filter no longer matches it."""
        self.sort: str | None = None
        self.reverse = False
        self.columns: list[str] = []
        self.marks: dict[RunId, int] = {}
        """The marked runs, each with the index that gives it its marker and colour."""
        self.hidden: set[RunId] = set()
        self.shows_hidden = False
        """Whether the rows are the hidden runs, and not the others."""
        self.theme: str | None = None
        """The one that the user chose on the screen."""
        self.pinned = list(settings.pinned)
        self._pinned_by_settings = settings.pinned
        self.metric_filter = ""
        self.marked_metrics: list[str] = []
        """The metrics that the user has put on one chart."""
        self.view = View()
        self.y_ranges: dict[str, tuple[float, float]] = {}
        """The ranges that the user has typed, by the name of their chart."""
        self.cursor: int | None = None
        self.notice: Line = BLANK
        """Shown in place of the footer until the next key."""
        self.is_loaded = False
        """Whether all that was there at the start has been read."""
        self._places: dict[RunId | None, int] = {}
        self._selected: RunId | None = None
        self._still_until = 0.0

    @property
    def choices(self) -> Choices:
        """The choices that are remembered for the next start."""
        # A job without a folder goes by its process id, which another will have one day.
        lasting = (run_id for run_id in self.hidden if run_id.kind != "process")
        return Choices(
            columns=tuple(self.columns),
            pinned=tuple(name for name in self.pinned if name not in self._pinned_by_settings),
            unpinned=tuple(name for name in self._pinned_by_settings if name not in self.pinned),
            hidden=tuple(sorted(map(format_place, lasting))),
            sort=self.sort,
            reverse=self.reverse,
            smoothing=self.view.smoothing,
            theme=self.theme,
        )

    def restore(self, choices: Choices) -> None:
        """Take up the choices that were remembered."""
        kept = [name for name in self._pinned_by_settings if name not in choices.unpinned]
        self.pinned = list(dict.fromkeys([*kept, *choices.pinned]))
        self.columns = list(choices.columns)
        self.hidden = set(map(parse_place, choices.hidden))
        self.sort, self.reverse, self.theme = choices.sort, choices.reverse, choices.theme
        self.view = View(smoothing=choices.smoothing)

    @property
    def is_in_use(self) -> bool:
        """Whether there was a key or a click a moment ago."""
        return time.monotonic() < self._still_until

    @property
    def hidden_reports(self) -> list[Report]:
        return [report for report in self.snapshot.reports if report.run.id in self.hidden]

    @property
    def index(self) -> int:
        """The index of the selected row."""
        return self._places.get(self._selected, 0)

    @property
    def report(self) -> Report | None:
        """The run of the selected row."""
        return self.rows[self.index] if self.rows else None

    def find(self, run_id: RunId) -> Report | None:
        """Return a run's report, whether the filter shows it or not."""
        run_id = self.snapshot.moved.get(run_id, run_id)
        if run_id in self._places:
            return self.rows[self._places[run_id]]
        return next((report for report in self.snapshot.reports if report.run.id == run_id), None)

    def place_of(self, run_id: RunId) -> int | None:
        """Return the index of a run's row, or None if it has none."""
        return self._places.get(run_id)

    def select(self, index: int) -> None:
        if self.rows:
            index = max(0, min(index, len(self.rows) - 1))
            self._selected = self.rows[index].run.id

    def touch(self) -> None:
        """Note a key or a click. The selection is the top row until then, and then its run's."""
        self._still_until = time.monotonic() + _STILL_SECONDS
        self.notice = BLANK
        self.select(self.index)

    def tell(self, text: str, style: str = "accent") -> None:
        """Show a notice in place of the footer, until the next key."""
        self.notice = line((text, style))

    def take(self, snapshot: Snapshot) -> None:
        """Take a new snapshot. The rows keep their order while the user is pressing keys."""
        self.snapshot = snapshot
        self._follow_moves(snapshot.moved)
        if not snapshot.pending:
            self.is_loaded = True
        rows, index = self._sorted(self._filtered_and_kept()), self.index
        if self.is_in_use or not self.is_loaded:
            last = len(self._places)
            rows.sort(key=lambda report: self._places.get(report.run.id, last))
            self._set_rows(rows, fallback=index)
        else:
            self._set_rows(rows, fallback=0)

    def _follow_moves(self, moved: Mapping[RunId, RunId]) -> None:
        """Give the row, the mark and the selection of a job to the run that it has joined."""
        for old, new in moved.items():
            if old in self._places:
                self._places[new] = self._places.pop(old)
            if old in self.marks:
                self.marks[new] = self.marks.pop(old)
            if old in self.hidden:
                self.hidden = self.hidden - {old} | {new}
            if old == self._selected:
                self._selected = new

    def arrange(self) -> None:
        """Apply a new filter or order."""
        self._set_rows(self._sorted(self._filtered()), fallback=0)

    def _filtered(self) -> list[Report]:
        """Return the runs that match the filter: the hidden ones, or else the others.

        A filter with an error matches every run, and sets `filter_error`.
        """
        self.filter_error = None
        try:
            rows = matching(self.snapshot.reports, self.filter, self.clock())
        except QueryError as error:
            self.filter_error = str(error)
            rows = list(self.snapshot.reports)
        return [row for row in rows if (row.run.id in self.hidden) == self.shows_hidden]

    def _filtered_and_kept(self) -> list[Report]:
        """Return the runs that the filter shows, and the selected one if it is to stay."""
        rows = self._filtered()
        if not self.keeps_selected or any(row.run.id == self._selected for row in rows):
            return rows
        return rows + [row for row in self.snapshot.reports if row.run.id == self._selected]

    def _sorted(self, reports: list[Report]) -> list[Report]:
        """Return the runs in the order of the chosen field, or else in the default order."""
        now = self.clock()
        if self.sort:
            return by_field(reports, self.sort, reverse=self.reverse, now=now)
        rows = by_place(by_urgency(reports, now), now)
        if self.reverse:
            rows.reverse()
        return rows

    def _set_rows(self, rows: list[Report], fallback: int) -> None:
        """Show these rows, and select the row `fallback` if the selected run is not among them."""
        self.rows = rows
        self._places = {report.run.id: index for index, report in enumerate(rows)}
        if self._selected and self._selected not in self._places:
            self.select(fallback)

    def mark(self, *run_ids: RunId) -> None:
        """Mark runs for comparing, each with the first colour that is free."""
        taken = set(self.marks.values())
        free = (index for index in count() if index not in taken)
        self.marks |= {run_id: next(free) for run_id in run_ids if run_id not in self.marks}

    def toggle_mark(self, run_id: RunId) -> None:
        if run_id in self.marks:
            del self.marks[run_id]
        else:
            self.mark(run_id)

    def toggle_hidden(self, run_id: RunId) -> None:
        """Hide or unhide a run. After the last hidden one is unhidden, the others show again."""
        self.hidden ^= {run_id}
        self.marks.pop(run_id, None)
        if not self.hidden_reports:
            self.shows_hidden = False
        self._set_rows(self._sorted(self._filtered()), fallback=self.index)

    def toggle_column(self, field: str) -> None:
        if field in self.columns:
            self.columns.remove(field)
        else:
            self.columns.append(field)

    def toggle_pin(self, metric: str) -> None:
        if metric in self.pinned:
            self.pinned.remove(metric)
            self.tell(f"{metric} is no longer pinned")
        else:
            self.pinned.append(metric)
            self.tell(f"{metric} is pinned to the overview")
