"""Which folder each job writes to. Where two answers are possible, it gives none."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tsmon.model.job import Job
from tsmon.model.recording import ALIKE_SECONDS, EVENTS, RECORDER, STATE
from tsmon.model.run_id import RunId
from tsmon.runs.group import Group
from tsmon.runs.grouping.job_logs import Console
from tsmon.runs.grouping.logs import fits

_NOTICE_SECONDS = 5.0


class Link(NamedTuple):
    folder: Path
    certain: bool = True


Links = dict[RunId, Link]
"""By the job's id."""


class _Claim(NamedTuple):
    job: Job
    folder: Path

    def clashes_with(self, other: "_Claim") -> bool:
        return self.folder == other.folder and _are_rivals(self.job, other.job)


def link(
    consoles: Sequence[Console],
    runs: Mapping[Path, Group],
    folders: Collection[Path],
    earlier: Mapping[RunId, Link],
) -> Links:
    """`folders` are all that were found. An `earlier` link holds while nothing contradicts it."""
    return _Linking(consoles, runs, folders, earlier).result()


class _Linking:
    def __init__(
        self,
        consoles: Sequence[Console],
        runs: Mapping[Path, Group],
        folders: Collection[Path],
        earlier: Mapping[RunId, Link],
    ) -> None:
        self._consoles = consoles
        self._runs = runs
        self._folders = folders
        self._earlier = earlier
        self._links: Links = {}

    def result(self) -> Links:
        """The strongest evidence first."""
        self._settle(self._by_process, certain=True)
        self._settle(self._as_before_if_certain, certain=True)
        self._settle(self._by_output_dir, certain=True)
        self._settle(self._by_log_place, certain=True)
        self._settle(self._by_new_state, certain=False)
        self._settle(self._as_before, certain=False)
        self._settle(self._by_new_folder, certain=False)
        for console in self._consoles:
            found = self._links.get(console.job.id)
            if found and not found.certain and self._is_confirmed(console, found.folder):
                self._links[console.job.id] = Link(found.folder)
        return {job: found for job, found in self._links.items() if found.folder in self._folders}

    def _settle(self, options_of: Callable[[Console], list[Path]], *, certain: bool) -> None:
        """Link each job that has one free option, unless a rival has only that one too."""
        unlinked = [one for one in self._consoles if one.job.id not in self._links]
        options = {console.job.id: options_of(console) for console in unlinked}
        while True:
            claims = []
            for console in unlinked:
                free = [path for path in options[console.job.id] if self._is_free(console, path)]
                if len(free) == 1:
                    claims.append(_Claim(console.job, free[0]))
            granted = [claim for claim in claims if not any(map(claim.clashes_with, claims))]
            if not granted:
                return
            self._links |= {claim.job.id: Link(claim.folder, certain) for claim in granted}
            # What they have taken may leave another job with one option.
            unlinked = [one for one in unlinked if one.job.id not in self._links]

    def _is_free(self, console: Console, folder: Path) -> bool:
        holders = (
            other.job
            for other in self._consoles
            if other.job.id in self._links and self._links[other.job.id].folder == folder
        )
        return not any(_are_rivals(console.job, other) for other in holders)

    def _by_process(self, console: Console) -> list[Path]:
        """An event file and a recording name their writer. A script can train several runs."""
        began = {path: _last_start_by(console.job, run) for path, run in self._runs.items()}
        return sorted(filter(began.get, began), key=began.__getitem__)[-1:]

    def _as_before_if_certain(self, console: Console) -> list[Path]:
        before = self._earlier.get(console.job.id)
        return self._as_before(console) if before and before.certain else []

    def _as_before(self, console: Console) -> list[Path]:
        before = self._earlier.get(console.job.id)
        if before is None or _has_moved_below(console.job, before.folder):
            return []
        return self._possible(console, [before.folder])

    def _by_output_dir(self, console: Console) -> list[Path]:
        job = console.job
        if job.output_dir is None:
            return []
        below = [folder for folder in job.new_folders if job.output_dir in folder.parents]
        return self._possible(console, below or [job.output_dir])

    def _by_log_place(self, console: Console) -> list[Path]:
        homes = {log.parent for log in console.job.logs}
        holders = {parent for path in self._runs for parent in path.parents} if homes else set()
        return self._possible(console, list(homes.intersection(self._runs) - holders))

    def _by_new_state(self, console: Console) -> list[Path]:
        """The runs that have saved since it began, at a step that it has reached."""
        saved = [path for path, run in self._runs.items() if _could_have_saved(console, run)]
        return [
            path
            for path in self._possible(console, saved)
            if path in console.job.new_folders or self._is_confirmed(console, path)
        ]

    def _by_new_folder(self, console: Console) -> list[Path]:
        job = console.job
        if not console.trains:
            return []
        on_the_way = job.output_dir.parents if job.output_dir else ()
        # One outside the PATHs is an option too, or a job would be given the only one inside.
        new = (folder for folder in job.new_folders if folder not in on_the_way)
        return [folder for folder in new if not self._contradicts(console, folder)]

    def _possible(self, console: Console, folders: Sequence[Path]) -> list[Path]:
        found = (folder for folder in folders if folder in self._folders)
        return [folder for folder in found if not self._contradicts(console, folder)]

    def _contradicts(self, console: Console, folder: Path) -> bool:
        run = self._runs.get(folder)
        if run is None or run.saved.kind != STATE:
            return False
        if _is_of_its_time(console.job, run):
            return _verdict(console, run) is False
        # A script that only evaluates names the run's folder too, and has a bar of its own length.
        is_later = console.job.started_at > run.saved.written_at
        has_another_bar = bool(console.totals) and run.saved.max_steps not in console.totals
        return is_later and has_another_bar and not console.has_trained

    def _is_confirmed(self, console: Console, folder: Path) -> bool:
        run = self._runs.get(folder)
        return run is not None and _could_have_saved(console, run) and bool(_verdict(console, run))


def _last_start_by(job: Job, run: Group) -> float:
    """0 if no file of the run names one of the job's processes."""
    if job.process is None:
        return 0.0
    lasts = (log.recordings[-1] for log in run.logs)
    writers = [last.process for last in lasts if last.kind in (EVENTS, RECORDER) and last.process]
    own = (one for one in writers if one.host == job.process.host and one.pid in job.ranks)
    latest = max((writer.alive_at for writer in own), default=0.0)
    return latest if latest >= job.started_at - ALIKE_SECONDS else 0.0


def _verdict(console: Console, run: Group) -> bool | None:
    return fits(console.recordings, run.saved.history)


def _is_of_its_time(job: Job, run: Group) -> bool:
    """Whether the run's state was written while the job lived."""
    ended_at = math.inf if job.ended_at is None else job.ended_at + ALIKE_SECONDS
    return run.saved.kind == STATE and job.started_at <= run.saved.written_at <= ended_at


def _could_have_saved(console: Console, run: Group) -> bool:
    if not _is_of_its_time(console.job, run) or not console.trains:
        return False
    totals = console.totals
    # The bar is read a moment later than the state, and so can be one step behind.
    return not totals or (
        run.saved.max_steps in totals and console.last_step + 1 >= run.saved.last_step
    )


def _has_moved_below(job: Job, folder: Path) -> bool:
    return any(folder in new.parents for new in job.new_folders)


def _are_rivals(one: Job, other: Job) -> bool:
    """Whether two jobs lived at the same time, so that they cannot share a folder."""
    if one.id == other.id:
        return False
    first, second = sorted((one, other), key=lambda job: job.started_at)
    # An end is noticed at the next poll, by when a loop may have started the next job.
    return first.ended_at is None or first.ended_at - _NOTICE_SECONDS > second.started_at
