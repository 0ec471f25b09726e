"""What pages are made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from tsmon.text.lines import Line, fit, line, restyle
from tsmon.ui.painter import Job, Painter
from tsmon.ui.session import Session

_BLOCK = 40


@dataclass
class Prompt:
    """A line that is being typed."""

    label: str
    text: str
    change: Callable[[str], None]
    error: Callable[[], str | None] = lambda: None
    hint: str = ""
    closes: bool = False
    """Whether Enter and Esc go on to the page once they have ended the typing."""


class Host(Protocol):
    """What a page may ask of the window around it."""

    session: Session
    painter: Painter
    jobs: list[Job]
    """The charts that the frame being drawn needs."""
    prompt: Prompt | None

    def push(self, page: Part) -> None: ...

    def pop(self) -> None: ...

    def copy(self, text: str) -> None: ...


class Part(ABC):
    """Something that draws itself as lines.

    Its `do_<action>` methods take the actions of the key table. One that returns False passes the action on.
    """

    def __init__(self, host: Host) -> None:
        self.host = host
        self.session = host.session

    @abstractmethod
    def render(self, width: int, height: int) -> list[Line]:
        """It may give fewer lines, and of other widths: the window pads and cuts."""

    def handlers(self) -> Sequence[object]:
        """Those who are asked to take an action, in turn."""
        return [self]

    def hints(self) -> Sequence[str]:
        """The actions for the footer, the most wanted first."""
        return ["back"]

    def point(self, x: int, y: int, wheel: int) -> None:  # noqa: B027 (most parts ignore the mouse)
        """A click, or with `wheel` a turn up (-1) or down (1)."""


class Scroller:
    """A selection in a list that scrolls. Only the rows in view are ever built."""

    def __init__(self, selects: bool = True, from_end: bool = False) -> None:
        self.index = self.top = 0
        self._count = 0
        self._height = 1
        self._selects = selects
        self._from_end = self._follows = from_end

    def visible(self, count: int, height: int) -> range:
        self._count, self._height = count, max(1, height)
        last = max(0, count - (1 if self._selects else self._height))
        self.index = last if self._follows else max(0, min(self.index, last))
        top = (
            min(max(self.top, self.index - self._height + 1), self.index)
            if self._selects
            else self.index
        )
        self.top = max(0, min(top, count - self._height))
        return range(self.top, min(count, self.top + max(0, height)))

    @property
    def nearby(self) -> range:
        """The rows in view and some around them. Columns that are sized by these hold still while scrolling."""
        start = self.top // _BLOCK * _BLOCK
        return range(start, min(self._count, start + _BLOCK + self._height))

    def dress(self, index: int, row: Line, width: int) -> Line:
        if not self._selects or index != self.index:
            return (*line(" "), *row)
        row = (*line(("▶", "accent")), *row)
        return restyle(fit(row, width) if width else row, "selected")

    def position(self) -> Line:
        if self._count <= self._height:
            return ()
        return line(
            (f"{self.index + 1 if self._selects else self.top + self._height}/{self._count}", "dim")
        )

    def go(self, index: int) -> None:
        last = max(0, self._count - (1 if self._selects else self._height))
        self.index = max(0, min(index, last))
        self._follows = self._from_end and self.index == last

    def do_move(self, amount: int) -> None:
        self.go(self.index + amount)

    @property
    def page(self) -> int:
        return max(1, self._height - 1)

    def do_page(self, amount: int) -> None:
        self.go(self.index + amount * self.page)

    def do_edge(self, amount: int) -> None:
        self.go(self._count * amount)

    def point(self, row: int, wheel: int) -> None:
        if wheel:
            self.do_move(wheel if self._selects else 3 * wheel)
        elif self._selects and 0 <= row < min(self._height, self._count - self.top):
            self.go(self.top + row)
