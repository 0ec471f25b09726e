"""What sources would read of folders, logs and jobs, made in memory."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.support.builders import THEN, entries
from tsmon.formats.entries import to_history
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.evidence import Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.history import Precision
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import CONSOLE, EVENTS, STATE, Clock, Origin, Recording
from tsmon.runs.grouping.folders import group

ROOT = Path("/outputs")
_OF_THE_ORIGIN = ("changed", "copied", "superseded", "last_bytes")


def folder(name, history=None, at=THEN + 100, total=1000):
    place = place_at(name)
    if history is None:
        return Reading(place, is_folder=True)
    known = to_history(history, Precision.FULL)
    state = Recording(STATE, known, Origin(place.path, at), max_steps=total)
    checkpoint = Checkpoint(place.path / f"checkpoint-{known.last_step}", known.last_step, at)
    return Reading(place, (state,), (checkpoint,), is_folder=True)


def job(pid, history=(), new="", states=None, **facts):
    process = Process("host", pid, THEN + pid / 100, is_sighted=True)
    new_folders = tuple(ROOT / name for name in new.split())
    own = Job(
        "t.py",
        process.alive_at,
        process,
        ranks=(pid,),
        output_dir=states and ROOT / states,
        new_folders=new_folders,
        **facts,
    )
    origin = Origin(Path(f"/dev/pts/{pid}"), THEN + 101, THEN + 101)
    pane = Recording(CONSOLE, to_history(history, Precision.DIGITS), origin)
    pane = replace(pane, max_steps=1000) if history else pane
    return Reading(Place(own.id.path, own.id.path, via_job=True), (pane,), job=own)


def sound(grouped):
    """Grouping turns its own faults into problems, and would then pass for finding nothing."""
    assert grouped.problems == []
    return grouped


def rows(*readings, earlier=None):
    """Each run's name, with its jobs. A `?` marks a match."""
    groups = sound(group(readings, earlier)).groups
    return {
        run.name: " ".join(f"{j.process.pid}{'' if j.is_proven else '?'}" for j in run.jobs)
        for run in groups
    }


def events(name, pid=1, host="host", at=THEN + 10, history=()):
    """The event file of a folder, which names the process that wrote it."""
    parts = name, "runs", "Jan01_00-00-00_host", "events"
    place = Place(ROOT.joinpath(*parts), ROOT, parts)
    known = to_history(history, Precision.FLOAT32)
    known = replace(known, times=np.full(known.size, at + 50))
    origin = Origin(place.path, at + 50)
    recording = Recording(EVENTS, known, origin, began_at=at, process=Process(host, pid, at))
    return Reading(place, (recording,))


def with_attempts(reading, *attempts):
    """A job whose pane shows these before what it has already."""
    earlier = [job(0, history).recordings[0] for history in attempts]
    origin = replace(reading.recordings[0].origin, superseded=True)
    earlier = [replace(recording, origin=origin) for recording in earlier]
    return replace(reading, recordings=(*earlier, *reading.recordings))


def complete(seed):
    summary = {"train_runtime": 9.0, "train_samples_per_second": 1.0, "train_loss": 1.0 + seed}
    return [*entries(100, seed=seed), summary | {"step": 100}]


def with_bar(reading, step, total, first=0):
    return changed(reading, reported_step=step, max_steps=total, first_bar_step=first)


def changed(reading, **fields):
    """A reading with other fields in its last recording."""
    *earlier, last = reading.recordings
    return replace(reading, recordings=(*earlier, replace(last, **fields)))


def started(reading, seconds_after):
    """The reading of a job that began so long after THEN."""
    return replace(reading, job=replace(reading.job, started_at=THEN + seconds_after))


def place_at(name):
    return Place(ROOT / name, ROOT, Path(name).parts)


def recording(history=(), name="train.log", *, kind=CONSOLE, at=THEN + 101, **fields):
    """One attempt in a file that was last written `at`. `guessed` marks its steps as inferred."""
    facts = {fact: fields.pop(fact) for fact in _OF_THE_ORIGIN if fact in fields}
    logged = to_history(history, kind.precision)
    if fields.pop("guessed", False):
        logged = logged.with_steps(logged.steps, guessed=True)
    return Recording(kind, logged, Origin(ROOT / name, at, at, **facts), **fields)


def bar(seconds_by_step, speed=1.0):
    """The clock of a progress bar. Without a `speed`, it is that of a log with times."""
    steps, seconds = np.array(list(seconds_by_step)), np.array([*seconds_by_step.values()], float)
    return Clock(steps, seconds, np.full(len(steps) if speed else 0, speed or 0.0))


def log(*attempts, **fields):
    """The file of the last attempt, with the others before it."""
    origin = attempts[-1].origin
    earlier = [replace(past, origin=replace(origin, superseded=True)) for past in attempts[:-1]]
    return Reading(place_at(origin.path.relative_to(ROOT)), (*earlier, attempts[-1]), **fields)


def slurm_job(number="7", state="RUNNING", *, facts=None, **fields):
    """A job that is not on this host. `facts` are what Slurm says, and `fields` the job's own."""
    is_queued, has_ended = state == "PENDING", state not in ("PENDING", "RUNNING")
    ended_at = THEN + 200 if has_ended else None
    usual = {"submitted_at": THEN - 50, "started_at": None if is_queued else THEN}
    slurm = SlurmJob(number, number, "sft", state, **usual | {"ends_at": ended_at} | (facts or {}))
    usual = {"started_at": THEN, "ended_at": ended_at}
    return Job("t.py", slurm=slurm, slurm_id=number, **usual | fields)
