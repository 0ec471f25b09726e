"""Gives each report its outlook, by the metric that the runs in its folder share."""

from collections.abc import Sequence

from tsmon.debug import describe_fault
from tsmon.model.outlook import Outlook
from tsmon.model.report import Report
from tsmon.model.run_id import RunId
from tsmon.sweeps.siblings import by_folder, by_metric
from tsmon.sweeps.sweep_run import is_short_of_its_end
from tsmon.sweeps.verdicts import outlooks


class Outlooks:
    """Redoes only the folders in which a run has changed.

    A report stays the same object until it or its outlook changes, since readers go by identity.
    """

    def __init__(self) -> None:
        self._given: dict[RunId, Report] = {}
        self._made: dict[RunId, Report] = {}
        self._folder_sizes: dict[RunId, int] = {}

    def added_to(self, reports: Sequence[Report]) -> list[Report]:
        made: dict[RunId, Report] = {}
        sizes: dict[RunId, int] = {}
        for folder in by_folder(reports):
            ids = [report.run.id for report in folder]
            sizes[ids[0]] = len(ids)
            has_same_size = self._folder_sizes.get(ids[0]) == len(ids)
            if has_same_size and all(map(self._is_known, folder)):
                made |= {run_id: self._made[run_id] for run_id in ids}
            else:
                found = _of_folder(folder)
                made |= {one.run.id: self._with(one, found.get(one.run.id)) for one in folder}
        self._given = {report.run.id: report for report in reports}
        self._made, self._folder_sizes = made, sizes
        return [made[report.run.id] for report in reports]

    def _is_known(self, report: Report) -> bool:
        return self._given.get(report.run.id) is report

    def _with(self, report: Report, outlook: Outlook | None) -> Report:
        if self._is_known(report) and self._made[report.run.id].outlook == outlook:
            return self._made[report.run.id]
        return report._replace(outlook=outlook) if outlook else report


def _of_folder(reports: Sequence[Report]) -> dict[RunId, Outlook]:
    found: dict[RunId, Outlook] = {}
    if not any(map(is_short_of_its_end, reports)):
        return found
    try:
        for metric, sharing in by_metric(reports):
            found |= outlooks(sharing, metric)
    except Exception as error:  # Advice is never worth the monitor's life.
        describe_fault(error, "the verdicts")
    return found
