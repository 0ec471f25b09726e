"""The user's jobs as Slurm tells them, with as few questions as will do."""

import os
from collections.abc import Callable
from dataclasses import replace

from tsmon.formats.launch import slurm_tables
from tsmon.formats.launch.slurm_tables import SlurmRow, from_sacct, from_squeue
from tsmon.machine.slurm import Commands, SlurmError
from tsmon.model.evidence.slurm import UNKNOWN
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
        """The jobs whose ending only `sacct` can tell, and how often it was asked of each."""
        self._submit_lines: dict[str, str] = {}
        """By the id of a job, or of its array. A line is empty if `sacct` does not give it."""
        self._awaited_lines: dict[str, int] = {}
        """The new jobs whose line `sacct` lacks so far, and how often it was asked of each."""
        self._sacct: tuple[str, ...] = slurm_tables.SACCT

    def update(self) -> list[SlurmRow]:
        """Ask `squeue`, and `sacct` for what is still unknown; return all jobs.

        Raises SlurmError.
        """
        try:
            queue = from_squeue(self._commands.output(*slurm_tables.SQUEUE))
        except FormatError as error:
            raise SlurmError(f"squeue gave {error}") from None
        listed = {row.job.id: row for row in queue}
        if self._rows is None:
            known = {key: _as_first_seen(row) for key, row in listed.items()}
            self._submit_lines = {row.job.array: "" for row in queue}
        else:
            known = self._following(self._rows, listed)
        for key, row in self._past_jobs().items():
            if key not in known:
                known[key] = row
            elif row.job.is_own_cancel and known[key].job.has_ended:
                known[key] = known[key]._replace(job=replace(known[key].job, is_own_cancel=True))
        ended = sorted((row for row in known.values() if row.job.has_ended), key=_end)
        for row in ended[:-_MOST_ENDED]:
            del known[row.job.id]
        self._rows = known
        return self._with_submit_lines(list(known.values()))

    def _past_jobs(self) -> dict[str, SlurmRow]:
        """Return the jobs that ended in the last days, at the first answer of `sacct` only."""
        if not self._questions_about_the_past:
            return {}
        since = f"--starttime=now-{_REMEMBERED_DAYS}days"
        rows = self._accounts(since, f"--user={os.getuid()}")  # Root would get everyone's.
        if rows is None:
            self._questions_about_the_past -= 1
            return {}
        self._questions_about_the_past = 0
        return {row.job.id: _as_first_seen(row) for row in rows if row.job.has_ended}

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
        for key, row in listed.items():
            if key in known and known[key].job.has_ended and row.job.has_ended:
                continue
            known[key] = row
            self._unknown_endings.pop(key, None)
            if row.job.state == "CANCELLED" and row.job.started_at:  # It does not say by whom.
                self._unknown_endings[key] = 0
        for key, row in self._endings().items():
            if key in known:
                job = replace(row.job, restarts=known[key].job.restarts)
                known[key] = known[key]._replace(job=job)
        return known

    def _endings(self) -> dict[str, SlurmRow]:
        """Ask `sacct` about the jobs whose ending is unknown, and return those that it knows.

        `squeue` forgets a job some minutes after its end, or at once, as the site has chosen.
        """
        asked = {key: count + 1 for key, count in self._unknown_endings.items()}
        rows = self._accounts("--jobs=" + ",".join(asked)) if asked else None
        endings = {row.job.id: row for row in rows or () if row.job.has_ended}
        self._unknown_endings = {
            key: count
            for key, count in asked.items()
            if key not in endings and count < _MOST_QUESTIONS
        }
        return {key: row for key, row in endings.items() if key in asked}

    def _with_submit_lines(self, rows: list[SlurmRow]) -> list[SlurmRow]:
        """Return the jobs with their submit lines, for which `sacct` is asked until it knows them.

        Since Slurm 23.02, nothing else tells the arguments of a batch script.
        """
        arrays = {row.job.array for row in rows}
        asked = dict.fromkeys(sorted(arrays - self._submit_lines.keys()), 0) | self._awaited_lines
        answer = self._accounts("--jobs=" + ",".join(asked)) if asked else None
        told = {row.job.array for row in answer or () if row.submit_line}
        unknown = () if answer is None else asked.keys() - told
        self._awaited_lines = {
            array: asked[array] + 1 for array in unknown if asked[array] + 1 < _MOST_QUESTIONS
        }
        self._submit_lines = {array: self._submit_lines.get(array, "") for array in arrays}
        return [row.submitted_by(self._submit_lines[row.job.array]) for row in rows]

    def _accounts(self, *selection: str) -> list[SlurmRow] | None:
        """Return the selected jobs from `sacct` and note their submit lines; None if it fails."""
        try:
            rows = from_sacct(self._commands.output(*self._sacct, *selection), self._sacct)
        except (SlurmError, FormatError) as error:
            if slurm_tables.NEWEST_FIELD not in str(error) or self._sacct != slurm_tables.SACCT:
                return None
            self._sacct = slurm_tables.OLD_SACCT
            return self._accounts(*selection)
        self._submit_lines |= {row.job.array: row.submit_line for row in rows}
        return rows


def _as_first_seen(row: SlurmRow) -> SlurmRow:
    """Note of a job that has already ended that its end is no news."""
    return row._replace(job=replace(row.job, is_past=row.job.has_ended))


def _end(row: SlurmRow) -> float:
    return row.job.ends_at or 0
