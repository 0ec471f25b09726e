"""Reads a run's folder of completions, but only while somebody looks at it."""

from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tsmon import limits
from tsmon.formats.completions import FILE_NAME, FOLDER, Completion, has_reader, read_completions
from tsmon.model.run import Problem
from tsmon.storage.errors import FormatError
from tsmon.storage.store import Stamp, Store

MOST_KEPT = 50_000
"""Completions beyond this many, from the newest back, are not read."""
_PREVIEW_CHARACTERS = 160
# The first files show at once. Each later listing has this many times as many.
_GROWTH = 4


class Row(NamedTuple):
    """A completion with only the ends of its texts, since a run's would not all fit in memory."""

    file: Path
    place: int
    step: int
    prompt: str
    """The end of the prompt, where the question is. Its start is the same in all rows."""
    text: str
    length: int
    """The length of the text in characters, without the blanks around it."""
    rewards: Mapping[str, float]
    advantage: float | None

    @property
    def reward(self) -> float:
        return sum(self.rewards.values())


class Listing(NamedTuple):
    rows: tuple[Row, ...] = ()
    """The completions, those of the newest file first."""
    problems: tuple[Problem, ...] = ()
    files: int = 0
    unread: int = 0
    """The number of older files, which are still to be read or beyond `MOST_KEPT`."""


def with_logged_rewards(rows: Sequence[Row], metrics: Container[str]) -> list[Row]:
    """Return the rows with only those numbers as rewards that a run logs as such.

    A reward function can add columns of its own. If the run names none of them, all are kept.
    """
    names = {name for row in rows for name in row.rewards}
    logged = {name for name in names if f"rewards/{name}/mean" in metrics}
    if not logged or logged == names:
        return list(rows)
    return [
        row._replace(rewards={name: value for name, value in row.rewards.items() if name in logged})
        for row in rows
    ]


class _File(NamedTuple):
    stamp: Stamp | None
    rows: tuple[Row, ...] = ()
    problem: Problem | None = None


class CompletionsFolder:
    def __init__(self, run: Path, store: Store) -> None:
        self.run = run
        self._folder = run / FOLDER
        self._store = store
        self._files: dict[Path, _File] = {}

    def listings(self) -> Iterator[Listing]:
        """Yield ever fuller listings while there are new files to read. The last is complete."""
        try:
            paths = self._paths()
        except OSError as error:
            yield Listing(problems=(Problem(self._folder, self._store.cause(self._folder, error)),))
            return
        known, self._files = self._files, {}
        kept, fresh, due = 0, 0, 1
        for path in paths if has_reader() else ():
            if kept >= MOST_KEPT:
                break
            file = self._files[path] = self._current(path, known.get(path))
            kept += len(file.rows)
            fresh += file is not known.get(path)
            if fresh == due and not known:
                due *= _GROWTH
                yield self._listing(len(paths))
        yield self._listing(len(paths))

    def whole(self, row: Row) -> Completion | None:
        """Return a row's whole completion, or None if its file has gone or changed since."""
        try:
            completions = self._read(row.file)
        except (OSError, FormatError):
            return None
        found = completions[row.place] if row.place < len(completions) else None
        if found is None:
            return None
        is_the_same = _row(row.file, row.place, found)._replace(rewards=row.rewards) == row
        return found if is_the_same else None

    def _paths(self) -> list[Path]:
        """Return the files of completions, the newest first."""
        try:
            entries = self._store.entries(self._folder, limits.FOLDER_ENTRIES)
        except (FileNotFoundError, NotADirectoryError):
            return []
        names = [entry.name for entry in entries if FILE_NAME.fullmatch(entry.name)]
        names.sort(key=lambda name: (_step_in(name), name), reverse=True)
        return [self._folder / name for name in names]

    def _current(self, path: Path, known: _File | None) -> _File:
        """Return a file's rows, which are read again only if it has changed."""
        stamp = None
        try:
            stamp = self._store.stat(path)
            if known and known.stamp == stamp:
                return known
            found = enumerate(self._read(path))
            return _File(stamp, tuple(_row(path, place, completion) for place, completion in found))
        except (OSError, FormatError) as error:
            rows = known.rows if known else ()
            return _File(stamp, rows, Problem(path, self._store.cause(path, error)))

    def _read(self, path: Path) -> list[Completion]:
        with self._store.open(path) as file:
            return read_completions(file, _step_in(path.name))

    def _listing(self, count: int) -> Listing:
        """Return the rows and problems of the files read so far, of `count` in all."""
        files = self._files.values()
        return Listing(
            rows=tuple(row for file in files for row in file.rows),
            problems=tuple(file.problem for file in files if file.problem),
            files=count,
            unread=count - len(files),
        )


def _step_in(name: str) -> int:
    match = FILE_NAME.fullmatch(name)
    return int(match["step"] or 0) if match else 0


def _row(file: Path, place: int, completion: Completion) -> Row:
    """Return a completion as a row, with only the end of its prompt and the start of its text."""
    step, prompt, text, rewards, advantage = completion
    text = text.strip()
    ends = prompt.strip()[-_PREVIEW_CHARACTERS:], text[:_PREVIEW_CHARACTERS]
    previews = [" ".join(end.split()) for end in ends]
    return Row(file, place, step, previews[0], previews[1], len(text), rewards, advantage)
