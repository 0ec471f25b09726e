"""What the compare page shows: some runs ranked by one metric, with one of them selected."""

from tsmon.model.report import Report
from tsmon.model.run_id import RunId
from tsmon.query import fields
from tsmon.query.leaderboard import RANKINGS, Standing, headline_metric, leaderboard
from tsmon.sweeps.effects import Effect, effects
from tsmon.sweeps.ranking import Ranking, ranked_as_judged
from tsmon.sweeps.remarks import remarks
from tsmon.sweeps.siblings import shared_metric
from tsmon.ui.session import Session

# More lines than colours cannot be told apart.
MOST_DRAWN = 8
_MOST_SETTINGS = 12


class Comparison:
    """The state of the compare page. Call `update` when the session or a choice has changed."""

    def __init__(self, session: Session) -> None:
        self.metric: str | None = None
        self.others: tuple[str, ...] = ()
        """Further metrics to show."""
        self.versus: str | None = None
        """The hyperparameter that the scores are drawn against, in place of the curves."""
        self.ranking = RANKINGS[0]
        self.remarks: list[str] = []
        self.reports: list[Report] = []
        self.standings: list[Standing] = []
        """The leader first."""
        self.shared_step: int | None = None
        self.differing: list[str] = []
        """The hyperparameters in which the runs differ."""
        self.identities: dict[RunId, int] = {}
        """For each run, the index that gives it its marker and colour."""
        self._session = session
        self._answered: object = None
        self._result: Ranking | None = None
        self._shown_once: dict[RunId, None] = {}
        self._places: dict[RunId | None, int] = {}
        self._selected: RunId | None = None
        self.update()

    def update(self) -> None:
        if self._question() == self._answered:
            return
        self.reports = reports = self._members()
        self.metric = self.metric or shared_metric(reports) or headline_metric(reports)
        self.others = tuple(name for name in self.others if name != self.metric)
        self._answered = self._question()
        self.standings, self.shared_step = leaderboard(reports, self.metric or "", self.ranking)
        ranked = [standing.report for standing in self.standings]
        self.differing = fields.differing(ranked)[:_MOST_SETTINGS]
        self._result = None
        # Remarks on a part of the runs could be untrue of all.
        result = self.result if self._session.is_loaded else None
        self.remarks = remarks(result) if result and result.scored else []
        self._places = {report.run.id: index for index, report in enumerate(ranked)}
        # A run keeps the colour of its mark. Of many runs, the leaders get the first colours.
        marks = self._session.marks if len(reports) <= MOST_DRAWN else {}
        for run_id in (report.run.id for report in ranked):
            self.identities.setdefault(run_id, marks.get(run_id, len(self.identities)))

    def _question(self) -> object:
        """Return all that the standings depend on, to tell whether they are outdated."""
        session = self._session
        asked = self.metric, self.others, self.ranking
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
    def result(self) -> Ranking | None:
        """By the best values, as `tsmon compare` gives it."""
        if self._result is None and self.metric:
            self._result = ranked_as_judged(self.reports, self.metric, self.others)
        return self._result

    @property
    def ranked_by(self) -> str:
        """The ranking in effect: a metric with no better direction has no best value."""
        has_no_best = not any(standing.best for standing in self.standings)
        return "last" if self.ranking == "best" and has_no_best else self.ranking

    def effects(self) -> list[Effect]:
        return effects(self.result) if self.result else []

    @property
    def effect(self) -> Effect | None:
        if self.versus is None:
            return None
        return next((effect for effect in self.effects() if effect.name == self.versus), None)

    @property
    def index(self) -> int:
        """The selected run's place in the standings."""
        return self._places.get(self._selected, 0)

    @property
    def selected(self) -> Report | None:
        return self.standings[self.index].report if self.standings else None

    def select(self, index: int) -> None:
        self._selected = self.standings[index].report.run.id

    def selected_first(self) -> list[Report]:
        """Return the selected run, and then the others from the leader down."""
        reports = [standing.report for standing in self.standings]
        if reports:
            reports.insert(0, reports.pop(self.index))
        return reports

    def drawn(self) -> list[Report]:
        """Return the runs that the chart overlays."""
        return self.selected_first()[:MOST_DRAWN]
