"""The stack of pages with the footer below it: keys and clicks in, lines out. Nothing here knows Textual."""

from collections.abc import Callable, Sequence

from tsmon.text.lines import Line, fit, join, line, spread, width_of
from tsmon.ui import keys
from tsmon.ui.pages.overview import Overview
from tsmon.ui.pages.text import TextPage, help_text
from tsmon.ui.painter import Job, Painter
from tsmon.ui.parts import Part, Prompt
from tsmon.ui.session import Session

_WHILE_TYPING = ("move", "page", "quit", "suspend")


class Window:
    def __init__(
        self, session: Session, painter: Painter, clipboard: Callable[[str], None], outer: object
    ) -> None:
        """`outer` takes the actions that no page does."""
        self.session = session
        self.painter = painter
        self.jobs: list[Job] = []
        self.prompt: Prompt | None = None
        self._clipboard = clipboard
        self._outer = outer
        self._pages: list[Part] = [Overview(self)]
        self._help: Part | None = None

    def push(self, page: Part) -> None:
        self._pages.append(page)

    def pop(self) -> None:
        del self._pages[max(1, len(self._pages) - 1) :]

    def copy(self, text: str) -> None:
        self._clipboard(text)
        self.session.tell(f"Copied: {' '.join(text.split())}")

    def render(self, width: int, height: int) -> list[Line]:
        """Exactly that many lines of exactly that width."""
        self.jobs = []
        body = self._pages[-1].render(max(width, 20), max(height - 1, 1))[: max(height - 1, 1)]
        self.painter.want(self.jobs)
        lines = [*body, *[()] * (height - 1 - len(body)), self._footer(width)]
        return [fit(row, width) for row in lines[:height]]

    def press(self, key: str) -> None:
        """`key` is the character if it is printable, else Textual's name for it."""
        self.session.touch()
        action, amount = keys.BY_KEY.get("space" if key == " " else key, ("", 0))
        if self.prompt is None or self._type(self.prompt, key, action):
            self._act(action, amount)

    def paste(self, text: str) -> None:
        for char in " ".join(text.split())[:200] if self.prompt else "":
            self.press(char)

    def point(self, x: int, y: int, wheel: int) -> None:
        self.session.touch()
        self._pages[-1].point(x, y, wheel)

    def _type(self, prompt: Prompt, key: str, action: str) -> bool:
        """Edit the prompt, and tell whether the key's action applies too.

        Textual's Input takes keys only once it is mounted and focused, so text typed right after `/` over a slow link
        would run as commands.
        """
        edits = {
            "escape": "",
            "ctrl+u": "",
            "backspace": prompt.text[:-1],
            "ctrl+w": prompt.text.rstrip().rpartition(" ")[0],
        }
        if len(key) == 1 or key in edits:
            prompt.text = edits.get(key, prompt.text + key)
            prompt.change(prompt.text)
        if key in ("enter", "escape"):
            if key == "escape" or not prompt.error():
                self.prompt = None
            return prompt.closes
        return len(key) > 1 and action in _WHILE_TYPING

    def _act(self, action: str, amount: int) -> None:
        for handler in (*self._pages[-1].handlers(), self, self._outer):
            method = getattr(handler, f"do_{action}", None)
            if method and method(amount) is not False:
                return

    def do_back(self, _: int) -> None:
        self.pop()

    def do_help(self, _: int) -> None:
        if self._pages[-1] is self._help:
            self.pop()
        else:
            self._help = TextPage(self, help_text)
            self.push(self._help)

    def _footer(self, width: int) -> Line:
        if prompt := self.prompt:
            typed = line(
                " ",
                (prompt.label, "accent"),
                prompt.text[-(width - len(prompt.label) - 3) :],
                (" ", "selected"),
            )
            error = prompt.error()
            return (*typed, *line("  ", (error, "warning") if error else (prompt.hint, "faint")))
        if self.session.notice:
            return (*line(" "), *self.session.notice)
        view = self.session.view
        zoom = (
            line((f"last {view.width} " if view.right is None else "zoomed ", "accent"))
            if view.width and self.jobs
            else ()
        )
        always = _hints(["help", "quit"])
        hints = list(self._pages[-1].hints())
        while hints and width_of(_hints(hints)) + width_of(always) + width_of(zoom) + 4 > width:
            hints.pop()
        row = (*line(" "), *join([_hints(hints), always], line("  ")))
        return spread(row, zoom, width) if zoom else row


def _hints(actions: Sequence[str]) -> Line:
    pairs = (keys.BY_ACTION[action].hint.partition(" ") for action in actions)
    return join((line((key, "bold"), (f" {text}", "dim")) for key, _, text in pairs), line("  "))
