"""The guard: it protects the run that is at fault, once, and tells what it did."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tsmon.actions import dangers
from tsmon.actions.at_risk import whole_copies
from tsmon.actions.ending import GRACE_SECONDS, end, other_live_runs, target_of
from tsmon.actions.errors import NotDoneError
from tsmon.actions.keep import rescue
from tsmon.actions.requests import request
from tsmon.debug import describe_fault
from tsmon.health import resume
from tsmon.health.standstill import awaited
from tsmon.model.action_result import ActionName, ActionResult
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import Report, State
from tsmon.model.run import Run
from tsmon.recorder.names import SAVE
from tsmon.remote.places import format_place
from tsmon.text.numbers import duration

FURTHER_LOGS = 3
"""A job with NaN weights is ended once so many more logs have shown the same."""
HUNG_SECONDS = 1800
"""A job is ended once it has been flagged as hung for so long."""
_MOST_FRAMES = 12
_AIMS: dict[ActionName, str] = {
    "keep": "keep a healthy checkpoint",
    "stack": "show where the job is stuck",
    "save": "have the job save before its time limit",
    "end": "end the job",
}

_Work = Callable[[], tuple[str, Path | None]]
"""Does an action, and returns a sentence on it and its checkpoint. Raises NotDoneError."""


class FinishedAction(NamedTuple):
    """What has come of an action, on its way from the action's thread."""

    report: Report
    result: ActionResult
    key: str


class Guard:
    """Looks at each snapshot, and starts the actions that are due. Each has a thread of its own."""

    def __init__(
        self,
        tell: Callable[[FinishedAction], None],
        *,
        ends_jobs: bool,
        done: Iterable[str] = (),
        grace: float = GRACE_SECONDS,
    ) -> None:
        """Begin with the keys of what an earlier guard has `done`.

        `tell` is called on an action's thread, and its result must then be passed to `settle`.
        """
        self.done = list(done)
        """The keys of the actions that have been tried to their end."""
        self._tell = tell
        self._ends_jobs = ends_jobs
        self._grace = grace
        self._under_way: set[str] = set()
        self._signalled: set[str] = set()
        self._kept: dict[str, Checkpoint] = {}
        """For each job, its latest kept copy. The run may not list that yet when the job ends."""
        self._nan_at: dict[str, int] = {}
        """For each job with NaN weights, the step at which the guard first saw that."""
        self._hung_at: dict[str, float] = {}
        self._has_work_ahead = False

    @property
    def is_busy(self) -> bool:
        """Whether an action is under way, or a broken job has yet to be ended."""
        return bool(self._under_way) or self._has_work_ahead

    def has_signalled(self, run: Run) -> bool:
        """Return whether the guard has ended a run's latest job, or is doing so."""
        return _job_key(run) in self._signalled

    def look(self, reports: Sequence[Report], fresh: Sequence[Report], now: float) -> None:
        """Start what is due.

        `reports` are the runs whose job lives. Only the curves of `fresh` runs, with news, count.
        """
        training = [report for report in fresh if _is_training(report)]
        stuck = [report for report in reports if dangers.is_stuck(report)]
        for report in training:
            self._protect(report, now)
        for report in stuck:
            self._start(report, "stack", partial(_stack, report.run), str(report.run.step))
        if self._ends_jobs:
            lost = [report for report in training if dangers.is_lost_to_nan(report)]
            self._end_the_broken(lost, stuck, reports, now)

    def settle(self, finished: FinishedAction) -> None:
        """Note that an action is over."""
        self._under_way.remove(finished.key)
        self.done.append(finished.key)
        if copy := _copy_made_by(finished):
            self._kept[_job_key(finished.report.run)] = copy
        if finished.result.action == "end" and not finished.result.is_done:
            self._signalled.discard(_job_key(finished.report.run))

    def _protect(self, report: Report, now: float) -> None:
        """Keep a spoiled run's last healthy checkpoint, or have a sound one save in time."""
        if dangers.is_spoiled(report):
            healthy = resume.last_healthy(report)
            save = f"{healthy.step}@{int(healthy.written_at)}" if healthy else ""
            self._start(report, "keep", partial(_keep, report.run, healthy), save)
        elif dangers.must_save_now(report, now):
            self._start(report, "save", partial(_save, report))

    def _end_the_broken(
        self, lost: list[Report], stuck: list[Report], reports: Sequence[Report], now: float
    ) -> None:
        """End the jobs whose NaN or hang has lasted. One that recovers starts from nothing."""
        self._nan_at = {
            (key := _job_key(report.run)): self._nan_at.get(key, report.run.step) for report in lost
        }
        self._hung_at = {
            (key := _job_key(report.run)): self._hung_at.get(key, now) for report in stuck
        }
        for report in lost:
            if dangers.logs_since(report.run, self._nan_at[_job_key(report.run)]) >= FURTHER_LOGS:
                self._start_ending(report, reports, "The weights are NaN.")
        for report in stuck:
            if now - self._hung_at[_job_key(report.run)] >= HUNG_SECONDS:
                reason = f"It has been flagged as hung for {duration(HUNG_SECONDS)}."
                self._start_ending(report, reports, reason)
        self._has_work_ahead = any(
            _action_key(report.run, "end") not in self.done for report in (*lost, *stuck)
        )

    def _start_ending(self, report: Report, reports: Sequence[Report], reason: str) -> None:
        if self._start(report, "end", partial(self._end, report, reports, reason)):
            self._signalled.add(_job_key(report.run))

    def _end(
        self, report: Report, reports: Sequence[Report], reason: str
    ) -> tuple[str, Path | None]:
        """End a run's job, and return what was done with the checkpoint to resume from, if any."""
        others = [other.run for other in reports if other is not report and _is_training(other)]
        target = target_of(report.run, [*others, *other_live_runs(report.run)])
        if dangers.is_stuck(report) and not dangers.shows_its_steps(report.run):
            raise NotDoneError("tsmon cannot see its steps, so it may be training")
        ending = f"{reason} {end(target, self._grace)}"
        safest = self._to_resume_from(report)
        return (f"{ending} Resume from {safest}.", safest) if safest else (ending, None)

    def _to_resume_from(self, report: Report) -> Path | None:
        """Return the path of a run's last healthy checkpoint, or of a kept copy of that."""
        run = report.run
        if kept := self._kept.get(_job_key(run)):
            run = replace(run, checkpoints=(kept, *run.checkpoints))
        healthy = resume.last_healthy(report._replace(run=run))
        if healthy is None:
            return None
        # Rotation may have taken the original meanwhile.
        return whole_copies(run).get(healthy.step, healthy).path

    def _start(self, report: Report, action: ActionName, work: _Work, subject: str = "") -> bool:
        """Start an action unless it was started before, and return whether it is new."""
        key = _action_key(report.run, action, subject)
        if key in self._under_way or key in self.done:
            return False
        self._under_way.add(key)
        threading.Thread(
            target=lambda: self._tell(FinishedAction(report, _result_of(action, work), key)),
            name="tsmon-guard",
            daemon=True,
        ).start()
        return True


def _job_key(run: Run) -> str:
    """Return what tells the job that trains a run from the run's earlier and later jobs."""
    slurm = run.find(SlurmJob)
    job = f"{slurm.id}.{slurm.restarts}" if slurm else run.process and run.process.pid
    return f"{format_place(run.id)} {job or '-'}"


def _action_key(run: Run, action: ActionName, subject: str = "") -> str:
    """Return what makes two actions one. `subject` tells apart those that a job may need twice."""
    return f"{action} {_job_key(run)} {subject}".rstrip()


def _is_training(report: Report) -> bool:
    """Return whether a run's curves are those of a training that may yet save and rotate."""
    run, state = report.run, report.status.state
    is_going_on = state in (State.RUNNING, State.HUNG) or (state is State.FINISHED and run.is_alive)
    return bool(is_going_on) and not run.starting


def _result_of(action: ActionName, work: _Work) -> ActionResult:
    """Do an action, and return what has come of it."""
    try:
        message, checkpoint = work()
        return ActionResult(action, message, is_done=True, checkpoint=checkpoint)
    except (NotDoneError, OSError) as error:
        cause = str(error)
    except Exception as error:  # The guard must not wait for ever for this action.
        cause = describe_fault(error, "the guard")
    return ActionResult(action, f"Could not {_AIMS[action]}: {cause.rstrip('.')}.", is_done=False)


def _refuse_elsewhere(run: Run) -> None:
    if run.id.host:
        raise NotDoneError(f"it trains on {run.id.host}; run tsmon there")


def _keep(run: Run, healthy: Checkpoint | None) -> tuple[str, Path]:
    """Put the last healthy checkpoint out of rotation's reach. Return a message and its path."""
    _refuse_elsewhere(run)
    if healthy is None:
        raise NotDoneError("no complete checkpoint on disk is from before the fault")
    if not healthy.numbered:
        return f"{healthy.path.name} is already safe from save_total_limit.", healthy.path
    copy, obstacle = rescue(run.path, healthy)
    message = f"Kept {healthy.path.name} as {copy}."
    if obstacle:
        message += f" It is made of hard links, since it could not be copied: {obstacle}."
    return message, copy


def _copy_made_by(finished: FinishedAction) -> Checkpoint | None:
    """Return the copy that an action has kept, as its run will list it."""
    path = finished.result.checkpoint
    if finished.result.action != "keep" or path is None:
        return None
    original = resume.last_healthy(finished.report)
    return original and original._replace(path=path, numbered=False, is_kept=True)


def _save(report: Report) -> tuple[str, Path | None]:
    """Have a job save before its time limit. Return a message and the checkpoint's path."""
    _refuse_elsewhere(report.run)
    reply = request(report, SAVE, lambda _: None)
    saved = report.run.path / f"checkpoint-{reply.step}"
    return f"Had the job save {saved.name} before its time limit.", saved


def _stack(run: Run) -> tuple[str, None]:
    """Return the innermost calls of the rank that the others wait for, or of any that stands."""
    ranks = run.find(Ranks)
    if ranks is None:
        raise NotDoneError("the job is not recorded. `py-spy dump` can show its stack")
    rank = next((rank for rank in awaited(ranks) or ranks.ranks if rank.stack), None)
    if rank is None:
        raise NotDoneError("the stuck rank does not answer")
    frames = reversed(rank.stack[-_MOST_FRAMES:])
    calls = (f"{Path(frame.file).name}:{frame.line} in {frame.function}" for frame in frames)
    return f"Rank {rank.number} is stuck at {', called from '.join(calls)}.", None
