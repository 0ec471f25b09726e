"""The user's jobs as Slurm tells them, with as few questions as will do."""

import os
from collections.abc import Callable, Set
from dataclasses import replace

from tsmon.formats.launch.slurm_tables import SACCT, SQUEUE, SlurmRow, from_sacct, from_squeue
from tsmon.machine.slurm import Commands, SlurmError
from tsmon.model.slurm import UNKNOWN, SlurmJob
from tsmon.storage.errors import FormatError

_REMEMBERED_DAYS = 7
# An array can have thousands of tasks, and each job's log has to be read.
_MOST_ENDED = 200
# `sacct` can fail or lag for a while, and many small clusters keep no accounts at all.
_MOST_QUESTIONS = 10


class Ledger:
    """Remembers the user's jobs from one round of questions to the next."""

    def __init__(self, commands: Commands, clock: Callable[[], float]) -> None:
        self._commands = commands
        self._clock = clock
        self._rows: dict[str, SlurmRow] | None = None
        """The jobs by id. None until the first answer."""
        self._questions_about_the_past = _MOST_QUESTIONS
        """How often `sacct` may still be asked for the jobs that ended before the first round."""
        self._unknown_endings: dict[str, int] = {}
        """The jobs that have gone with no known ending, and how often `sacct` was asked of each."""

    def update(self) -> list[SlurmRow]:
        """Ask `squeue`, and `sacct` for what is still unknown; return all jobs.

        Raises SlurmError.
        """
        try:
            listed = {row.job.id: row for row in from_squeue(self._commands.output(*SQUEUE))}
        except FormatError as error:
            raise SlurmError(f"squeue gave {error}") from None
        if self._rows is None:
            known = {key: _as_first_seen(row) for key, row in listed.items()}
        else:
            known = self._following(self._rows, listed)
        known = self._past_jobs() | known
        ended = sorted((row for row in known.values() if row.job.has_ended), key=_end)
        for row in ended[:-_MOST_ENDED]:
            del known[row.job.id]
        self._rows = known
        return list(known.values())

    def _past_jobs(self) -> dict[str, SlurmRow]:
        """Return the jobs that ended in the last days, at the first answer of `sacct` only."""
        if not self._questions_about_the_past:
            return {}
        since = f"--starttime=now-{_REMEMBERED_DAYS}days"
        ended = self._ended_jobs(since, f"--user={os.getuid()}")  # Root would get everyone's.
        if ended is None:
            self._questions_about_the_past -= 1
            return {}
        self._questions_about_the_past = 0
        return {key: _as_first_seen(row) for key, row in ended.items()}

    def _following(
        self, before: dict[str, SlurmRow], listed: dict[str, SlurmRow]
    ) -> dict[str, SlurmRow]:
        """Return the jobs of the last round, brought up to date with those that are listed."""
        # The one row of an array's waiting tasks gets a new id as each of them starts.
        known = {key: row for key, row in before.items() if "[" not in key}
        for key, row in known.items():
            if key not in listed and not row.job.has_ended:
                job = replace(row.job, state=UNKNOWN, ends_at=self._clock())
                known[key] = row._replace(job=job)
                self._unknown_endings[key] = 0
        for key, job in self._endings(known.keys() - listed.keys()).items():
            known[key] = known[key]._replace(job=job)
        for key, row in listed.items():
            is_settled = key in known and known[key].job.has_ended and row.job.has_ended
            if not is_settled:
                known[key] = row
        return known

    def _endings(self, gone: Set[str]) -> dict[str, SlurmJob]:
        """Ask `sacct` about those of the gone jobs whose ending is unknown, and return its news.

        `squeue` forgets a job some minutes after its end, or at once, as the site has chosen.
        """
        asked = {key: count + 1 for key, count in self._unknown_endings.items() if key in gone}
        ended = self._ended_jobs("--jobs=" + ",".join(asked)) if asked else None
        endings = {key: row.job for key, row in (ended or {}).items() if key in asked}
        self._unknown_endings = {
            key: count
            for key, count in asked.items()
            if key not in endings and count < _MOST_QUESTIONS
        }
        return endings

    def _ended_jobs(self, *selection: str) -> dict[str, SlurmRow] | None:
        """Return the selected jobs that `sacct` knows to have ended, or None if it fails."""
        try:
            rows = from_sacct(self._commands.output(*SACCT, *selection))
        except (SlurmError, FormatError):
            return None
        return {row.job.id: row for row in rows if row.job.has_ended}


def _as_first_seen(row: SlurmRow) -> SlurmRow:
    """Note of a job that has already ended that its end is no news."""
    return row._replace(job=replace(row.job, is_past=row.job.has_ended))


def _end(row: SlurmRow) -> float:
    return row.job.ends_at or 0
