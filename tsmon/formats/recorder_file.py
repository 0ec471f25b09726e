"""Reads what `tsmon run` records of one rank in one call of `train()`. See docs/recording.md."""

import json
import math
import os
from array import array
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from tsmon.formats.arguments import model_arguments, training_arguments
from tsmon.formats.entries import to_number, to_step
from tsmon.formats.log_parser import EntryLog, JsonLinesParser
from tsmon.model.curves import Argument, NanSteps
from tsmon.model.evidence import Crash, Ending, Process, Pruning, RequestedStop
from tsmon.model.evidence.inspection import Inspection
from tsmon.model.evidence.machine import (
    CPU,
    MEMORY,
    MOST_SAMPLES,
    STEP,
    Gpu,
    Sample,
    Samples,
    gpu_series,
)
from tsmon.model.evidence.ranks import PEAK_GPU_MEMORY, Frame, Rank, Reply, time_series
from tsmon.model.history import EMPTY, History
from tsmon.model.recording import RECORDER, Clock, Recording
from tsmon.recorder import names
from tsmon.recorder.secrets import mask_secrets
from tsmon.storage.errors import FormatError

Record = Mapping[str, Any]
_PHASES = (names.LOADING, names.TRAINING, names.EVALUATING, names.SAVING)
_GPU_FIGURES = [field.name for field in fields(Gpu) if field.name not in ("index", "name")]
_LONGEST_TEXT = 300
_LONGEST_TRACEBACK = 100_000
_MOST_FRAMES = 100
# In Unix seconds this is past the year 5000, so a later time is in another unit.
_LATEST_TIME = 1e11
# What looking a value up in a line of the wrong shape can raise.
WRONG_SHAPE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class Address(NamedTuple):
    """What the first line of a file among the recent runs says of its run's folder."""

    folder: str
    """As the job has named it."""
    real_folder: str
    """With links resolved."""
    host: str
    time: float
    is_trial: bool


def address_in(first_line: bytes) -> Address:
    """Return the address in a `start` or `pointer` line. Raises FormatError if it has none."""
    try:
        record = json.loads(first_line)
        folders = to_path(record["output_dir"]), to_path(record["real_output_dir"])
        return Address(
            *folders, record["host"], to_seconds(record["time"]), record["trial"] is True
        )
    except WRONG_SHAPE:
        raise FormatError("its first line is damaged") from None


def to_path(path: str) -> str:
    """Return an absolute path in its plain form. Raises ValueError if no file could have it."""
    if not path.startswith("/") or b"\0" in os.fsencode(path):
        raise ValueError(path)
    return os.path.normpath(path)


class RecorderParser(JsonLinesParser):
    """Parses one rank's file into a recording, and into the state of that rank."""

    description = "recording of `tsmon run`"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.rank = Rank()
        """The rank as of the last line read, without its samples of usage and time."""
        self._began_at: float | None = None
        self._log, self._entry_times = EntryLog(RECORDER.precision), array("d")
        self._history = EMPTY
        self._last_entry_step = 0
        self._clock_steps, self._clock_times = array("q"), array("d")
        self._arguments: dict[str, Argument] = {}
        self._resumed_at: int | None = None
        self._max_steps: int | None = None
        self._usage, self._time_spent = _SampleLog(), _SampleLog()
        self._last_cpu_reading: tuple[float, float] | None = None
        self._ending: Ending | None = None
        self._readers: dict[str, Callable[[Record, float], None]] = {
            "start": self._take_start,
            "setup": self._take_setup,
            "entry": self._take_entry,
            "progress": self._take_progress,
            "usage": self._take_usage,
            "nan": self._take_nan,
            "nan_weights": self._take_nan_weights,
            "inside": self._take_inside,
            "stack": self._take_stack,
            "answer": self._take_answer,
            "end": self._take_end,
        }

    @property
    def cut(self) -> str | None:
        return f"line {self._line_number + 1} is cut short" if self._lines.rest.strip() else None

    def recordings(self) -> list[Recording]:
        """Return the one recording of this rank's file, or none before its first line."""
        if self._began_at is None:
            return []
        rank = replace(self.rank, usage=self._usage.all(), time_spent=self._time_spent.all())
        clock = Clock(np.array(self._clock_steps, np.int64), np.array(self._clock_times))
        recording = Recording(
            RECORDER,
            self._timed_history(),
            clock=clock,
            began_at=self._began_at,
            reported_step=rank.step,
            resumed_at=self._resumed_at,
            max_steps=self._max_steps,
            arguments=self._arguments,
            process=rank.process,
            ending=self._ending,
            ranks=(rank,),
        )
        return [recording]

    def _timed_history(self) -> History:
        """Return the entries with their times. It is the same object until there is a new entry."""
        if self._history.size != self._log.count:
            self._history = replace(self._log.history(), times=np.array(self._entry_times))
        return self._history

    def _take_line(self, text: bytes) -> bool:
        """Apply one line, and return False if it is damaged. An unknown type is passed over."""
        try:
            record = json.loads(text)
            time = to_seconds(record["time"])
            if time > _LATEST_TIME:
                return False
            if take := self._readers.get(record["type"]):
                take(record, time)
        except WRONG_SHAPE:
            return False
        if self._began_at is None:
            self._began_at = time
            self.rank = replace(self.rank, moved_at=time, phase_at=time)
        self.rank = replace(self.rank, heard_at=time)
        return True

    def _take_start(self, record: Record, time: float) -> None:
        """Note which rank and process write the file, and report a format that is too new."""
        version = to_count(record["version"])
        if version > names.VERSION:
            self.report(
                f"a newer tsmon wrote this, in version {version} of the format; only what version "
                f"{names.VERSION} has is shown, so upgrade tsmon"
            )
        self.rank = replace(
            self.rank,
            number=to_count(record["rank"]),
            ranks=to_count(record["ranks"]),
            process=Process(to_text(record["host"]), to_count(record["pid"]), time),
            has_control=record["control"] is True,
            checks_weights=record.get("checks_weights") is True,
            slurm_id=to_text(record.get("slurm_job") or "") or None,
        )

    def _take_setup(self, record: Record, time: float) -> None:
        """Note the step from which the training starts, its total and its arguments."""
        self._resumed_at = to_count(record["step"])
        self._max_steps = to_step(record["max_steps"]) or None
        self._arguments = training_arguments(record["arguments"]) | model_arguments(record["model"])

    def _take_entry(self, record: Record, time: float) -> None:
        """Add a logged entry. If its step goes back, drop all earlier entries first."""
        step = to_count(record["entry"]["step"])
        if step < self._last_entry_step:  # `auto_find_batch_size` has begun again.
            self._log, self._entry_times = EntryLog(RECORDER.precision), array("d")
            self._history = EMPTY
        self._last_entry_step = step
        self._entry_times.append(time)
        self._log.add(record["entry"])
        self._advance_to(step, time)

    def _take_progress(self, record: Record, time: float) -> None:
        """Note the rank's phase, and once it trains, its step and how it spent its time."""
        phase, step = _PHASES[_PHASES.index(record["phase"])], to_count(record["step"])
        seconds = {time_series(use): to_seconds(record["seconds"][use]) for use in names.TIME_USES}
        events, phase_at = to_count(record["events"]), to_seconds(record["phase_at"])
        moved_at = to_seconds(record["moved_at"])
        self.rank = replace(self.rank, phase=phase, phase_at=phase_at, events=events)
        if phase != names.LOADING and moved_at >= self.rank.moved_at:
            self._time_spent.add(Sample(moved_at, seconds))
            self._advance_to(step, moved_at)

    def _advance_to(self, step: int, time: float) -> None:
        """Note that the rank was at a step at a time."""
        if self._clock_steps and step < self._clock_steps[-1]:
            del self._clock_steps[:], self._clock_times[:]
        if not self._clock_steps or step > self._clock_steps[-1]:
            self._clock_steps.append(step)
            self._clock_times.append(time)
        if time > self.rank.moved_at or step != self.rank.step:
            self.rank = replace(self.rank, step=step, moved_at=time, stack=())

    def _take_usage(self, record: Record, time: float) -> None:
        """Add a sample of the rank's memory, CPU and GPU. CPU use is since the last one."""
        cpu_seconds = to_seconds(record["cpu_seconds"])
        figures = {
            STEP: float(self.rank.step),
            MEMORY: to_number(record.get("memory_bytes")),
            PEAK_GPU_MEMORY: to_number(record.get("peak_gpu_bytes")),
            CPU: None,
        }
        if self._last_cpu_reading and time > self._last_cpu_reading[0]:
            then, cpu_seconds_then = self._last_cpu_reading
            figures[CPU] = 100 * (cpu_seconds - cpu_seconds_then) / (time - then)
        if record.get("gpu"):
            gpu = _gpu(record["gpu"])
            figures |= {gpu_series(gpu.index, name): getattr(gpu, name) for name in _GPU_FIGURES}
            uuid = to_text(record["gpu"].get("uuid") or "")
            self.rank = replace(self.rank, gpu=gpu, gpu_uuid=uuid)
        elif self.rank.gpu:  # The driver has not answered, so its last figures are out of date.
            self.rank = replace(self.rank, gpu=Gpu(self.rank.gpu.index, self.rank.gpu.name))
        self._last_cpu_reading = time, cpu_seconds
        self._usage.add(Sample(time, figures))

    def _take_nan(self, record: Record, time: float) -> None:
        step = to_count(record["step"])
        self.rank = replace(self.rank, nans=NanSteps.with_another(self.rank.nans, step))

    def _take_nan_weights(self, record: Record, time: float) -> None:
        self.rank = replace(self.rank, nan_weights_step=to_count(record["step"]))

    def _take_inside(self, record: Record, time: float) -> None:
        self.rank = replace(self.rank, inspection=inspection_in(record))

    def _take_stack(self, record: Record, time: float) -> None:
        """Note the Python stack at which the rank stands still."""
        frames = record["frames"][-_MOST_FRAMES:]
        stack = tuple(
            Frame(to_text(file), to_count(line), to_text(name)) for file, line, name in frames
        )
        self.rank = replace(self.rank, stack=stack)

    def _take_answer(self, record: Record, time: float) -> None:
        """Note the rank's reply to a request to save or stop."""
        refusal = to_text(record["refusal"]) if "refusal" in record else None
        has_saved = record.get("saved") is not False
        reply = Reply(to_text(record["action"]), to_step(record.get("step")), refusal, has_saved)
        self.rank = replace(self.rank, replies=self.rank.replies + 1, last_reply=reply)

    def _take_end(self, record: Record, time: float) -> None:
        """Note that the rank has ended: on request, with a traceback, or normally."""
        traceback = mask_secrets(str(record.get("traceback", "")))[-_LONGEST_TRACEBACK:]
        if record["how"] == "stopped":
            self._ending = RequestedStop()
        self._ending = self._ending or ending_in(traceback)
        self.rank = replace(self.rank, has_ended=True, moved_at=time, traceback=traceback, stack=())


def inspection_in(record: Record) -> Inspection:
    """Return the counts of an `inside` line. Raises one of WRONG_SHAPE if it is damaged."""
    values: dict[str, Any] = {}
    for field in fields(Inspection):
        value = record.get(field.name)
        if value is None:
            continue
        if field.type is bool:
            values[field.name] = value is True
        elif field.type is str:
            values[field.name] = to_text(value)
        elif field.name == "skipped":
            values[field.name] = tuple((to_text(key), to_text(value[key])) for key in value)
        else:
            values[field.name] = to_count(value)
    return Inspection(**values)


def ending_in(tracebacks: str) -> Ending | None:
    """Return the ending that recorded tracebacks tell of.

    None was caught, since each left `train()`.
    """
    if not tracebacks:
        return None
    from tsmon.formats.endings.cause import find_ending  # Deferred: its patterns slow the start.

    ending = find_ending(f"\n{tracebacks}\n".encode(errors="replace"))
    if not isinstance(ending, Crash):
        return ending
    if "TrialPruned" in ending.cause.partition(":")[0]:
        return Pruning()
    return replace(ending, maybe_caught=False)


class _SampleLog:
    """Collects samples and joins them in batches, since a file can have weeks of them."""

    def __init__(self) -> None:
        self._samples = Samples()
        self._waiting: list[Sample] = []
        self._last_time = -math.inf

    def add(self, sample: Sample) -> None:
        """Add a sample, unless it is no later than the last one."""
        if sample.time <= self._last_time:
            return
        self._last_time = sample.time
        self._waiting.append(sample)
        if len(self._waiting) >= MOST_SAMPLES:
            self._add_waiting()

    def all(self) -> Samples:
        self._add_waiting()
        return self._samples

    def _add_waiting(self) -> None:
        self._samples, self._waiting = self._samples.followed_by(*self._waiting), []


def _gpu(record: Record) -> Gpu:
    """Return the GPU's figures in a usage record, with None for each that is missing."""
    watts = to_number(record.get("power_watts"))
    return Gpu(
        index=to_step(record.get("index")) or 0,
        name=to_text(record["name"]) if record.get("name") else None,
        utilization_percent=to_step(record.get("utilization_percent")),
        memory_used_bytes=to_step(record.get("memory_used_bytes")),
        memory_total_bytes=to_step(record.get("memory_total_bytes")),
        power_watts=watts if watts is not None and math.isfinite(watts) else None,
        temperature_celsius=to_step(record.get("temperature_celsius")),
    )


def to_seconds(value: object) -> float:
    """Return a value as a time or a sum of seconds. Raises ValueError if it cannot be one."""
    number = to_number(value)
    if number is None or to_step(number) is None:
        raise ValueError(value)
    return number


def to_count(value: object) -> int:
    """Return a value as a step or an id. Raises ValueError if it cannot be one."""
    return int(to_seconds(value))


def to_text(value: str) -> str:
    """Return a text, masked and cut to the length of a sentence."""
    return mask_secrets(value.strip())[:_LONGEST_TEXT]
