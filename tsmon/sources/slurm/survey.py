"""One round of questions to Slurm, and of looks at the files that its answers name."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tsmon.formats.launch.slurm_tables import SlurmRow
from tsmon.machine.slurm import Commands
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.recording import SKEW_SECONDS
from tsmon.sources.jobs.leads import writes_in_a_path
from tsmon.sources.jobs.new_folders import new_folders
from tsmon.sources.logs import log_to_follow
from tsmon.sources.slurm.ledger import Ledger
from tsmon.sources.slurm.plans import BatchPlan, Planner
from tsmon.sources.source import Context

# For so long after its end, a job is shown for its failure alone, or for `--mine`.
_RECENT_SECONDS = 86400
# A job that has lived longer had its log, though the folder may be gone or on the node's disk.
_LAUNCH_SECONDS = 60

# A job's id, its start, since its script is read as it was then, and its submit line.
_PlanKey = tuple[str, float | None, str]


class SlurmSurvey:
    """Makes a Job of each of the user's Slurm jobs, round after round."""

    def __init__(self, context: Context, commands: Commands) -> None:
        self._context = context
        self._ledger = Ledger(commands, context.clock)
        self._planner = Planner(context.store, commands)
        self._plans: dict[_PlanKey, BatchPlan] = {}
        self._jobs: dict[SlurmRow, Job] = {}
        self._folders: dict[Path, dict[Path, float]] = {}
        """For this round: below each place, the folders that could be runs, with their times."""

    def jobs(self) -> list[Job]:
        """Ask Slurm, and return the jobs that may concern the PATHs. Raises SlurmError."""
        rows = self._ledger.update()
        self._folders = {}
        self._planner.begin_round()
        running_first = sorted(rows, key=lambda row: not row.job.is_running)
        self._plans = {_key(row): self._plan(row) for row in running_first}
        settled = {row: job for row, job in self._jobs.items() if row.job.has_ended}
        self._jobs = {row: settled.get(row) or self._job(row) for row in rows}
        return [job for job in self._jobs.values() if job.is_wanted or job.output_dir is None]

    def _plan(self, row: SlurmRow) -> BatchPlan:
        known = self._plans.get(_key(row))
        if known and not known.lacks_its_script:
            return known
        return self._planner.plan(row, self._context.clock())

    def _job(self, row: SlurmRow) -> Job:
        plan, store = self._plans[_key(row)], self._context.store
        slurm = replace(row.job, missing_log_folder=self._missing_log_folder(row, plan))
        # A job that waits again has the log of its last start.
        has_logs = slurm.started_at is not None or slurm.restarts > 0
        logs = (log_to_follow(store, log) for log in plan.logs if has_logs)
        began = slurm.started_at or slurm.submitted_at
        folders = self._new_folders(row, plan)
        may_train = plan.is_named_for_training and (slurm.is_queued or bool(folders))
        job = Job(
            slurm.name,
            began,
            arguments=plan.arguments,
            output_dir=plan.output_dir,
            working_folder=plan.output_parent or plan.folder,
            new_folders=folders,
            logs=tuple(dict.fromkeys(logs)),
            is_a_trainers=plan.uses_trainer or may_train,
            ended_at=(slurm.ends_at or began) if slurm.has_ended else None,
            slurm_id=slurm.number,
            slurm=slurm,
        )
        return self._with_reasons_to_show(job, slurm, store.resolve(row.folder))

    def _with_reasons_to_show(self, job: Job, slurm: SlurmJob, submitted_from: Path) -> Job:
        """Return a job with the reasons that there are to show it."""
        is_old = self._context.started_at - (job.ended_at or math.inf) > _RECENT_SECONDS
        is_troubled = slurm.needs_attention and not is_old
        is_from_a_path = is_troubled and self._context.root_of(submitted_from)
        is_above_a_path = self._context.roots_below(job.working_folder or submitted_from)
        is_asked_for = bool(is_from_a_path) or (self._context.mine and not is_old)
        return replace(
            job,
            is_wanted=is_asked_for or writes_in_a_path(job, self._context),
            is_near=job.output_dir is None and bool(is_above_a_path),
            is_troubled=is_troubled,
        )

    def _missing_log_folder(self, row: SlurmRow, plan: BatchPlan) -> str:
        """Return the folder of a failed job's output file if there is none: Slurm makes none."""
        seconds = (row.job.ends_at or 0) - (row.job.started_at or 0)
        if row.job.state != "FAILED" or plan.stated_log is None or seconds > _LAUNCH_SECONDS:
            return ""
        folder = plan.stated_log.parent
        return "" if self._context.store.exists(folder) else str(folder)

    def _new_folders(self, row: SlurmRow, plan: BatchPlan) -> tuple[Path, ...]:
        """Return the folders near a job that were made, or saved to, while it ran."""
        slurm = row.job
        if slurm.started_at is None or not plan.is_named_for_training:
            return ()
        until = (slurm.ends_at or 0) + SKEW_SECONDS if slurm.has_ended else math.inf
        base = plan.output_dir or plan.output_parent or plan.folder
        if base not in self._folders:
            roots = self._context.roots_below(base)
            self._folders[base] = self._dated(new_folders(self._context.store, [*roots, base], 0))
        times = self._folders[base]
        return tuple(path for path, time in times.items() if slurm.started_at <= time <= until)

    def _dated(self, folders: Sequence[Path]) -> dict[Path, float]:
        """Return the modification time of each folder that still exists."""
        times = {}
        for folder in folders:
            with contextlib.suppress(OSError):
                times[folder] = self._context.store.stat(folder).mtime
        return times


def _key(row: SlurmRow) -> _PlanKey:
    return row.job.id, row.job.started_at, row.submit_line
