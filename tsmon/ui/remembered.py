"""The choices that come back when the same folder is watched again, and their file."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from tsmon.charts.view import SMOOTHINGS
from tsmon.model.run_id import RunId
from tsmon.remote.places import format_place, places
from tsmon.settings import THEMES
from tsmon.storage.atomic import write_atomically
from tsmon.storage.errors import FormatError
from tsmon.storage.places import state_folder
from tsmon.storage.store import Store, absolute
from tsmon.storage.text import decode

VERSION = 1


class Choices(NamedTuple):
    """What is remembered of a view. A default stands for no choice, so the settings decide."""

    columns: tuple[str, ...] = ()
    pinned: tuple[str, ...] = ()
    unpinned: tuple[str, ...] = ()
    """The metrics that the settings file pins, and that the user has unpinned."""
    hidden: tuple[str, ...] = ()
    """The paths of runs, as `HOST:PATH` for those on other hosts."""
    sort: str | None = None
    reverse: bool = False
    smoothing: str = "auto"
    theme: str | None = None

    def with_change(self, before: Choices, after: Choices) -> Choices:
        """Return these choices with only the change from `before` to `after` applied.

        That keeps what another tsmon has stored meanwhile.
        """
        merged: list[Any] = []
        for stored, old, new in zip(self, before, after, strict=True):
            if isinstance(stored, tuple) and isinstance(old, tuple) and isinstance(new, tuple):
                removed, known = set(old) - set(new), {*stored, *old}
                added = [item for item in new if item not in known]
                merged.append(tuple(item for item in (*stored, *added) if item not in removed))
            else:
                merged.append(stored if old == new else new)
        return Choices(*merged)


class _Change(NamedTuple):
    before: Choices
    after: Choices


class _NewerFileError(Exception):
    """A later tsmon wrote it, and will want it back as it is."""


class ViewFile:
    """The file of the choices for some PATHs. It is written on a thread, since NFS can hang."""

    def __init__(self, paths: Iterable[str], *, keeps_theme: bool = False) -> None:
        """Name the file. With `keeps_theme` its theme is not applied: the user has named one."""
        self.complain: Callable[[str], None] = lambda _: None
        """Is told, on any thread, why the view is not remembered."""
        self._store = Store()
        given = places(paths)
        folders = [RunId("files", self._store.resolve(absolute(path))) for path in given.here]
        for host, paths_there in given.on_hosts.items():
            folders += [RunId("files", Path(path), host) for path in paths_there]
        self._paths = sorted(set(map(format_place, folders)))
        self._keeps_theme = keeps_theme
        self._last = Choices()
        self._changes: SimpleQueue[_Change | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._write_all, name="tsmon-view", daemon=True)
        self._complained = False

    @property
    def path(self) -> Path:
        name = hashlib.sha256(os.fsencode("\0".join(self._paths))).hexdigest()[:32]
        return state_folder() / "views" / f"{name}.json"

    def load(self) -> Choices:
        """Return the stored choices, or none if they cannot be read."""
        try:
            self._last = self._read()
        except (OSError, _NewerFileError) as error:
            self._give_up(error)
        if self._keeps_theme:
            self._last = self._last._replace(theme=None)
        return self._last

    def save(self, choices: Choices) -> None:
        """Have changed choices written, and return at once."""
        if choices != self._last:
            self._changes.put(_Change(self._last, choices))
            self._last = choices
            if self._writer.ident is None:
                self._writer.start()

    def close(self, seconds: float) -> None:
        """Wait for what is still to be written."""
        if self._writer.is_alive():
            self._changes.put(None)
            self._writer.join(seconds)

    def _write_all(self) -> None:
        """Write each queued change of the view, until the queue is told to end."""
        while change := self._changes.get():
            try:
                self._write(change)
            except (OSError, _NewerFileError) as error:
                self._give_up(error)

    def _write(self, change: _Change) -> None:
        """Apply one change to the file, under a lock that other tsmons respect."""
        path = self.path
        path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        with (path.parent / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            choices = self._read().with_change(*change)
            fields = {"version": VERSION, "paths": self._paths, **choices._asdict()}
            write_atomically(path, json.dumps(fields, indent=2).encode())

    def _read(self) -> Choices:
        """Return the stored choices. A damaged file is set aside."""
        path = self.path
        try:
            return _parsed(decode(self._store.read_small(path), "strict"), path)
        except FileNotFoundError:
            return Choices()
        except (ValueError, RecursionError, FormatError) as error:
            aside = path.replace(path.with_suffix(".damaged"))
            self.complain(f"The remembered view is damaged ({error}). It was renamed to {aside}")
            return Choices()

    def _give_up(self, error: Exception) -> None:
        """Say, the first time only, why the view is not remembered."""
        if not self._complained:
            self._complained = True
            self.complain(f"The view is not remembered: {error}")


def _parsed(text: str, path: Path) -> Choices:
    """Parse the file. Raises ValueError for anything that tsmon would not have written."""
    try:
        fields = json.loads(text)
    except json.JSONDecodeError:
        raise ValueError("not valid JSON") from None
    if not isinstance(fields, dict) or type(fields.get("version")) is not int:
        raise ValueError("no version")
    if fields["version"] > VERSION:
        raise _NewerFileError(f"{path} was written by a newer tsmon (version {fields['version']})")
    given = {name: fields[name] for name in Choices._fields if name in fields}
    for name, value in given.items():
        if not _is_valid(name, value):
            raise ValueError(f"'{name}' has a wrong value")
        if isinstance(value, list):
            given[name] = tuple(value)
    return Choices(**given)


def _is_valid(name: str, value: object) -> bool:
    """Return whether a value from the view's file suits the field of that name."""
    if name == "sort":
        return value is None or isinstance(value, str)
    if name == "reverse":
        return isinstance(value, bool)
    if name == "smoothing":
        return value in tuple(SMOOTHINGS)
    if name == "theme":
        return value in (None, *THEMES)
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
