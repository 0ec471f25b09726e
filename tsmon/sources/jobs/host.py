"""This host as a source: it leads to each of the user's jobs that could be a Trainer's."""

import time
from pathlib import Path

from tsmon.machine import processes
from tsmon.machine.processes import PROC, ProcessTable, Python
from tsmon.model.reading import Place
from tsmon.sources.jobs.job import JobSource
from tsmon.sources.jobs.launch_config import JobFiles, launch_config_of
from tsmon.sources.jobs.launches import Launch, command_of, launches
from tsmon.sources.jobs.memory import MOST_ENDED, RememberedJobs
from tsmon.sources.source import Context, Poll, Source

# Other Python programs are asked this often whether they have loaded a Trainer's libraries.
_RECHECK_SECONDS = 10.0


class HostSource(Source):
    first_wait = 0.1  # The PATHs give the first chart, which would else wait for the processes.

    def __init__(self, context: Context) -> None:
        super().__init__(Place(PROC, PROC), context)
        self._table = ProcessTable()
        self._jobs: dict[Path, JobSource] = {}
        self._remembered = RememberedJobs(context)
        self._dismissed: dict[Python, float] = {}
        """The processes that are no jobs, each with the time at which to ask again."""

    def _look(self, *, thorough: bool) -> Poll:
        """Search this host's processes, and return a source for each job, live or remembered."""
        now = time.monotonic()
        found = launches(self._table.pythons(now), processes.parent_of)
        tops = {launch.top for launch in found}
        self._dismissed = {top: at for top, at in self._dismissed.items() if top in tops}
        known = {_identity(job.launch): job for job in self._jobs.values()}
        for launch in found:
            if job := known.get(_identity(launch)):
                job.launch = launch
            elif job := self._as_job(launch, now):
                self._jobs.pop(job.place.path, None)  # An ended one whose id is used again.
                self._jobs[job.place.path] = job
        ended = [path for path, job in self._jobs.items() if job.has_ended]
        for path in ended[:-MOST_ENDED]:
            del self._jobs[path]
        gone = [job for job in self._remembered.sources() if job.place.path not in self._jobs]
        problems = tuple(self._remembered.problems)
        return Poll(self.place, children=(*gone, *self._jobs.values()), problems=problems)

    def _as_job(self, launch: Launch, now: float) -> JobSource | None:
        """Return a source for a launch that may be a Trainer's, or None for another program."""
        rank = launch.ranks[0]
        if now < self._dismissed.get(launch.top, now):
            return None
        folder = processes.working_folder(rank.pid)
        # A launcher has no script of its own, and is asked again as soon as it has ranks.
        if folder is None or _awaits_ranks(launch):
            return None
        has_libraries = processes.has_loaded_trainers_libraries(rank.pid)
        # A script that was read once and names no Trainer can only have loaded one since.
        if has_libraries or launch.top not in self._dismissed:
            files = JobFiles(self.context.store, folder, launch.top.started_at)
            launch_config = launch_config_of(command_of(rank), files, command_of(launch.top))
            if has_libraries or launch_config.uses_trainer:
                return JobSource(launch, launch_config, folder, self.context)
        self._dismissed[launch.top] = now + _RECHECK_SECONDS
        return None


def _identity(launch: Launch) -> tuple[int, float]:
    """Return what tells a launch from others. Its words do not: `setproctitle` changes them."""
    return launch.top.pid, launch.top.started_at


def _awaits_ranks(launch: Launch) -> bool:
    command = command_of(launch.ranks[0])
    return command.is_launcher and not command.is_known_to_train
