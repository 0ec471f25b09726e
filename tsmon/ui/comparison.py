"""What the compare page shows: some runs ranked by one metric, with one of them selected."""

from tsmon.charts.chart import Chart, of_runs
from tsmon.charts.shared_axis import SharedAxis
from tsmon.model.report import Report
from tsmon.model.run_id import RunId
from tsmon.sweeps.effects import Effect, effects
from tsmon.sweeps.metric import headline_metric
from tsmon.sweeps.ranking import RankedRun, Ranking, in_order_of, ranked_as_judged, value_at
from tsmon.sweeps.remarks import remarks
from tsmon.ui.session import Session

# More lines than colours cannot be told apart.
MOST_DRAWN = 8
_MOST_SETTINGS = 12
RANKINGS = ("best", "shared", "last")
"""What the runs can be ordered by. `shared` is the last point that all of them have reached."""


class CompareState:
    """The state of the compare page. Call `update` when the session or a choice has changed."""

    def __init__(self, session: Session) -> None:
        """Start with the default metric and order, and work out the first leaderboard."""
        self.metric: str | None = None
        self.others: tuple[str, ...] = ()
        """Further metrics to show."""
        self.versus: str | None = None
        """The hyperparameter that the scores are drawn against, in place of the curves."""
        self.ranking = RANKINGS[0]
        self.remarks: list[str] = []
        self.reports: list[Report] = []
        self.result: Ranking | None = None
        """The leaderboard, as `tsmon compare` gives it. None while there is no metric."""
        self.entries: list[RankedRun] = []
        """Its rows in the chosen order."""
        self.axis = SharedAxis((), "step")
        """The x axis that the chart has, on which the cursor and `shared_step` lie."""
        self.shared_step: int | None = None
        """The last point that all runs have reached. None if that is where they all end."""
        self.differing: tuple[str, ...] = ()
        """The hyperparameters in which the runs differ."""
        self.identities: dict[RunId, int] = {}
        """For each run, the index that gives it its marker and colour."""
        self._session = session
        self._answered: object = None
        self._shown_once: dict[RunId, None] = {}
        self._places: dict[RunId | None, int] = {}
        self._selected: RunId | None = None
        self.update()

    def update(self) -> None:
        """Rank the runs again, unless nothing that they depend on has changed."""
        if self._question() == self._answered:
            return
        self.reports = reports = self._members()
        self.metric = self.metric or headline_metric(reports)
        self.others = tuple(name for name in self.others if name != self.metric)
        self._answered = self._question()
        ranking = ranked_as_judged(reports, self.metric or "", self.others)
        self.result = ranking if self.metric else None
        self.differing = ranking.differing[:_MOST_SETTINGS]
        # Remarks on a part of the runs could be untrue of all.
        self.remarks = remarks(ranking) if self._session.is_loaded and ranking.scored else []
        self._choose_the_axis(ranking.metric)
        self.entries = list(ranking.entries)
        if self.ranked_by != "best":
            value_of = self.shared_value if self.ranked_by == "shared" else self.last_value
            self.entries = in_order_of(ranking.entries, value_of, ranking.direction)
        ids = [entry.report.run.id for entry in self.entries]
        self._places = {run_id: index for index, run_id in enumerate(ids)}
        # A run keeps the colour of its mark. Of many runs, the leaders get the first colours.
        marks = self._session.marks if len(reports) <= MOST_DRAWN else {}
        for run_id in ids:
            self.identities.setdefault(run_id, marks.get(run_id, len(self.identities)))

    def _choose_the_axis(self, metric: str) -> None:
        """Take the view's axis if every run with the metric has it, and else steps."""
        runs = [report.run for report in self.reports]
        curves = [(run, series) for run in runs if (series := run.curves.get(metric))]
        self.axis = SharedAxis(runs, self._session.view.axis)
        if not all(self.axis.holds(run) for run, _ in curves):
            self.axis = SharedAxis(runs, "step")
        ends = {self.axis.shared_step(run, int(series.steps[-1])) for run, series in curves}
        self.shared_step = min(ends) if len(set(map(self.axis.format, ends))) > 1 else None

    def shared_value(self, entry: RankedRun) -> float | None:
        """Return where a run's metric stood at the last point that all runs have reached."""
        if self.shared_step is None:
            return self.last_value(entry)
        step = self.axis.own_step(entry.report.run, self.shared_step)
        return value_at(entry.report, self.metric or "", step)

    def last_value(self, entry: RankedRun) -> float | None:
        """Return where a run's metric stands: its last evaluation, or its level."""
        metric = self.metric or ""
        return entry.report.current(metric) if entry.report.run.curves.get(metric) else None

    def chart(self, metric: str) -> Chart:
        """Return the drawn runs overlaid on a metric, with the selected one on top."""
        drawn = [report for report in reversed(self.drawn()) if report.run.curves.get(metric)]
        chart = of_runs([(self.identities[report.run.id], report) for report in drawn], metric)
        runs = [report.run for report in drawn]
        return self.axis.aligned(chart, runs) if all(map(self.axis.holds, runs)) else chart

    def _question(self) -> object:
        """Return all that the leaderboard depends on."""
        session = self._session
        asked = self.metric, self.others, self.ranking, session.view.axis
        return session.snapshot, session.rows, dict(session.marks), asked

    def _members(self) -> list[Report]:
        """Return the runs to compare: the marked ones, else all that the filter has shown."""
        session = self._session
        on_disk = {report.run.id: report for report in session.snapshot.reports}
        marked = [report for run_id, report in on_disk.items() if run_id in session.marks]
        if marked:
            return marked
        self._shown_once |= dict.fromkeys(report.run.id for report in session.rows)
        return [on_disk[run_id] for run_id in self._shown_once if run_id in on_disk]

    @property
    def ranked_by(self) -> str:
        """The ranking in effect: a metric with no better direction has no best value."""
        has_no_best = not (self.result and self.result.scored)
        if self.ranking == "best":
            return "last" if has_no_best else "best"
        return "last" if self.shared_step is None else self.ranking

    def effects(self) -> list[Effect]:
        return effects(self.result) if self.result else []

    @property
    def effect(self) -> Effect | None:
        if self.versus is None:
            return None
        return next((effect for effect in self.effects() if effect.name == self.versus), None)

    @property
    def index(self) -> int:
        """The selected run's place among the entries."""
        return self._places.get(self._selected, 0)

    @property
    def selected(self) -> Report | None:
        return self.entries[self.index].report if self.entries else None

    def select(self, index: int) -> None:
        self._selected = self.entries[index].report.run.id

    def selected_first(self) -> list[Report]:
        """Return the selected run, and then the others from the leader down."""
        reports = [entry.report for entry in self.entries]
        if reports:
            reports.insert(0, reports.pop(self.index))
        return reports

    def drawn(self) -> list[Report]:
        """Return the runs that the chart overlays."""
        return self.selected_first()[:MOST_DRAWN]
