"""Gives each report its placing and its outlook, by the metric that its rivals share."""

from collections.abc import Sequence

from tsmon.debug import describe_fault
from tsmon.model.outlook import Outlook, Placing
from tsmon.model.report import Report
from tsmon.model.run_id import RunId
from tsmon.sweeps.rivals import rival_groups
from tsmon.sweeps.sweep import Sweep, sweeps_of
from tsmon.sweeps.sweep_run import SweepRun
from tsmon.sweeps.verdicts import outlooks


class Outlooks:
    """Adds placings and outlooks to reports, and redoes only the sweeps in which a run changed.

    A report stays the same object until it or what is added changes, since readers go by identity.
    """

    def __init__(self) -> None:
        self._given: dict[RunId, Report] = {}
        self._made: dict[RunId, Report] = {}
        self._groups: set[tuple[RunId, ...]] = set()
        self._sweep_runs: dict[RunId, SweepRun] = {}

    def added_to(self, reports: Sequence[Report]) -> list[Report]:
        """Return the reports in their order, each with its placing and outlook if it has any."""
        try:
            groups = {_ids(rivals): rivals for rivals in rival_groups(reports)}
            made = [report for rivals in groups.values() for report in self._updated(rivals)]
        except Exception as error:  # Advice is never worth the monitor's life.
            describe_fault(error, "the verdicts")
            return list(reports)
        self._given = {report.run.id: report for report in reports}
        self._made = {report.run.id: report for report in made}
        self._groups = set(groups)
        for gone in self._sweep_runs.keys() - self._given.keys():
            del self._sweep_runs[gone]
        return [self._made[report.run.id] for report in reports]

    def _updated(self, rivals: Sequence[Report]) -> list[Report]:
        """Return the rivals' reports with outlooks and placings, reused if none changed."""
        if _ids(rivals) in self._groups and all(map(self._is_unchanged, rivals)):
            return [self._made[report.run.id] for report in rivals]
        found: dict[RunId, Outlook] = {}
        placings: dict[RunId, Placing] = {}
        for sweep in sweeps_of(rivals, sweep_run=self._sweep_run):
            found |= outlooks(sweep)
            placings |= _placings(sweep)
        return [
            self._with(report, found.get(report.run.id), placings.get(report.run.id))
            for report in rivals
        ]

    def _sweep_run(self, report: Report, metric: str, direction: int) -> SweepRun:
        """Return a run as its sweep sees it: the earlier object, if nothing has changed."""
        known = self._sweep_runs.get(report.run.id)
        if (
            known
            and known.report is report
            and (known.metric, known.direction) == (metric, direction)
        ):
            return known
        self._sweep_runs[report.run.id] = fresh = SweepRun(report, metric, direction)
        return fresh

    def _is_unchanged(self, report: Report) -> bool:
        return self._given.get(report.run.id) is report

    def _with(self, report: Report, outlook: Outlook | None, placing: Placing | None) -> Report:
        """Return a report with an outlook and a placing: the earlier object, if that is equal."""
        earlier = self._made[report.run.id] if self._is_unchanged(report) else report
        if (earlier.outlook, earlier.placing) == (outlook, placing):
            return earlier
        return report._replace(outlook=outlook, placing=placing)


def _placings(sweep: Sweep) -> dict[RunId, Placing]:
    """Return each run's placing. A training loss earns none: overfitting would win by it."""
    first, *others = sweep.runs
    if not others or (first.is_by_level and first.is_by_loss):
        return {}
    run_ids = (run.report.run.id for run in sweep.runs)
    return {run_id: Placing(sweep.metric, sweep.places.get(run_id)) for run_id in run_ids}


def _ids(reports: Sequence[Report]) -> tuple[RunId, ...]:
    return tuple(report.run.id for report in reports)
