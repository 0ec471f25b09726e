"""Which folder each job writes to. `docs/jobs.md` has the table of evidence.

Nothing else links a job, and where two answers are possible there is none.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tsmon.formats.entries import to_step
from tsmon.model.evidence.job import START_SLACK_SECONDS, Job
from tsmon.model.paths import parents_of
from tsmon.model.recording import ALIKE_SECONDS, EVENTS, RECORDER, SKEW_SECONDS, STATE, Recording
from tsmon.model.run_id import RunId
from tsmon.runs.compare import last_spacing
from tsmon.runs.group import Group
from tsmon.runs.grouping.fingerprint import Fingerprint
from tsmon.runs.grouping.index import RunIndex
from tsmon.runs.grouping.job_logs import Training
from tsmon.runs.grouping.logs import fits, has_losses_of

# The end of a job is noticed at the next poll, by when a loop may have started the next job.
_NOTICE_SECONDS = 5.0
# A console is polled apart from the folders, so what is known of it can be this much older.
_UNREAD_SECONDS = 3.0


class JobLink(NamedTuple):
    folder: Path
    is_proven: bool
    """False for a match, which joins the rows but does not let tsmon signal the job."""


JobLinks = Mapping[RunId, JobLink]
"""By the job's id."""


def link(
    trainings: Sequence[Training],
    runs: Mapping[Path, Group],
    folders: Collection[Path],
    earlier: JobLinks,
) -> JobLinks:
    """Return the folder of each training that has one.

    `folders` are all that were found. An `earlier` link holds while nothing contradicts it.
    """
    evidence = _Evidence(runs, folders, earlier, len(trainings))
    links = _Settlement(trainings)
    links.settle(evidence.naming_its_process, is_proven=True)
    links.settle(evidence.stated, is_proven=True)
    links.settle(evidence.holding_its_console, is_proven=True)
    links.settle(evidence.linked_before, is_proven=False)
    links.settle(evidence.saved_while_it_ran, is_proven=False)
    links.settle(evidence.logged_below_its_output_dir, is_proven=False)
    links.settle(evidence.resumed, is_proven=False)
    links.settle(evidence.saved_by_it_and_a_later_job, is_proven=False)
    return links.found


class _Settlement:
    """Hands out folders to trainings, for one kind of evidence at a time, the strongest first."""

    def __init__(self, trainings: Sequence[Training]) -> None:
        self.found: dict[RunId, JobLink] = {}
        self._unlinked = list(trainings)
        self._holders: dict[Path, list[Job]] = {}

    def settle(self, folders_of: Callable[[Training], list[Path]], *, is_proven: bool) -> None:
        """Link each training that has one free folder, unless a rival has only that one too."""
        options = [(training.job, folders_of(training)) for training in self._unlinked]
        # The folders that one round hands out may leave another training with a single one.
        while granted := self._undisputed(options):
            for job, folder in granted:
                self.found[job.id] = JobLink(folder, is_proven)
                self._holders.setdefault(folder, []).append(job)
            options = [(job, folders) for job, folders in options if job.id not in self.found]
        self._unlinked = [
            training for training in self._unlinked if training.job.id not in self.found
        ]

    def _undisputed(self, options: list[tuple[Job, list[Path]]]) -> list[tuple[Job, Path]]:
        """Return the jobs that have one free folder, which no rival claims, each with it."""
        claimants: dict[Path, list[Job]] = {}
        for job, folders in options:
            free = [path for path in folders if not _has_rival(job, self._holders.get(path, ()))]
            if len(free) == 1:
                claimants.setdefault(free[0], []).append(job)
        return [
            (job, folder)
            for folder, jobs in claimants.items()
            for job in jobs
            if not _has_rival(job, jobs)
        ]


class _Evidence:
    """Each public method returns the folders that one kind of evidence gives a training."""

    def __init__(
        self, runs: Mapping[Path, Group], folders: Collection[Path], earlier: JobLinks, count: int
    ) -> None:
        """`count` is the number of trainings that will be looked up."""
        self._runs = runs
        self._folders = folders
        self._earlier = earlier
        self._count = count

    def naming_its_process(self, training: Training) -> list[Path]:
        """Return the folder whose recording or event file has the id of one of the job's ranks."""
        job = training.job
        if job.process is None:
            return []
        named = [
            (log.process.alive_at, path, log)
            for path, logs in self._naming_logs.items()
            for log in logs
            if log.process and _is_rank_of(job, log)
        ]
        # An id is used again, so a file from before the job names another process.
        named = [found for found in named if found[0] >= job.process.alive_at - ALIKE_SECONDS]
        if job.has_moved_on:
            return list({path for _, path, log in named if fits(training.recordings, log.history)})
        began_at = max((found[0] for found in named), default=None)
        return self._original(job, {path: log for at, path, log in named if at == began_at})

    def _original(self, job: Job, logs: Mapping[Path, Recording]) -> list[Path]:
        """Return the one of some folders that a job writes to. The others are copies of it."""
        if job.output_dir and job.output_dir in logs:
            return [job.output_dir]
        times = {path: log.logged_at or 0 for path, log in logs.items()}
        latest = max(times.values(), default=0)
        before = self._earlier.get(job.id)
        # A mirror can be read a moment before its original.
        if before and times.get(before.folder, -math.inf) > latest - SKEW_SECONDS:
            return [before.folder]
        return [path for path, time in times.items() if time == latest]

    def stated(self, training: Training) -> list[Path]:
        """Return its `output_dir`, unless it saves in a folder below that, as ms-swift does."""
        output_dir = training.job.output_dir
        if output_dir is None:
            return []
        if output_dir in self._above_runs:
            matched = {*self.linked_before(training), *self.saved_while_it_ran(training)}
            matched.update(self.logged_below_its_output_dir(training))
            if matched - {output_dir}:
                return []
        return self._possible(training, [output_dir], is_proven=True)

    def holding_its_console(self, training: Training) -> list[Path]:
        """Return the run folders in which its logs lie. A folder of several runs is none."""
        homes = {log.parent for log in training.job.logs}
        runs = [home for home in homes if home in self._runs and home not in self._above_runs]
        return self._possible(training, runs, is_proven=True)

    def linked_before(self, training: Training) -> list[Path]:
        """Return the folder that it had at the last update."""
        before = self._earlier.get(training.job.id)
        return self._possible(training, [before.folder]) if before else []

    def saved_while_it_ran(self, training: Training) -> list[Path]:
        """Return the folders that got a state with its losses, at a step that it has reached."""
        found = []
        for run in self._with_like_losses(training):
            is_reached = not training.totals or _may_have_reached(training, run.saved)
            is_in_time = _was_saved_during(training.job, run)
            if is_in_time and is_reached and fits(training.recordings, run.saved.history):
                found.append(run.place.path)
        return self._possible(training, found)

    def logged_below_its_output_dir(self, training: Training) -> list[Path]:
        """Return the folders below its `output_dir` whose log has got its losses since it began."""
        job = training.job
        if job.output_dir is None or job.output_dir not in self._above_runs:
            return []
        found = {
            path
            for path, run in self._runs.items()
            if job.output_dir in parents_of(path)
            for log in run.logs
            if log.recordings[-1].written_at >= job.started_at
            and fits(training.recordings, log.recordings[-1].history)
        }
        return self._possible(training, found)

    def resumed(self, training: Training) -> list[Path]:
        """Return the folders with its total, at whose newest checkpoint its bar begins."""
        found = [
            path
            for path, run in (self._runs.items() if training.totals else ())
            if run.saved.max_steps in training.totals
            and not _was_saved_during(training.job, run)
            and any(_begins_at(recording, run.saved) for recording in training.recordings)
        ]
        return self._possible(training, found)

    def saved_by_it_and_a_later_job(self, training: Training) -> list[Path]:
        """Return the folders whose state has its losses, though another job has saved since."""
        found = []
        for run in self._with_like_losses(training) if training.job.ended_at else ():
            # A job that never came to a save has only the seed in common with them.
            first_save = to_step(run.saved.arguments.get("save_steps")) or run.saved.last_step
            has_saved = training.last_step >= first_save
            is_later = run.saved.written_at > training.job.started_at
            logs = training.recordings
            if (
                has_saved
                and is_later
                and any(has_losses_of(log, run.saved.history) for log in logs)
            ):
                found.append(run.place.path)
        return self._possible(training, found)

    def _with_like_losses(self, training: Training) -> list[Group]:
        """Return the few runs whose state may have its losses, and has no other total."""
        paths = {
            run.path
            for recording in training.recordings
            if recording.history.size
            for runs in self._states.candidates(recording)
            for run in runs
        }
        runs = (self._runs[path] for path in paths)
        return [
            run for run in runs if not training.totals or run.saved.max_steps in training.totals
        ]

    def _possible(
        self, training: Training, folders: Iterable[Path], *, is_proven: bool = False
    ) -> list[Path]:
        """Return those of the folders that were found, and that nothing contradicts."""
        job = training.job
        return [
            folder
            for folder in folders
            if folder in self._folders
            and (job.output_dir is None or folder.is_relative_to(job.output_dir))
            and not (folder in self._runs and _state_contradicts(training, self._runs[folder]))
            and not any(
                _is_anothers(training, log, is_proven=is_proven)
                for log in self._naming_logs.get(folder, ())
            )
        ]

    @cached_property
    def _naming_logs(self) -> dict[Path, list[Recording]]:
        """The recordings and event files of each folder, which name the process that wrote them."""
        found: dict[Path, list[Recording]] = {}
        for path, run in self._runs.items():
            for log in run.logs if path in self._folders else ():
                if log.recordings[-1].kind in (EVENTS, RECORDER):
                    found.setdefault(path, []).append(log.recordings[-1])
        return found

    @cached_property
    def _above_runs(self) -> set[Path]:
        return {parent for path in self._runs for parent in parents_of(path)}

    @cached_property
    def _states(self) -> RunIndex:
        saved = [Fingerprint.of(run) for run in self._runs.values() if run.saved.kind == STATE]
        return RunIndex(saved, self._count)


def _state_contradicts(training: Training, run: Group) -> bool:
    """Return whether a folder's state has another total, or other losses, than the job prints."""
    state = run.saved
    if state.kind != STATE:
        return False
    if not _was_saved_during(training.job, run):
        # A script that only evaluates names the run's folder too, and has a bar of its own length.
        is_later = training.job.started_at > state.written_at
        has_another_bar = bool(training.totals) and state.max_steps not in training.totals
        return is_later and has_another_bar and not training.has_trained
    # Any of the job's trainings may have saved it.
    trained = [attempt for attempt in training.all_of_job if attempt.has_trained]
    totals = {attempt.max_steps for attempt in trained}
    has_another_total = bool(state.max_steps and totals) and totals.isdisjoint(
        {state.max_steps, None}
    )
    return has_another_total or fits(trained, state.history) is False


def _is_anothers(training: Training, log: Recording, *, is_proven: bool) -> bool:
    """Return whether a log shows that another process trained in its folder while the job ran."""
    job = training.job
    if job.process is None or log.process is None or _is_rank_of(job, log):
        return False
    has_ended_before = log.written_at < job.started_at + START_SLACK_SECONDS
    if has_ended_before or log.process.alive_at > (job.ended_at or math.inf) - _NOTICE_SECONDS:
        return False
    if not is_proven:
        return True
    # Its ranks on other nodes write there too, and so does a process that it has forked.
    return log.process.host == job.process.host and not fits(training.recordings, log.history)


def _is_rank_of(job: Job, log: Recording) -> bool:
    """Return whether a log names the host of a job and the id of one of its ranks."""
    if job.process is None or log.process is None:
        return False
    return log.process.host == job.process.host and log.process.pid in job.ranks


def _begins_at(log: Recording, state: Recording) -> bool:
    """Return whether a console begins where a state ends."""
    saved = state.last_step
    if log.first_bar_step > saved + 1 or not log.first_bar_step:
        # Its first step went by unseen, so its first entry must be the next after the state's.
        losses = state.history.get("loss")
        is_next = losses and saved < (log.first_trained_step or 0) <= saved + last_spacing(
            losses.steps
        )
        return bool(is_next)
    return log.first_bar_step >= saved > 1 and (log.first_trained_step or math.inf) > saved


def _may_have_reached(training: Training, state: Recording) -> bool:
    """Return whether a job was at a state's step when that was saved, or may have been unseen.

    Else the twin whose console happens to be read first would be the only job that fits.
    """
    unseen_steps = 1.0  # The bar is drawn after the save.
    for recording in training.recordings:
        seconds = state.written_at - recording.written_at
        if 0 < seconds < _UNREAD_SECONDS and len(recording.clock.speeds):
            unseen_steps += seconds * float(recording.clock.speeds[-1])
    return training.last_step + unseen_steps >= state.last_step


def _was_saved_during(job: Job, run: Group) -> bool:
    """Return whether a folder's state was written while a job lived."""
    ended_at = math.inf if job.ended_at is None else job.ended_at + ALIKE_SECONDS
    return run.saved.kind == STATE and job.started_at <= run.saved.written_at <= ended_at


def _has_rival(job: Job, jobs: Iterable[Job]) -> bool:
    """Return whether another job lived at the same time, so that the two share no folder."""
    for rival in jobs:
        first, second = sorted((job, rival), key=lambda either: either.started_at)
        is_same_launch = (job.process, job.slurm_id) == (rival.process, rival.slurm_id)
        if (
            not is_same_launch
            and (first.ended_at or math.inf) - _NOTICE_SECONDS > second.started_at
        ):
            return True
    return False
