"""Which folders are runs, and which logs belong to which run."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from tsmon.model.evidence.job import Job
from tsmon.model.paths import parent_of, parents_of
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import CONSOLE, EVENTS, JSONL, RECORDER, Recording
from tsmon.model.run import Problem
from tsmon.runs.compare import agree
from tsmon.runs.group import Group
from tsmon.runs.grouping.copies import with_their_copies
from tsmon.runs.grouping.fingerprint import Fingerprint
from tsmon.runs.grouping.homes import home_of, output_folder_of
from tsmon.runs.grouping.job_logs import JobOutput, Training, job_outputs
from tsmon.runs.grouping.jobs import JobLinks, link
from tsmon.runs.grouping.kept import absorb_kept
from tsmon.runs.grouping.logs import Matcher, fits
from tsmon.runs.grouping.names import give_names
from tsmon.runs.grouping.trainings import (
    LoggedTraining,
    numbered_place,
    split_trainings,
    trainings_in,
)
from tsmon.runs.grouping.trials import Searches


class Grouped(NamedTuple):
    groups: list[Group]
    """The runs, sorted by name."""
    problems: list[Problem]
    """The problems that belong to no run."""
    links: JobLinks


def group(
    readings: Iterable[Reading], links: JobLinks | None = None, slurm_jobs: Sequence[Job] = ()
) -> Grouped:
    """Return the runs that some readings make. `links` are those of the last grouping."""
    return _Grouping(list(readings), links or {}, slurm_jobs).result()


class _Grouping:
    """One pass over the readings. It makes the certain runs first, and then places the rest."""

    def __init__(
        self, readings: Sequence[Reading], links: JobLinks, slurm_jobs: Sequence[Job]
    ) -> None:
        self._links = links
        self._readings = readings
        self._folders = {
            reading.place.path: reading.place for reading in readings if reading.is_folder
        }
        self._slurm_jobs = slurm_jobs
        self._runs: dict[Path, Group] = {}
        self._problems: list[Problem] = []
        self._searches = Searches(self._runs, self._folders)

    def result(self) -> Grouped:
        """Group all readings into named runs: first the certain, then jobs, then loose logs."""
        loose = self._take_the_certain()
        with self._guarding(Path()):
            absorb_kept(self._runs, self._folders)
        for run in list(self._runs.values()):
            with self._guarding(run.place.path):
                self._absorb_if_extra(run)
        with self._guarding(Path()):
            loose = self._take_jobs(loose)
        if loose:
            left = self._join_runs(loose)
            self._make_runs_of([log for log in left if not log.place.via_job])
        for reading in self._readings:
            if reading.problems and not reading.recordings and not reading.place.via_job:
                self._place_problems(reading)
        runs = list(self._runs.values())
        give_names(runs)
        return Grouped(sorted(runs, key=lambda run: run.name), self._problems, self._links)

    def _take_the_certain(self) -> list[Reading]:
        """Make runs of the folders that the Trainer has written in. Return the other logs."""
        for reading in self._readings:
            if reading.saved:
                self._run_at(reading.place).own = reading
        logs = [reading for reading in self._readings if reading.is_log]
        with self._guarding(Path()):
            logs = self._searches.take_events(logs, self._certain_home)
        loose = []
        for log in logs:
            if home := self._certain_home(log):
                self._run_at(home).logs.append(log)
            else:
                loose.append(log)
        return loose

    @contextmanager
    def _guarding(self, path: Path) -> Iterator[None]:
        """Turn a fault in comparing one file's data into a problem, so that other runs go on."""
        try:
            yield
        except Exception as error:
            self._problems.append(Problem.internal(path, error))

    def _run_at(self, place: Place) -> Group:
        """Return the run at a place, which is made if there is none."""
        if place.path not in self._runs:
            self._runs[place.path] = Group(place)
        return self._runs[place.path]

    def _run_above(self, path: Path) -> Group | None:
        return next((self._runs[parent] for parent in path.parents if parent in self._runs), None)

    def _home(self, log: Reading) -> Place | None:
        return home_of(log, self._folders)

    def _certain_home(self, log: Reading) -> Place | None:
        """Return the folder that a log makes a run of, if there is one.

        A recording and a JSONL log do so, and so does an event file in its usual place.
        """
        home, kind = self._home(log), log.recordings[0].kind
        if home is None or kind in (JSONL, RECORDER):
            return home
        if kind != EVENTS or home.path == parent_of(log.place.path):
            return None
        if home.path in self._runs and self._runs[home.path].own:
            return home
        # `evaluate()` before `train()` opens the file in the working folder's `runs`.
        stated = output_folder_of(log, self._folders)
        return stated if stated and home.path in stated.path.parents else home

    def _absorb_if_extra(self, run: Group) -> None:
        """Make a folder such as `final_model` a checkpoint of its parent, if their states agree."""
        path = run.place.path
        parent = self._runs.get(parent_of(path))
        if parent is None or run.own is None or run.place.is_given:
            return
        is_own_checkpoint = any(checkpoint.path == path for checkpoint in run.own.checkpoints)
        if is_own_checkpoint and not run.logs and agree(parent.reference, run.reference):
            parent.extras.append(run.own)
            del self._runs[path]

    def _take_jobs(self, logs: list[Reading]) -> list[Reading]:
        """Give each training of a job to its run, or a row of its own. Return the logs left."""
        outputs = job_outputs(self._readings, self._slurm_jobs)
        trainings = [training for output in outputs for training in output.trainings]
        self._links = link(trainings, self._runs, self._folders, self._links)
        placed = [(output, runs) for output in outputs if (runs := self._runs_of(output))]
        # The log of a job that is not shown could pass for that of a run with the same seed.
        shown = {path for output, _ in placed for path in output.trainings[-1].job.logs}
        wanted = (log for log in logs if log.place.path in shown or not log.place.via_job)
        left = {log.place.path: log for log in wanted}
        for output, runs in placed:
            for training, run in runs:
                linked = self._links.get(training.job.id)
                is_proven = linked is None or linked.is_proven
                run.jobs.append(replace(training.job, is_proven=is_proven))
            _hand_over(output, runs, left)
        return list(left.values())

    def _runs_of(self, output: JobOutput) -> list[tuple[Training, Group]]:
        """Return the trainings of a job that are shown, each with its run."""
        trainings = [training for training in output.trainings if training.is_a_run]
        if not trainings:
            return []
        trial = self._trial_of(output)
        if trial or any(map(self._is_of_a_trial, trainings)):
            # A pruned trial looks like a failed attempt, so a search's attempts go by their losses.
            current = trainings[-1]
            last = [replace(part, recordings=part.recordings[-1:]) for part in current.readings]
            trainings = [replace(current, readings=last)]
        runs = [(training, trial or self._run_of(training.job)) for training in trainings]
        return [(training, run) for training, run in runs if run]

    def _run_of(self, job: Job) -> Group | None:
        """Return the run of a job's folder, or else a row of its own if the job is wanted."""
        if linked := self._links.get(job.id):
            return self._run_at(self._folders[linked.folder])
        # A job whose end nobody saw may have gone on, so a row for it would tell an old story.
        if job.is_wanted and (job.is_end_seen or job.has_moved_on):
            return self._runs.setdefault(job.id.path, Group.of_job(job))
        return None

    def _is_of_a_trial(self, training: Training) -> bool:
        linked = self._links.get(training.job.id)
        run = self._runs.get(linked.folder) if linked else None
        return run is not None and run.trial is not None

    def _trial_of(self, output: JobOutput) -> Group | None:
        """Return the trial that a search is at. Only event files tell that to the job's link."""
        links = (self._links.get(training.job.id) for training in reversed(output.trainings))
        linked = next(filter(None, links), None)
        folder = linked.folder if linked else output.trainings[-1].job.output_dir
        run = self._runs.get(folder) if folder else None
        is_settled = run is not None and (bool(run.logs) or run.trial is None)
        if folder is None or is_settled:
            return None
        longest = max((reading.recordings for reading in output.readings), key=len, default=())
        return self._searches.trial_of(longest, folder.parent if run else folder)

    def _join_runs(self, logs: list[Reading]) -> list[Reading]:
        """Give each log, or each part of one, to its run. Return the logs that fit none."""
        holders = {parent for path in self._runs for parent in parents_of(path)}
        outside = []
        for log in logs:
            home_run = self._run_at_home(log)
            if home_run and home_run.place.path not in holders:  # No other run could claim it.
                home_run.add_log(log)
            else:
                outside.append(log)
        if not outside:
            return []
        matcher = Matcher([Fingerprint.of(run) for run in self._runs.values()], len(outside))
        left = []
        for log in sorted(outside, key=_began_at):
            with self._guarding(log.place.path):
                left += self._share_out(log, matcher)
        return left

    def _share_out(self, log: Reading, matcher: Matcher) -> list[Reading]:
        """Give each attempt in a log to its run. Return the part that fits no run."""
        owners = self._searches.completed(log.recordings, matcher.share_out(log.recordings))
        shares: dict[Path | None, list[Recording]] = {}
        for recording, owner in zip(log.recordings, owners, strict=True):
            shares.setdefault(owner, []).append(recording)
        left = []
        for path, recordings in shares.items():
            if run := self._runs[path] if path else self._enclosing(log, recordings):
                run.add_log(_share(log, recordings, run))
            else:
                left.append(replace(log, recordings=tuple(recordings)))
        return left

    def _run_at_home(self, log: Reading) -> Group | None:
        home = self._home(log)
        return self._runs.get(home.path) if home else None

    def _enclosing(self, log: Reading, recordings: Sequence[Recording]) -> Group | None:
        """Return the run in whose folder a log lies, unless its losses say otherwise."""
        if run := self._run_at_home(log):
            return run
        run = self._run_above(log.place.path)
        return run if run and fits(recordings, run.reference) is not False else None

    def _make_runs_of(self, logs: list[Reading]) -> None:
        """Make a run of each training in the logs that fit none, together with its copies."""
        logs = [log for log in map(self._without_a_jobs_attempts, logs) if log.recordings]
        if not logs:
            return
        trainings = self._trainings_in(logs)
        families = [[training] for training in trainings]
        if len(logs) > 1:
            with self._guarding(logs[0].place.root):
                families = with_their_copies(trainings)
        sole = self._homes_of_one_log([family[0].log for family in families])
        for family in families:
            lead, number = family[0]
            place, home = lead.place, self._home(lead)
            if number > 1:
                place = numbered_place(place, number)
            elif home and home in sole and not place.is_given:
                place = home
            for training in family:
                _add_training(self._run_at(place), training.log)

    def _without_a_jobs_attempts(self, log: Reading) -> Reading:
        """Give a job's own row the attempts that it resumes or retries, and return the rest.

        `log` holds what was printed before that job, and fits no folder.
        """
        if log.place.path not in self._first_attempts_of_jobs:
            return log
        row, first = self._first_attempts_of_jobs[log.place.path]
        *earlier, last = split_trainings([*log.recordings, first])
        if attempts := tuple(last[:-1]):
            row.add_log(replace(log, recordings=attempts))
        return replace(log, recordings=tuple(chain.from_iterable(earlier)))

    @cached_property
    def _first_attempts_of_jobs(self) -> dict[Path, tuple[Group, Recording]]:
        """For each log of a job that has no folder, that job's row and its first attempt there."""
        rows = (run for run in self._runs.values() if run.kind == "process")
        return {
            log.place.path: (row, log.recordings[0])
            for row in rows
            for log in row.logs
            if log.is_log and not row.jobs[0].trainings_done
        }

    def _trainings_in(self, logs: list[Reading]) -> list[LoggedTraining]:
        """Return the trainings of some logs that belong to no folder."""
        whole = {reading.place.path: reading for reading in self._readings if reading.is_log}
        # A folder with an event file is an `output_dir`, and so all its attempts are of one run.
        with_events = {self._home(log) for log in logs if log.recordings[0].kind == EVENTS} - {None}
        trainings = []
        for log in logs:
            if log.recordings[0].kind != CONSOLE or self._home(log) in with_events:
                trainings.append(LoggedTraining(log, 1))
            else:
                trainings += trainings_in(log, whole[log.place.path])
        return trainings

    def _homes_of_one_log(self, logs: list[Reading]) -> set[Place]:
        """Return the folders that hold one console at most, and which so name its first run."""
        homes = {log.place.path: self._home(log) for log in logs}
        places = {home for home in homes.values() if home}
        taken = [*self._runs, *(place.path for place in places)]
        holders = {parent for path in taken for parent in parents_of(path)}
        consoles = {log.place.path for log in logs if log.recordings[0].kind == CONSOLE}
        counts = Counter(homes[path] for path in consoles)
        return {place for place in places if counts[place] <= 1 and place.path not in holders}

    def _place_problems(self, reading: Reading) -> None:
        """Give the problems of a file with no data to the run that it lies in, if any."""
        path = reading.place.path
        run = self._runs.get(path) or self._run_above(path)
        if run and not reading.place.is_given:
            run.problems += reading.problems
        else:
            self._problems += reading.problems


def _began_at(log: Reading) -> float:
    last = log.recordings[-1]
    return last.started_about or last.written_at


def _add_training(run: Group, log: Reading) -> None:
    """Add one training's log to a run.

    If the console has gone on to another training, the run is over, and is dated by its own files.
    """
    last = log.recordings[-1]
    is_over = last.kind == CONSOLE and last.origin.superseded
    run.is_over |= is_over
    run.logs.append(_share(log, list(log.recordings), run) if is_over else log)


def _share(log: Reading, recordings: list[Recording], run: Group) -> Reading:
    """Return a run's part of a log that several runs have written to."""
    if not recordings[-1].origin.superseded:
        return replace(log, recordings=tuple(recordings))
    # A log that has gone on to another run tells nothing of when this one last wrote.
    written_at = max(
        [run.saved_at, *(known.recordings[-1].written_at for known in run.logs if known.recordings)]
    )
    origin = replace(recordings[0].origin, written_at=written_at, changed=False, last_bytes=())
    dated = [replace(recording, origin=origin) for recording in recordings[:-1]]
    dated.append(replace(recordings[-1], origin=replace(origin, superseded=False)))
    return replace(log, recordings=tuple(dated))


def _hand_over(
    output: JobOutput, runs: list[tuple[Training, Group]], left: dict[Path, Reading]
) -> None:
    """Give the runs what their job has printed. `left` holds the logs that no run has yet."""
    for whole in output.readings:
        path = whole.place.path
        if not (whole.job or left.pop(path, None)):
            continue
        given = 0
        for training, run in runs:
            parts = [part for part in training.readings if part.place.path == path]
            run.logs += parts
            given += sum(len(part.recordings) for part in parts)
        if earlier := whole.recordings[: len(whole.recordings) - given]:  # They may be other runs'.
            left[path] = replace(whole, recordings=earlier, problems=())
