"""Something that is polled: a PATH, a folder or a log."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from tsmon.model.reading import Place, Reading
from tsmon.model.recording import RECORDER
from tsmon.model.run import Problem
from tsmon.storage.errors import FormatError
from tsmon.storage.store import Store

_RECENT_SECONDS = 86400


@dataclass(frozen=True)
class Context:
    """What all sources of one watch share."""

    store: Store
    clock: Callable[[], float]
    started_at: float
    mine: bool = False
    """Whether the user's jobs are wanted wherever they write."""
    is_single_look: bool = False
    """No later poll will come, so a slow answer is waited for, and a broken file told at once."""
    roots: set[Path] = field(default_factory=set)
    """The PATHs, with links resolved. Each adds itself at its first poll."""
    job_logs: set[Path] = field(default_factory=set)
    """The logs that a Trainer's job writes to. A bar in one counts even with no entry."""

    def root_of(self, path: Path) -> Path | None:
        """Return the PATH in which a path lies, if there is one."""
        roots = self.roots.copy()  # Another reader may be adding to them.
        return min((root for root in roots if path.is_relative_to(root)), default=None)

    def roots_below(self, folder: Path) -> list[Path]:
        return sorted(root for root in self.roots.copy() if root.is_relative_to(folder))


@dataclass(frozen=True)
class Poll(Reading):
    """A reading, with what the scheduler needs to know. It is frozen, so threads can share it."""

    children: tuple[Source, ...] = ()
    behind: bool = False
    """There is more to read: poll again at once."""
    unsettled: bool = False
    """A write is under way: poll again soon."""
    promising: bool = False
    """It is no run, but is empty or was lately written to, and so may become one."""

    @property
    def is_of_the_recorder(self) -> bool:
        """Whether it is the poll of a file that the recorder writes."""
        return bool(self.recordings) and self.recordings[-1].kind == RECORDER

    def adds_only_heartbeats_to(self, earlier: Poll) -> bool:
        """Return whether a recorder has written nothing but heartbeats since an earlier poll."""
        if not (self.is_of_the_recorder and earlier.is_of_the_recorder):
            return False
        new, old = self.recordings[-1], earlier.recordings[-1]
        return (
            new.history is old.history
            and (new.ending, new.arguments) == (old.ending, old.arguments)
            and new.ranks[0].without_heartbeat() == old.ranks[0].without_heartbeat()
            and (self.problems, self.loading) == (earlier.problems, earlier.loading)
        )


class Source(ABC):
    """A place that is polled, and remembers enough to read only what is new.

    One thread at a time polls it.
    """

    grows: ClassVar[bool] = False
    """Whether it is held open and written to, which raises no event."""

    polls_fast: ClassVar[bool] = False
    """Whether it is polled every two seconds while its run is live, even at a longer interval."""

    first_wait: ClassVar[float] = 0.0
    """Seconds until a watch polls it for the first time."""

    def __init__(self, place: Place, context: Context) -> None:
        self.place = place
        self.context = context
        self.late = False
        """Whether it appeared while tsmon was watching."""
        self.hinted = False
        """There is reason to expect news, so the next poll trusts no cache."""
        self._last = Poll(place)

    @property
    def key(self) -> tuple[type[Source], Path]:
        """What identifies it: all sources that would read the same thing have the same key."""
        return type(self), self.place.path

    def poll(self) -> Poll:
        """Read what is new, and return the very same object as before if nothing is.

        After an error the poll has the last good data, and the error as a problem.
        """
        path = self.place.path
        thorough, self.hinted = self.hinted, False
        try:
            poll = self._look(thorough=thorough)
        except (OSError, FormatError) as error:
            cause = self.context.store.cause(path, error)
            return self._failed(Problem(path, cause, unread=isinstance(error, OSError)))
        except Exception as error:  # A fault in one reader must not take the other runs with it.
            return self._failed(Problem.internal(path, error))
        if poll != self._last:
            self._last = poll
        return self._last

    @abstractmethod
    def _look(self, *, thorough: bool) -> Poll: ...

    def _failed(self, problem: Problem) -> Poll:
        return replace(self._last, problems=(problem,), loading=False, behind=False)

    def _children(self, wanted: Iterable[tuple[type[Source], Place]]) -> tuple[Source, ...]:
        """Return a source for each place. Those of the last poll go on, with what they remember."""
        known = {(type(child), child.place): child for child in self._last.children}
        return tuple(
            known.get((kind, place)) or kind(place, self.context) for kind, place in wanted
        )

    def _is_recent(self, mtime: float) -> bool:
        return self.context.clock() - mtime < _RECENT_SECONDS
