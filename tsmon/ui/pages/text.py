"""A page of text that scrolls: the help, or a rule's manual."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from tsmon.health import manual
from tsmon.text.lines import BLANK, Line, line, spread, wrap
from tsmon.ui import keys
from tsmon.ui.parts import Host, Part, Scroller

_WIDEST = 110


class TextPage(Part):
    def __init__(
        self, host: Host, text: Callable[[int], list[Line]], from_end: bool = False
    ) -> None:
        super().__init__(host)
        self.rows = Scroller(selects=False, from_end=from_end)
        self._text = text
        self._made: tuple[object, list[Line]] = None, []

    def render(self, width: int, height: int) -> list[Line]:
        if self._made[0] != (key := (width, self.session.report)):
            self._made = key, self._text(width - 2)
        text = self._made[1]
        lines = [
            self.rows.dress(at, text[at], width) for at in self.rows.visible(len(text), height)
        ]
        if lines and (position := self.rows.position()) and self.rows.top + height < len(text):
            lines[-1] = spread(lines[-1], (*line(("↓ ", "dim")), *position), width)
        return lines

    def handlers(self) -> Sequence[object]:
        return [self.rows]

    def point(self, x: int, y: int, wheel: int) -> None:
        self.rows.point(y, wheel)


@lru_cache(maxsize=1)
def help_text(width: int) -> list[Line]:
    width = min(width, _WIDEST)
    lines: list[Line] = []
    tables = {
        section: {key.label: key.text for key in found} for section, found in keys.SECTIONS.items()
    }
    for section, rows in (tables | {"Symbols": keys.LEGEND}).items():
        lines.append(line((section, "bold")))
        for label, text in rows.items():
            lead = line("  ", (label.ljust(min(24, width // 3)), "accent"), " ")
            lines += wrap(text, width, lead=lead)
        lines.append(BLANK)
    lines += [line(("Mouse", "bold")), *wrap(keys.MOUSE, width, lead=line("  ")), BLANK]
    return [*lines, line(("Rules", "bold")), *manual.index(width)]
