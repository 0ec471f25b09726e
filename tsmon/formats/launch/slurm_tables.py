"""What `squeue` and `sacct` are asked, and what their answers say.

Their `--json` is not used: it is missing or wrong in releases that clusters still run.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tsmon.model.evidence.slurm import SlurmJob
from tsmon.storage.errors import FormatError

# Names and paths can hold `|` and line ends. Nobody types this.
SEPARATOR = "\x1f"
_QUEUE_FIELDS = (
    *("JobArrayID", "JobID", "Name", "State", "Reason", "SubmitTime", "StartTime", "EndTime"),
    *("TimeLimit", "RestartCnt", "exit_code", "NodeList", "WorkDir", "STDOUT", "STDERR", "Command"),
)
_ACCOUNT_FIELDS = (
    *("JobID", "JobIDRaw", "JobName", "State", "Submit", "Start", "End", "Timelimit"),
    *("ExitCode", "NodeList", "WorkDir", "SubmitLine"),
)
SQUEUE = (
    *("squeue", "--me", "--noheader", "--all", "--states=all"),
    "--Format=" + ",".join(f"{name}:{SEPARATOR}" for name in _QUEUE_FIELDS),
)
SACCT = (
    *("sacct", "--allocations", "--noheader", "--parsable", f"--delimiter={SEPARATOR}"),
    "--format=" + ",".join(_ACCOUNT_FIELDS),
)
NEWEST_FIELD = "SubmitLine"
"""Before Slurm 21.08, `sacct` refuses a question that has this field."""
OLD_SACCT = (*SACCT[:-1], SACCT[-1].removesuffix(f",{NEWEST_FIELD}"))

_ID = re.compile(r"\d{1,10}(?:[_+]\d{1,10}|_\[[\d,:%.-]+\]?)?", re.ASCII)
_NUMBER = re.compile(r"\d{1,10}", re.ASCII)
_DURATION = re.compile(r"(?:(\d{1,5})-)?(?:(\d{1,5}):)?(\d{1,2}):(\d\d)", re.ASCII)
_UNIT_SECONDS = (86400, 3600, 60, 1)
_NOTHING = ("None", "None assigned", "(null)", "N/A", "n/a")
# Before 23.02, `squeue` gives the status as `wait()` does, with the exit status in its second byte.
_STATUS_SHIFT = 8
_QUOTED_CHARACTERS = 60
# An interactive job's name, and its submit line.
_SHELL_NAMES = ("interactive", "sh", "bash", "zsh", "csh", "tcsh", "fish")
_SHELL_LINE = re.compile(r"(?:\S*/)?(?:salloc\b|srun\b.*\s--pty\b)")


class SlurmRow(NamedTuple):
    """A job, with what is needed to find its files."""

    job: SlurmJob
    folder: Path
    """The one that it starts in."""
    command: str = ""
    """The batch script, and before Slurm 23.02 its arguments. `sacct` does not tell it."""
    output: str = ""
    """A pattern such as `%x-%j.out`. `sacct` does not tell it."""
    errors: str = ""
    submit_line: str = ""
    """The line of `sbatch` or `srun`, unquoted. Only `sacct` tells it."""
    is_from_accounts: bool = False

    def submitted_by(self, line: str) -> "SlurmRow":
        """Return the row with its submit line, which tells best whether it is a shell."""
        if not line:
            return self
        job = replace(self.job, is_shell=bool(_SHELL_LINE.match(line)))
        return self._replace(job=job, submit_line=line)


def from_squeue(text: str) -> list[SlurmRow]:
    """Return the jobs in the answer to `SQUEUE`. Raises FormatError."""
    rows = []
    for cells in _table(text, _QUEUE_FIELDS):
        job = _job(
            cells
            | {"id": cells["JobArrayID"], "number": cells["JobID"], "name": cells["Name"]}
            | {"Submit": cells["SubmitTime"], "Start": cells["StartTime"], "End": cells["EndTime"]},
            _seconds(cells["TimeLimit"]),
            _exit_status(cells["exit_code"]),
        )
        # It has no error file and no batch script. Only its submit line can tell more.
        is_shell = not (cells["STDERR"] or cells["Command"].startswith("/"))
        files = cells["Command"], cells["STDOUT"], cells["STDERR"]
        rows.append(SlurmRow(replace(job, is_shell=is_shell), Path(cells["WorkDir"]), *files))
    return rows


def from_sacct(text: str, question: Sequence[str] = SACCT) -> list[SlurmRow]:
    """Return the jobs in the answer to `SACCT` or `OLD_SACCT`. Raises FormatError."""
    rows = []
    for cells in _table(text, question[-1].partition("=")[2].split(",")):
        job = _job(
            cells | {"id": cells["JobID"], "number": cells["JobIDRaw"], "name": cells["JobName"]},
            _seconds(cells["Timelimit"]),
            _exit_status(cells["ExitCode"]),
        )
        job = replace(
            job,
            is_own_cancel=cells["State"] == f"CANCELLED by {os.getuid()}",
            is_shell=job.name in _SHELL_NAMES,
        )
        row = SlurmRow(job, Path(cells["WorkDir"]), is_from_accounts=True)
        rows.append(row.submitted_by(cells.get(NEWEST_FIELD, "")))
    return rows


def _exit_status(text: str) -> int:
    """Return the exit status in `STATUS:SIGNAL`, or in the one number of an older `squeue`."""
    first, colon, _ = text.partition(":")
    number = _number(first) or 0
    return number if colon else number >> _STATUS_SHIFT


def _table(text: str, fields: Sequence[str]) -> list[dict[str, str]]:
    """Return the cells of each row by field. Raises FormatError if the text is no such table."""
    *rows, rest = text.split(f"{SEPARATOR}\n")
    table = [cells for row in rows if (cells := _cells(row, fields))]
    if rest.strip() or (rows and not table):
        # Taken for an empty queue, it would end every job.
        quote = (rest.strip() or rows[0]).replace(SEPARATOR, "|")[:_QUOTED_CHARACTERS]
        raise FormatError(f"an answer that tsmon cannot read: {quote}")
    return table


def _cells(row: str, fields: Sequence[str]) -> dict[str, str] | None:
    """Return the cells of one row by field, or None if it is no job's."""
    first, *others = row.split(SEPARATOR)
    job_id = first.rpartition("\n")[2].strip()  # A site's wrapper may print a notice first.
    if len(others) != len(fields) - 1 or not _ID.fullmatch(job_id):
        return None
    values = ("" if value in _NOTHING else value for value in (job_id, *others))
    return dict(zip(fields, values, strict=True))


def _job(cells: dict[str, str], limit_seconds: int | None, exit_status: int) -> SlurmJob:
    job = SlurmJob(
        cells["id"],
        cells["number"],
        cells["name"],
        cells["State"].partition(" ")[0],  # As in `CANCELLED by 1000`.
        _number(cells["Submit"]) or 0,
        limit_seconds=limit_seconds,
        restarts=_number(cells.get("RestartCnt", "")) or 0,
        exit_status=exit_status,
    )
    if job.is_queued and job.state != "SUSPENDED":  # Its times are only the scheduler's guesses.
        return replace(job, reason=cells.get("Reason", ""))
    # One that was cancelled while it waited has a start, but never had a node.
    started_at = _number(cells["Start"]) if cells["NodeList"] else None
    # With no limit, Slurm puts the end a year ahead.
    ends_at = _number(cells["End"]) if limit_seconds or job.has_ended else None
    return replace(job, started_at=started_at, ends_at=ends_at, nodes=cells["NodeList"])


def _number(text: str) -> int | None:
    return int(text) if _NUMBER.fullmatch(text) else None


def _seconds(text: str) -> int | None:
    """Parse a time limit into seconds. Return None for `UNLIMITED` and the like."""
    found = _DURATION.fullmatch(text)
    if found is None:
        return None
    counts = zip(found.groups("0"), _UNIT_SECONDS, strict=True)
    return sum(int(count) * unit for count, unit in counts)
