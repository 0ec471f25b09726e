"""Follows a growing log: tfevents, JSONL, a recording, or a console log with its `.err`."""

import contextlib
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

from tsmon import limits
from tsmon.formats.placeholders import reject_placeholders
from tsmon.formats.registry import (
    CONSOLE_LOG,
    RECORDER_FILE,
    LogFormat,
    error_names,
    format_by_content,
    format_by_name,
    is_notebook,
    output_names,
)
from tsmon.model.reading import Place
from tsmon.model.recording import CONSOLE, SKEW_SECONDS, Origin, Recording
from tsmon.model.run import Problem
from tsmon.runs.grouping.trainings import split_trainings, without_number
from tsmon.sources.source import Context, Poll, Source
from tsmon.storage.errors import FormatError
from tsmon.storage.packed import MAGIC, unpacked_start
from tsmon.storage.store import Stamp, Store
from tsmon.storage.tail import Tail
from tsmon.storage.text import decoder_for

# A big log is read in turns of this length, so that it holds up no other run.
_TURN_SECONDS = 0.1
_PIECES_AT_ONCE = 4
_OPENING_BYTES = 4096
_SNIFFED_BYTES = limits.MIB
# Any log up to this size is read through, since a Trainer's lines can lie between MiBs of noise.
_ALWAYS_READ_BYTES = 32 * limits.MIB
_NOT_READ = (
    f"not read, since it is over {_ALWAYS_READ_BYTES // limits.MIB} MiB and has no Trainer output "
    "near its start or end; name it as a PATH to have it read"
)
_NOTEBOOK_WITHOUT_ENTRIES = (
    "a saved notebook with no printed log entries; the Trainer's table in it is not read, "
    "so name the run's output_dir"
)
# Any program's output can have such a name.
_COMMON_SUFFIXES = (".log", ".out", ".err", ".gz", ".stdout", ".stderr", ".txt")


def log_to_follow(store: Store, path: Path) -> Path:
    """Return the stdout file that goes with a job's stderr file, or else the path itself."""
    outputs = map(path.with_name, output_names(path.name))
    return next(filter(store.is_file, outputs), path)


def names_a_training(store: Store, path: Path) -> bool:
    """Return whether a path such as `nohup.out#2` stands for one training of a log."""
    named = without_number(path)
    return named is not None and store.is_file(named[0]) and not store.exists(path)


def _errors_of(store: Store, output: Path) -> Path | None:
    """Return the file that has the stderr which goes with a stdout file, or may yet get it."""
    paths = [output.with_name(name) for name in error_names(output.name)]
    of_output = [path for path in paths if log_to_follow(store, path) == output]
    return next(filter(store.is_file, of_output), of_output[0] if of_output else None)


def _before_rotation(store: Store, path: Path) -> tuple[Path, Stamp]:
    """Return the file that has a log's text, and its stamp.

    That is `LOG.1` or the like while the log is empty after a rotation. A job holds its file open,
    and so writes on to the renamed one.
    """
    stamp = store.stat(path)
    with contextlib.suppress(FileNotFoundError):
        for number in () if stamp.size else count(1):
            older = path.with_name(f"{path.name}.{number}")
            if (older_stamp := store.stat(older)).size:
                return older, older_stamp
    return path, stamp


class _File:
    """One file with its parser."""

    def __init__(self, store: Store, path: Path, kind: LogFormat) -> None:
        self._store, self._path = store, path
        self.kind = kind
        self.tail = Tail(store, path, is_text=kind.is_text)
        self.parser = kind.parser(path.name)
        self.refusal: str | None = None
        """Why the parser takes no more."""

    @property
    def behind(self) -> bool:
        return self.tail.behind and self.refusal is None

    @property
    def problem(self) -> Problem | None:
        """What is wrong with the file. A lost end may hide a crash, so it is marked as partial."""
        if self.tail.loss and not self.refusal:
            return Problem(self.tail.path, self.tail.loss, partial=True)
        cause = self.refusal or self.parser.problem or (None if self.behind else self.parser.cut)
        return Problem(self.tail.path, cause) if cause else None

    def read(self, pieces: int) -> bool:
        """Feed the parser some of what is new, and return False if the file is as it was."""
        if not self.behind and not self._has_changed():
            return False
        # Of a refused file, the only news that matters is that it was replaced.
        news = self.tail.read(0 if self.refusal else pieces)
        if news.from_start:
            self.parser, self.refusal = self.kind.parser(self.parser.name), None
        try:
            for piece in news.pieces:
                self.parser.feed(piece)
        except FormatError as error:
            self.refusal = str(error)
        return True

    def _has_changed(self) -> bool:
        """Return whether the file is not as it was last read. This follows a log's rotation."""
        if self.kind is not CONSOLE_LOG:
            return self.tail.has_changed()
        self.tail.path, stamp = _before_rotation(self._store, self._path)
        return stamp != self.tail.stamp


class LogSource(Source):
    """Reads what is new in one log at each poll, and gives a recording of each attempt in it."""

    grows = True

    def __init__(self, place: Place, context: Context) -> None:
        super().__init__(place, context)
        self._files: list[_File] = []
        self._skipped_version: Stamp | None = None
        """The version of the file that was taken for another program's."""
        self._is_described = False
        """False while the last reading ended in an error, which the next poll must repeat."""
        self._loaded = False
        self._changed = False
        self._is_closed_pipe = False

    def _look(self, *, thorough: bool) -> Poll:
        """Read what the log has gained, and return its recordings, or the last poll if nothing.

        An error is raised only for a wanted log, or if permission is denied.
        """
        try:
            if not self._files and not self._open():
                return Poll(self.place, problems=(Problem(self.place.path, _NOT_READ),))
            is_closed = self.context.store.is_closed_pipe(self.place.path)
            has_grown = self._read()
            has_news = has_grown or is_closed != self._is_closed_pipe or self._has_newly_known_job()
            self._is_closed_pipe = is_closed
            if self._is_described and not has_news:
                return self._last
            self._changed |= has_grown and self._loaded
            self._is_described = False
            poll = self._describe()
        except FileNotFoundError:
            self._files = []
            return Poll(self.place)
        except (OSError, FormatError) as error:
            if self._is_wanted or isinstance(error, PermissionError):
                raise
            return self._last
        self._is_described = True
        self._loaded |= not poll.behind
        return poll

    @property
    def _is_wanted(self) -> bool:
        """Whether the file is known to be a Trainer's, so that an error is worth a message."""
        if self._last.recordings or self.place.is_given:
            return True
        return self.place.path.suffix not in _COMMON_SUFFIXES

    @property
    def _belongs_to_a_job(self) -> bool:
        return self.place.path in self.context.job_logs

    def _has_newly_known_job(self) -> bool:
        return self._belongs_to_a_job and not self._files[0].parser.has_known_job

    def _open(self) -> bool:
        """Choose the parser and find any stderr file. Return False if the file is not worth
        reading.
        """
        store, path = self.context.store, self.place.path
        stamp = store.stat(path)
        is_named = self.place.is_given or self._belongs_to_a_job
        if stamp == self._skipped_version and not is_named:
            return False
        kind = self._format()
        if not is_named and self._is_not_worth_reading(kind, stamp.size):
            self._skipped_version = stamp
            return False
        self._changed |= self._skipped_version is not None
        self._files = [_File(store, path, kind)]
        if kind is CONSOLE_LOG and (errors := _errors_of(store, path)):
            self._files.append(_File(store, errors, kind))
        return True

    def _format(self) -> LogFormat:
        """Return the log's format: by its name if it was found, and else by its first bytes."""
        if not self.place.is_given and (known := format_by_name(self.place.parts[-1])):
            return known
        path = self.place.path
        start = self.context.store.read_start(path, _OPENING_BYTES)
        return format_by_content(path.name, unpacked_start(start, _OPENING_BYTES))

    def _is_not_worth_reading(self, kind: LogFormat, size: int) -> bool:
        """Return whether a file is huge and has nothing of a Trainer's at either end."""
        if size <= _ALWAYS_READ_BYTES:
            return False
        with self.context.store.open(self.place.path) as file:
            first = file.read(_SNIFFED_BYTES)
            file.seek(size - _SNIFFED_BYTES)
            ends = [first, file.read(_SNIFFED_BYTES)]
        if first.startswith(MAGIC):  # Its end cannot be read without all before it.
            ends = [unpacked_start(first, 2 * _SNIFFED_BYTES)]
        if kind.is_text:
            decoder = decoder_for(ends[0])
            ends = [decoder.decode(end).encode() for end in ends]
        for end in ends:
            parser = kind.parser(self.place.path.name)
            parser.feed(end)
            if parser.recordings():
                return False
        return True

    def _read(self) -> bool:
        """Read the files for one turn, and return whether any has changed."""
        deadline = time.monotonic() + _TURN_SECONDS
        output, *error_files = self._files
        moved = output.read(1)
        for errors in error_files:
            with contextlib.suppress(OSError, FormatError):  # Most logs have both streams.
                moved |= errors.read(1)
        for file in self._files:
            while file.behind and time.monotonic() < deadline:
                file.read(_PIECES_AT_ONCE)
        return moved

    def _describe(self) -> Poll:
        """Return what has been read so far, with each recording stamped with its file and times."""
        stamps = [file.tail.stamp for file in self._files if file.tail.stamp]
        written_at = max(stamp.mtime for stamp in stamps)
        behind = any(file.behind for file in self._files)
        self._files[0].parser.has_known_job = self._belongs_to_a_job
        recordings = self._recordings()
        if not recordings:
            return self._poll_without_recordings(written_at, behind=behind)

        logged_at = recordings[-1].logged_at or written_at
        has_other_time = abs(written_at - logged_at) > SKEW_SECONDS and not self._changed
        origin = Origin(
            self.place.path,
            written_at,
            moved_at=self._moved_at(recordings[-1], written_at),
            changed=self._changed,
            # What a closed pipe has brought may be of any age, like a copy.
            copied=self._is_closed_pipe or has_other_time,
            last_bytes=() if behind else tuple(file.parser.end for file in self._files),
        )
        *earlier, last = recordings
        if last.process:
            last = replace(last, process=replace(last.process, owner=stamps[0].owner))
        superseded = replace(origin, superseded=True)
        return Poll(
            self.place,
            (*(replace(old, origin=superseded) for old in earlier), replace(last, origin=origin)),
            problems=self._problems(),
            loading=behind and not self._loaded,
            behind=behind,
        )

    def _moved_at(self, recording: Recording, written_at: float) -> float:
        """Return when training last moved in the log, which other text does not count for."""
        before = self._last.recordings[-1] if self._last.recordings else None
        if before and recording.stands_as(before):
            return before.origin.moved_at
        return written_at

    def _recordings(self) -> list[Recording]:
        """Return the attempts in the log, together with its file of errors if it has one."""
        output, *errors = (file.parser for file in self._files if file.tail.stamp)
        found = output.recordings_with(errors[0]) if errors else output.recordings()
        if is_notebook(self._files[0].tail.first_bytes):
            # Its bars are those of other loops, since the Trainer draws a table there.
            return [recording for recording in found if recording.first_trained_step is not None]
        was_console = any(recording.kind == CONSOLE for recording in self._last.recordings)
        if was_console and not found:
            # A requeued job empties its log, which is then the start of its next attempt.
            return [Recording(CONSOLE)]
        return found

    def _poll_without_recordings(self, written_at: float, *, behind: bool) -> Poll:
        """Return the poll of a file that is no Trainer's so far. One that the user named is
        refused.
        """
        file = self._files[0]
        if is_notebook(file.tail.first_bytes) and not behind:
            raise FormatError(_NOTEBOOK_WITHOUT_ENTRIES)
        if self.place.is_given and not behind:
            if not file.tail.is_packed:
                reject_placeholders(file.tail.first_bytes)
            raise FormatError(file.refusal or file.tail.loss or f"not a {file.parser.description}")
        is_damaged = file.refusal or (file.kind is RECORDER_FILE and file.problem)
        problems = self._problems() if is_damaged else ()
        promising = self._is_recent(written_at)
        return Poll(self.place, problems=problems, behind=behind, promising=promising)

    def _problems(self) -> tuple[Problem, ...]:
        return tuple(problem for file in self._files if (problem := file.problem))


class TrainingSource(Source):
    """One training of a log that holds several, which the user has named as `LOG#N`."""

    grows = True

    def __init__(self, place: Place, context: Context) -> None:
        super().__init__(place, context)
        named = without_number(place.path)
        assert named
        log, self._number = named
        log = log_to_follow(context.store, context.store.resolve(log))
        self._log = LogSource(Place(log, log), context)

    def _look(self, *, thorough: bool) -> Poll:
        """Poll the whole log, and return only the training with this source's number."""
        poll = self._log.poll()
        trainings = split_trainings(poll.recordings)
        if len(trainings) >= self._number:
            return replace(poll, place=self.place, recordings=tuple(trainings[self._number - 1]))
        if trainings and not poll.behind:
            raise FormatError(f"the log's last training is #{len(trainings)}")
        return replace(poll, place=self.place, recordings=())
