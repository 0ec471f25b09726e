"""The file in which a watcher remembers a job: one line for the job, and one for each attempt.

It holds what was parsed from the job's pane, and none of the pane's text but a short, masked cause
of its end. docs/enable.md describes the fields.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tsmon.formats.entries import to_history
from tsmon.formats.recorder_file import WRONG_SHAPE, to_count, to_path, to_seconds, to_text
from tsmon.model.evidence import (
    Conclusion,
    Crash,
    Ending,
    Interruption,
    Process,
    Pruning,
    Termination,
)
from tsmon.model.evidence.job import Job, NoConsoleReason
from tsmon.model.history import History, Precision
from tsmon.model.recording import Clock, Kind, Origin, Recording
from tsmon.storage.errors import FormatError

VERSION = 1
Record = Mapping[str, Any]
_ENDINGS: dict[str, type[Ending]] = {
    "crash": Crash,
    "interruption": Interruption,
    "termination": Termination,
    "pruning": Pruning,
    "conclusion": Conclusion,
}
_MOST_OTHER_ERRORS = 3


class RememberedJob(NamedTuple):
    job: Job
    """It has a process. Its `ended_at` is None if it lived when it was last seen."""
    seen_at: float
    folders: tuple[Path, ...]
    """Those that were there and may be its run's. To delete them all is to delete the run."""


def job_file(remembered: RememberedJob, attempts: Sequence[Recording]) -> bytes:
    """Return the content of a job's file."""
    records = [_job_record(remembered), *map(_attempt_record, attempts)]
    return "".join(f"{json.dumps(record, default=str)}\n" for record in records).encode()


def job_in(first_line: bytes) -> RememberedJob:
    """Return the job that a file's first line describes. Raises FormatError."""
    with _refusing_damage():
        record = json.loads(first_line)
        if to_count(record["version"]) > VERSION:
            raise FormatError(f"a newer tsmon wrote it, in version {record['version']}")
        return RememberedJob(_job(record), to_seconds(record["seen_at"]), _paths(record["folders"]))


def attempts_in(content: bytes, path: Path) -> list[Recording]:
    """Return the attempts in the job's file at `path`, the oldest first. Raises FormatError."""
    with _refusing_damage():
        if not content.endswith(b"\n"):
            raise FormatError("it is cut short")
        records = [json.loads(line) for line in content.splitlines()[1:]]
        return [_attempt(record, path, is_last=record is records[-1]) for record in records]


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """Turn the errors of reading fields of a wrong shape into FormatError."""
    try:
        yield
    except (*WRONG_SHAPE, OverflowError):
        raise FormatError("it is damaged") from None


def _job_record(remembered: RememberedJob) -> Record:
    """Return a remembered job as JSON fields. Of its arguments, only numbers are kept."""
    job = remembered.job
    assert job.process
    return {
        "version": VERSION,
        "host": job.process.host,
        "pid": job.process.pid,
        "ranks": job.ranks,
        "slurm_id": job.slurm_id,
        "script": to_text(job.script),
        "arguments": {name: value for name, value in job.arguments.items() if _is_number(value)},
        "started_at": job.started_at,
        "ended_at": job.ended_at,
        "seen_at": remembered.seen_at,
        "output_dir": job.output_dir,
        "working_folder": job.working_folder,
        "new_folders": job.new_folders,
        "folders": remembered.folders,
        "logs": job.logs,
        "no_console": job.no_console_reason and job.no_console_reason.name.lower(),
        "uses_trainer": job.is_a_trainers,
    }


def _job(record: Record) -> Job:
    """Return the job in the stored fields that `_job_record` made."""
    started_at, no_console = to_seconds(record["started_at"]), record["no_console"]
    return Job(
        to_text(record["script"]),
        started_at,
        Process(to_text(record["host"]), to_count(record["pid"]), started_at, is_sighted=True),
        ranks=tuple(map(to_count, record["ranks"])),
        slurm_id=to_text(record["slurm_id"]) if record["slurm_id"] else None,
        arguments={name: value for name, value in record["arguments"].items() if _is_number(value)},
        ended_at=to_seconds(record["ended_at"]) if record["ended_at"] else None,
        output_dir=Path(to_path(record["output_dir"])) if record["output_dir"] else None,
        working_folder=Path(to_path(record["working_folder"])),
        new_folders=_paths(record["new_folders"]),
        logs=_paths(record["logs"]),
        no_console_reason=NoConsoleReason[no_console.upper()] if no_console else None,
        is_a_trainers=record["uses_trainer"] is True,
    )


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _paths(texts: Sequence[str]) -> tuple[Path, ...]:
    return tuple(Path(to_path(text)) for text in texts)


def _attempt_record(attempt: Recording) -> Record:
    """Return an attempt's recording as JSON fields."""
    clock = attempt.clock
    return {
        "console": attempt.kind.label,
        "written_at": attempt.origin.written_at,
        "moved_at": attempt.origin.moved_at,
        "step": attempt.reported_step,
        "first_bar_step": attempt.first_bar_step,
        "max_steps": attempt.max_steps,
        "ending": attempt.ending and _ending_record(attempt.ending),
        "bars": list(zip(clock.steps.tolist(), clock.seconds.tolist(), strict=True)),
        "speeds": clock.speeds.tolist(),
        "guessed": np.flatnonzero(attempt.history.guessed).tolist(),
        "entries": _entries(attempt.history),
    }


def _attempt(record: Record, path: Path, *, is_last: bool) -> Recording:
    """Return the recording in the stored fields that `_attempt_record` made."""
    history = to_history(record["entries"], Precision.DIGITS)
    guessed = np.isin(np.arange(history.size), [to_count(row) for row in record["guessed"]])
    times = to_seconds(record["written_at"]), to_seconds(record["moved_at"])
    return Recording(
        Kind(to_text(record["console"]), Precision.DIGITS),
        history.with_steps(history.steps, guessed=guessed),
        Origin(path, *times, superseded=not is_last),
        _clock(record["bars"], record["speeds"]),
        reported_step=to_count(record["step"]),
        first_bar_step=to_count(record["first_bar_step"]),
        max_steps=to_count(record["max_steps"] or 0) or None,
        ending=_ending(record["ending"]) if record["ending"] else None,
    )


def _entries(history: History) -> list[dict[str, float]]:
    """Return a history as one dict for each entry, as the Trainer logs them."""
    pairs = zip(history.steps.tolist(), history.epochs.tolist(), strict=True)
    entries = [{"step": step, "epoch": epoch} for step, epoch in pairs]
    for name, column in history.columns.items():
        for row, value in zip(column.rows.tolist(), column.values.tolist(), strict=True):
            entries[row][name] = value
    return entries


def _clock(bars: Sequence[tuple[int, float]], speeds: Sequence[float]) -> Clock:
    """Return the clock of stored pairs of step and seconds, with a speed for each or for none."""
    if speeds and len(speeds) != len(bars):
        raise ValueError(speeds)
    return Clock(
        np.array([to_count(step) for step, _ in bars], np.int64),
        np.array([to_seconds(seconds) for _, seconds in bars], np.float64),
        np.array([float(speed) for speed in speeds], np.float64),
    )


def _ending_record(ending: Ending) -> Record:
    """Return an ending as JSON fields, with a crash's texts short and masked."""
    kind = next(name for name, known in _ENDINGS.items() if isinstance(ending, known))
    record = {"kind": kind, **asdict(ending)}
    return record | _texts_of_crash(record) if isinstance(ending, Crash) else record


def _ending(record: Record) -> Ending:
    """Return the ending in the stored fields that `_ending_record` made."""
    kind = _ENDINGS[record["kind"]]
    switches = (field.name for field in fields(kind) if field.type is bool)
    texts = _texts_of_crash(record) if kind is Crash else {}
    return kind(**{name: record.get(name) is True for name in switches}, **texts)


def _texts_of_crash(record: Record) -> dict[str, Any]:
    """Return the fields of a crash that quote the pane, short and masked."""
    other_errors = record["other_errors"][:_MOST_OTHER_ERRORS]
    return {"cause": to_text(record["cause"]), "other_errors": tuple(map(to_text, other_errors))}
