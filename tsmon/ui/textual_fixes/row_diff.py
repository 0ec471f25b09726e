"""Sends the terminal only the rows that differ from those it has.

Textual compares nothing, and paints the whole screen four or five times for one change of page.
Over a slow link that is felt.
"""

from dataclasses import dataclass

from rich.console import Console, RenderableType
from rich.control import Control
from rich.text import Text
from textual._compositor import ChopsUpdate, CompositorUpdate, LayoutUpdate
from textual.app import App
from textual.screen import Screen
from textual.strip import Strip


@dataclass
class _Rows(CompositorUpdate):
    text: str

    def render_segments(self, console: Console) -> str:
        return self.text

    def __rich__(self) -> Text:
        return Text.from_ansi(self.text)


class FrugalApp(App[None], inherit_bindings=False):
    """An app that remembers the rows that it has sent, and does not send them again."""

    def __init__(self) -> None:
        super().__init__()
        self._sent_rows: dict[int, str] = {}

    def repaint(self) -> None:
        """Send all rows, since the terminal may no longer show what it was sent."""
        self._sent_rows.clear()
        self.refresh(layout=True)

    def on_resize(self) -> None:
        self.repaint()

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        """Send the terminal only what has changed in an update of the screen."""
        # During a batch, Textual drops what it has painted.
        if isinstance(renderable, LayoutUpdate | ChopsUpdate) and not self._batch_count:
            renderable = self._news_in(renderable)
        super()._display(screen, renderable)

    def _news_in(self, update: LayoutUpdate | ChopsUpdate) -> _Rows | None:
        """Return the rows of an update that differ from those sent before, or None."""
        news = []
        for y, pieces in _rows_of(update).items():
            text = "".join(
                str(Control.move_to(x, y)) + strip.render(self.console)
                for x, strip in pieces.items()
            )
            if self._sent_rows.get(y) != text:
                self._sent_rows[y] = text
                news.append(text)
        return _Rows("".join(news)) if news else None


def _rows_of(update: LayoutUpdate | ChopsUpdate) -> dict[int, dict[int, Strip]]:
    """Return each row that an update touches, as its pieces by their first column."""
    rows: dict[int, dict[int, Strip]] = {}
    if isinstance(update, ChopsUpdate):
        for y, _, _ in update.spans:
            rows[y] = {x: strip for x, strip in update.chops[y].items() if strip is not None}
        return rows
    for y, strips in enumerate(update.strips):
        rows[y], x = {}, 0
        for strip in strips:
            rows[y][x] = strip
            x += strip.cell_length
    return rows
