"""Choose one of many names by typing."""

from collections.abc import Callable, Mapping, Sequence

from tsmon.query.filter import matching_names
from tsmon.text.lines import Line, line, spread, squeeze
from tsmon.ui.parts import Host, Part, Prompt, Scroller


class Picker(Part):
    """`choices` maps each name to a few words about it."""

    def __init__(
        self, host: Host, title: str, choices: Mapping[str, str], choose: Callable[[str], None]
    ) -> None:
        super().__init__(host)
        self._title = title
        self._choices = choices
        self._choose = choose
        self._rows = Scroller()
        self._matches = list(choices)
        self._rows.visible(len(choices), 1)
        host.prompt = Prompt(
            f"{title}: ", "", self._narrow, hint="↑↓ choose  Enter accept  Esc cancel", closes=True
        )

    def _narrow(self, text: str) -> None:
        self._matches = matching_names(self._choices, text)
        self._matches.sort(key=lambda name: name.casefold() != text.casefold())
        self._rows.index = 0
        self._rows.visible(len(self._matches), 1)

    def render(self, width: int, height: int) -> list[Line]:
        visible = self._rows.visible(len(self._matches), height - 1)
        lines = [spread(line((f" {self._title}", "bold")), self._rows.position(), width - 1)]
        room = min(max(map(len, self._matches), default=0), width * 2 // 3)
        for index in visible:
            name = self._matches[index]
            row = line(" ", squeeze(name, room).ljust(room), "  ", (self._choices[name], "dim"))
            lines.append(self._rows.dress(index, row, width))
        return lines if self._matches else [*lines, line(("  Nothing matches.", "dim"))]

    def handlers(self) -> Sequence[object]:
        return [self, self._rows]

    def point(self, x: int, y: int, wheel: int) -> None:
        self._rows.point(y - 1, wheel)

    def do_open(self, _: int) -> None:
        self.host.pop()
        if self._matches:
            self._choose(self._matches[self._rows.index])
