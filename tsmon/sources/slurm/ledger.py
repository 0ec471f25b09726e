"""The user's jobs as Slurm tells them, with as few questions as will do."""

import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from tsmon.formats.launch.slurm_tables import SACCT, SQUEUE, Row, from_sacct, from_squeue
from tsmon.machine.slurm import Commands, SlurmError
from tsmon.model.slurm import UNKNOWN
from tsmon.storage.errors import FormatError

_REMEMBERED_DAYS = 7
# An array can have thousands of tasks, and each job's log has to be read.
_MOST_ENDED = 200


class Ledger:
    def __init__(self, commands: Commands, clock: Callable[[], float]) -> None:
        self._commands = commands
        self._clock = clock
        self._rows: dict[str, Row] | None = None
        """By id. None until the first answer."""

    def update(self) -> list[Row]:
        """One `squeue`, and one `sacct` at first or if jobs have gone. Raises SlurmError."""
        try:
            listed = {row.job.id: row for row in from_squeue(self._commands.output(*SQUEUE))}
        except FormatError as error:
            raise SlurmError(f"squeue gave {error}") from None
        if self._rows is None:
            since = f"--starttime=now-{_REMEMBERED_DAYS}days"
            accounts = self._accounts(since, f"--user={os.getuid()}")  # Root would get everyone's.
            known = {row.job.id: row for row in accounts if row.job.has_ended} | listed
            known = {key: _as_first_seen(row) for key, row in known.items()}
        else:
            known = self._following(self._rows, listed)
        ended = sorted((row for row in known.values() if row.job.has_ended), key=_end)
        for row in ended[:-_MOST_ENDED]:
            del known[row.job.id]
        self._rows = known
        return list(known.values())

    def _following(self, before: dict[str, Row], listed: dict[str, Row]) -> dict[str, Row]:
        # The one row of an array's waiting tasks gets a new id as each of them starts.
        known = {key: row for key, row in before.items() if "[" not in key}
        gone = [row for key, row in known.items() if key not in listed and not row.job.has_ended]
        known |= {row.job.id: row for row in self._with_endings(gone)}
        for key, row in listed.items():
            is_settled = key in known and known[key].job.has_ended and row.job.has_ended
            if not is_settled:
                known[key] = row
        return known

    def _with_endings(self, gone: Sequence[Row]) -> list[Row]:
        """Slurm forgets a job some minutes after its end, or at once, as the site has chosen."""
        if not gone:
            return []
        accounts = self._accounts("--jobs=" + ",".join(row.job.id for row in gone))
        endings = {row.job.id: row.job for row in accounts if row.job.has_ended}
        unknown = (replace(row.job, state=UNKNOWN, ends_at=self._clock()) for row in gone)
        jobs = (endings.get(job.id, job) for job in unknown)
        return [row._replace(job=job) for row, job in zip(gone, jobs, strict=True)]

    def _accounts(self, *which: str) -> list[Row]:
        with contextlib.suppress(SlurmError, FormatError):  # Many small clusters keep none.
            return from_sacct(self._commands.output(*SACCT, *which))
        return []


def _as_first_seen(row: Row) -> Row:
    return row._replace(job=replace(row.job, is_past=row.job.has_ended))


def _end(row: Row) -> float:
    return row.job.ends_at or 0
