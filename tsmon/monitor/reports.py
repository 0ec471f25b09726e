"""Makes a report of each run from the latest readings, and redoes only the runs that changed."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tsmon.health.status import status
from tsmon.model.reading import Reading
from tsmon.model.recording import SKEW_SECONDS
from tsmon.model.report import Report, Snapshot, State
from tsmon.model.run import Problem, Run
from tsmon.model.run_id import RunId
from tsmon.monitor.judging import answered, assembled, judged
from tsmon.monitor.probe_tasks import ProbeTasks
from tsmon.probes.registry import NO_ANSWER, Answer
from tsmon.query.limits import UnknownFields, follow_the_clock
from tsmon.runs.group import Group
from tsmon.runs.grouping.grouper import Grouper
from tsmon.settings import Settings
from tsmon.sources.slurm.source import slurm_jobs
from tsmon.sweeps.outlooks import Outlooks
from tsmon.sweeps.rate_advice import with_rate_advice

# More than a wrong time zone. Older files are an old run's, which is being copied with its times.
_LONGEST_LAG_SECONDS = 86400


class Followed(NamedTuple):
    """One run at each stage. A stage is redone only if what it is made of has changed."""

    group: Group
    assembled: Run
    answer: Answer | None
    """What the probes have found, or None while they have yet to look."""
    run: Run
    report: Report
    clock_lag: float = 0.0
    """By how many seconds its files' times were behind this host's clock when it last grew."""


class Reports:
    """The latest report of each run, with the stages that led to it."""

    def __init__(self, settings: Settings, probe_tasks: ProbeTasks) -> None:
        self.runs: dict[Path, Followed] = {}
        self._settings = settings
        self._probe_tasks = probe_tasks
        self._problems: list[Problem] = []
        self._unknown_fields = UnknownFields(settings.flag_if)
        self._outlooks = Outlooks()
        self._grouper = Grouper()
        self._rows: dict[RunId, RunId] = {}
        """For each job, the run that it was last part of."""
        self._moved: dict[RunId, RunId] = {}

    def update(
        self,
        readings: Collection[Reading],
        overdue: Mapping[Path, Problem],
        incomplete: Collection[Path],
        now: float,
    ) -> None:
        """Group the readings into runs, and redo those that have changed.

        `overdue` are the places that do not answer, and `incomplete` the runs not fully seen.
        """
        try:
            groups, self._problems, _ = self._grouper.group(readings, slurm_jobs(readings))
        except Exception as error:  # The runs stay as they were, and the next change tries again.
            self._problems = [Problem.internal(Path(), error, "the search for runs")]
            return
        unowned = dict(overdue)
        for group in groups:
            group.problems += [unowned.pop(path) for path in sorted(unowned.keys() & group.paths)]
            group.loading = group.place.path in incomplete
        self._problems += unowned.values()
        self.runs = {group.place.path: self._updated(group, now) for group in groups}
        self._note_moves(groups)

    def tick(self, now: float) -> bool:
        """Judge again the runs whose status the time has changed. Return whether any report did."""
        changed = False
        for path, known in self.runs.items():
            if _is_outdated(known.report, now) or follow_the_clock(self._settings.flag_if):
                report = judged(known.run, now, self._settings, known.report)
                changed |= report != known.report
                self.runs[path] = known._replace(report=report)
        return changed

    def snapshot(self, problems: list[Problem], pending: int) -> Snapshot:
        """Return all reports, with the advice and verdicts that need the neighbouring runs."""
        reports = tuple(with_rate_advice([known.report for known in self.runs.values()]))
        reports = tuple(self._outlooks.added_to(reports))
        unknown = self._unknown_fields.problems(reports, are_all_read=not pending)
        return Snapshot(reports, (*self._problems, *problems, *unknown), pending, self._moved)

    def _note_moves(self, groups: Collection[Group]) -> None:
        """Note each run that has gone because its job is now part of another."""
        rows = {group.slurm.run_id: group.id for group in groups if group.slurm}
        rows |= {job.id: group.id for group in groups for job in group.jobs}
        present = {group.id for group in groups}
        moved = {self._rows[job]: row for job, row in rows.items() if job in self._rows}
        # A run can move twice before the screen has seen it move once.
        earlier = {old: moved.get(new, new) for old, new in self._moved.items()}
        self._moved = {
            old: new
            for old, new in (earlier | moved).items()
            if old not in present and new in present
        }
        self._rows = rows

    def _updated(self, fresh: Group, now: float) -> Followed:
        """Return a run's stages for its latest group, reusing those that have not changed."""
        known = self.runs.get(fresh.place.path)
        if known and known.group == fresh:
            bare = known.assembled
        else:
            bare = assembled(fresh, self._settings, known and known.assembled)
        lag = _clock_lag(known, bare, now) if known else 0.0
        answer = None
        if not self._probe_tasks.awaits_first_answer(bare):
            answer = self._probe_tasks.answers.get(bare.path, NO_ANSWER)
        if known and known.assembled is bare and known.answer == answer:
            return known
        # Without the probes' word, a hung run would pass for a stopped one.
        run = replace(bare, loading=True) if answer is None else answered(bare, answer)
        if lag and run.wrote_at:
            run = replace(run, wrote_at=min(run.wrote_at + lag, now))
        report = judged(run, now, self._settings, known and known.report)
        return Followed(fresh, bare, answer, run, report, lag)


def _clock_lag(known: Followed, run: Run, now: float) -> float:
    """Return by how many seconds a run's file times are behind, or 0 if they are about right.

    A run that has just been seen to grow has just written, whatever a file server's clock says.
    """
    before = known.assembled
    has_grown = run.changed_while_watched and 0 < before.step < run.step and not before.loading
    if not has_grown or run.wrote_at is None:
        return known.clock_lag
    lag = now - run.wrote_at
    return lag if abs(lag) > SKEW_SECONDS and lag < _LONGEST_LAG_SECONDS else 0.0


def _is_outdated(report: Report, now: float) -> bool:
    """Return whether the passing of time has changed a run's status."""
    if report.status.state is State.FINISHED:
        return False
    try:
        return status(report.run, now) != report.status
    except Exception:  # Judging will meet the same fault, and report it.
        return True
