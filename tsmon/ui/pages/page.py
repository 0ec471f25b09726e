"""What all pages share: drawing, the footer, the prompt and the keys that move."""

from collections.abc import Sequence
from typing import Protocol

from textual import events
from textual.geometry import Size
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget

from tsmon.model.report import Report
from tsmon.text.lines import Line
from tsmon.ui import keys
from tsmon.ui.session import Session
from tsmon.ui.widgets.charts import Charts
from tsmon.ui.widgets.footer import footer_line
from tsmon.ui.widgets.panel import LEAST_WIDTH, Caption, Panel, indented
from tsmon.ui.widgets.prompt import Prompt

_WHILE_TYPING = ("move", "page")


class Steerable(Protocol):
    def move(self, amount: int) -> None: ...

    def move_page(self, direction: int) -> None: ...

    def move_to_edge(self, direction: int) -> None: ...


class Page(Screen[None], inherit_bindings=False):
    """The base of all pages.

    A subclass composes its widgets and then `footer`, and implements `steered` and `fill`.
    """

    BINDINGS = keys.bindings("move", "page", "edge", "back")

    COVERS = True
    """Whether it hides all of the page that it was opened from."""
    BLANK = True  # Its widgets cover it, so it need not be painted with care.
    # Textual would lay the page out a second time, once it has measured it.
    virtual_size = Reactive(Size(), layout=False, repaint=False)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.prompt: Prompt | None = None
        self.footer = Caption(session, self._footer_lines, id="footer")
        self._filled_size = Size()
        self._layout_changed = False

    @property
    def is_current(self) -> bool:
        """Whether the page can be seen. Textual would go on laying out a covered one."""
        return super().is_current and not self._is_covered

    @property
    def _is_covered(self) -> bool:
        stack = self.app.screen_stack
        above = stack[stack.index(self) + 1 :] if self in stack else stack
        return any(isinstance(screen, Page) and screen.COVERS for screen in above)

    @property
    def steered(self) -> Steerable:
        """What the arrow keys move in."""
        raise NotImplementedError

    @property
    def listener(self) -> Widget | None:
        """The widget whose bindings come before the page's."""
        return None

    @property
    def report(self) -> Report | None:
        """The run that the page is about."""
        return self.session.report

    @property
    def shows_charts(self) -> bool:
        return False

    @property
    def charts(self) -> Charts | None:
        """The charts on the page that take the keys, if there are any."""
        return self.listener if isinstance(self.listener, Charts) and self.shows_charts else None

    def go_to_step(self, step: int) -> None:
        """Show a step that the user has typed."""
        if self.charts:
            self.charts.go_to_step(step)
        else:
            self.session.tell("There is no chart here to find a step in.", "dim")

    def fill(self, width: int, height: int) -> None:
        """Bring the widgets up to date and `place` them, in this much room above the footer."""

    def hints(self) -> Sequence[str]:
        """Return the actions for the footer, the most wanted first."""
        return ["back"]

    def place(
        self,
        widget: Widget,
        *,
        shown: bool = True,
        width: int | str = "1fr",
        height: int | str = "1fr",
    ) -> None:
        """Show or hide a widget and size it. `1fr` is a share of the room that is left."""
        styles = widget.styles
        before = styles.display, styles.width, styles.height
        widget.display = shown
        styles.width, styles.height = width, height
        if before != (styles.display, styles.width, styles.height):
            self._layout_changed = True

    def redraw(self) -> None:
        """Show the session as it is now. A panel whose size is about to change waits for it."""
        if self.app.size != self._filled_size:
            self._filled_size, self._layout_changed = self.app.size, True
        width, height = self.app.size
        self.fill(max(width, LEAST_WIDTH), max(height - 1, 1))
        self.set_focus(self.prompt.field if self.prompt else self.listener, scroll_visible=False)
        for panel in self.walk_children(Panel):
            if self._layout_changed:
                panel.redraw_later()
            elif panel.display:
                panel.redraw()
        self._layout_changed = False

    def _footer_lines(self, width: int) -> list[Line]:
        if self.session.notice:
            return [indented(self.session.notice)]
        return [footer_line(tuple(self.hints()), self._zoom_remark(), self.app.size.width)]

    def _zoom_remark(self) -> str:
        """Return the footer's words for charts that show only some steps, or nothing."""
        view = self.session.view
        if not view.width or not self.shows_charts:
            return ""
        return f"last {view.width} " if view.right is None else "zoomed "

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        event.refresh_styles = False  # They were applied a moment ago, and that is slow.
        self.redraw()

    def on_resize(self) -> None:
        if self.is_current and self.app.size != self._filled_size:
            self.redraw()

    async def ask(self, prompt: Prompt) -> None:
        """Show a prompt in place of the footer."""
        self.prompt = prompt
        self.footer.display = False
        await self.mount(prompt)
        self.redraw()

    def on_prompt_closed(self, message: Prompt.Closed) -> None:
        """Remove the prompt, and show the footer in its place again."""
        prompt, self.prompt = self.prompt, None
        self.footer.display = True
        self.redraw()
        if prompt:
            prompt.remove()

    def copy(self, text: str) -> None:
        """Copy a text to the clipboard, and show it too: a terminal does not say if it took it."""
        self.app.copy_to_clipboard(text.encode(errors="replace").decode())
        self.session.tell(f"Copied: {' '.join(text.split())}")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.prompt is None or action in _WHILE_TYPING

    def action_move(self, direction: int) -> None:
        self.steered.move(direction)

    def action_page(self, direction: int) -> None:
        self.steered.move_page(direction)

    def action_edge(self, direction: int) -> None:
        self.steered.move_to_edge(direction)

    def action_back(self) -> None:
        self.dismiss()
