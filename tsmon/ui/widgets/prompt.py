"""A line that is being typed, in the footer's place."""

from collections.abc import Callable
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input

from tsmon.text.lines import Line, line
from tsmon.text.safe import safe
from tsmon.ui import keys
from tsmon.ui.session import Session
from tsmon.ui.widgets.panel import Caption

_LONGEST_PASTE = 200


class Field(Input):
    def __init__(self, text: str) -> None:
        super().__init__(text, select_on_focus=False)
        self.cursor_blink = False  # An idle screen sends nothing.

    def replace(self, text: str, start: int, end: int) -> None:
        """Replace some text, with control characters escaped. All input comes through here."""
        super().replace(safe(text), start, end)

    def on_paste(self, event: events.Paste) -> None:
        """Join the lines of a paste, of which Textual would keep only the first."""
        event.text = " ".join(event.text.split())[:_LONGEST_PASTE]


class Prompt(Horizontal):
    """A line of input, which passes each new text to `change`, and an empty one at Esc.

    While `error` gives a text, Enter does nothing.
    """

    BINDINGS = keys.bindings("back")

    @dataclass
    class Closed(Message):
        accepted: bool

    def __init__(
        self,
        session: Session,
        *,
        label: str,
        text: str = "",
        hint: str,
        change: Callable[[str], None],
        error: Callable[[], str | None] = lambda: None,
    ) -> None:
        super().__init__()
        self.field = Field(text)
        self._session = session
        self._label = f" {label}"
        self._hint = hint
        self._text = text
        self._change = change
        self._error = error

    def compose(self) -> ComposeResult:
        label = Caption(self._session, lambda _: [line((self._label, "accent"))])
        label.styles.width = len(self._label)
        yield label
        yield self.field
        yield Caption(self._session, self._remark)

    def on_resize(self, event: events.Resize) -> None:
        self.field.styles.max_width = max(1, event.size.width - len(self._label) - 1)

    def _remark(self, _: int) -> list[Line]:
        """Return the line beside the field: the error in its text, or else the hint."""
        error = self._error()
        if error:
            return [line("  ", (error, "warning"))]
        return [line("  ", (self._hint, "faint"))]

    def on_input_changed(self, message: Input.Changed) -> None:
        if message.value != self._text:  # The first text is announced too.
            self._text = message.value
            self._change(message.value)

    def on_input_submitted(self) -> None:
        if not self._error():
            self.post_message(self.Closed(accepted=True))

    def action_back(self) -> None:
        self._change("")
        self.post_message(self.Closed(accepted=False))
