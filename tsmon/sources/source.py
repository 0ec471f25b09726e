"""A folder or file that is visited again and again."""

from abc import ABC, abstractmethod
from typing import ClassVar

from tsmon.model.run import Problem
from tsmon.runs.found import SKEW_SECONDS, Context, Found, Target
from tsmon.storage.files import FormatError, cause

_RECENT_SECONDS = 86400


class Node(ABC):
    """A folder or file with what is remembered of it. One thread at a time visits it."""

    grows: ClassVar[bool] = False
    """Whether it is held open and written to, which raises no event."""

    def __init__(self, target: Target, context: Context, late: bool = False) -> None:
        self.target = target
        self.context = context
        self.late = late
        """Whether it appeared while tsmon was watching."""
        self.hinted = False
        """An event has named it, so the next visit trusts no cache."""
        self._last = Found()

    def visit(self) -> Found:
        """Look again. After an error the last good data stays, with the cause beside it."""
        path = self.target.path
        thorough, self.hinted = self.hinted, False
        try:
            found = self._look(thorough)
        except (OSError, FormatError) as error:
            return self._last._replace(problems=(Problem(path, cause(path, error)),), loading=False)
        except Exception as error:  # A fault in one reader must not take the other runs with it.
            return self._last._replace(problems=(Problem.internal(path, error),), loading=False)
        if found != self._last:
            self._last = found
        return self._last

    @abstractmethod
    def _look(self, thorough: bool) -> Found: ...

    def _is_recent(self, mtime: float) -> bool:
        return self.context.clock() - mtime < _RECENT_SECONDS

    def _is_new(self, mtime: float) -> bool:
        """Whether a file that is met for the first time was written while tsmon was watching."""
        return self.late and mtime >= self.context.started_at - SKEW_SECONDS
