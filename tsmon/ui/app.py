"""The Textual app: it wires the monitor, the window, the alerts and the terminal together."""

import asyncio
import contextlib
from collections.abc import Callable

from textual import events
from textual.app import App, ComposeResult

from tsmon import foreground
from tsmon.alerts.dispatcher import Dispatcher
from tsmon.alerts.events import Event
from tsmon.alerts.tracker import Tracker
from tsmon.model.verdict import Snapshot
from tsmon.monitor.monitor import Monitor
from tsmon.settings import THEMES, Settings
from tsmon.text.numbers import counted
from tsmon.text.safe import safe, to_ascii
from tsmon.ui.painter import Painter
from tsmon.ui.session import Session
from tsmon.ui.surface import Surface
from tsmon.ui.window import Window

# Ages and ETAs are shown in whole minutes.
_CLOCK_SECONDS = 10


class WatchApp(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    CSS = """
    Screen { overflow: hidden; }
    Toast { width: 78; max-width: 95%; padding: 0 1; }
    .-ascii Toast { border: ascii $accent; }
    """

    def __init__(self, title: str, settings: Settings, monitor: Monitor) -> None:
        """Raises UsageError if an alert cannot be set up."""
        super().__init__()
        self.failure: Exception | None = None
        self.dispatcher = Dispatcher(settings, lambda text: self._soon(self._complain, text))
        self._settings = settings
        self._monitor = monitor
        self._tracker = Tracker()
        self._events_loop: asyncio.AbstractEventLoop | None = None
        self._latest: Snapshot | None = None
        self._redraw_due = self._toasted = False
        self.session = Session(title, settings, monitor.clock)
        self.painter = Painter(lambda: self._soon(self.redraw))
        self.window = Window(self.session, self.painter, self._copy, self)
        self.surface = Surface(settings.ascii, settings.theme)

    def compose(self) -> ComposeResult:
        yield self.surface

    def on_load(self) -> None:
        self._events_loop = asyncio.get_running_loop()
        self._monitor.start(
            self._publish, lambda error: self._soon(self._handle_exception, error), hold=True
        )

    def on_mount(self) -> None:
        self.set_class(self._settings.ascii, "-ascii")
        self.app_resume_signal.subscribe(self, lambda _: self.do_repaint(0))
        self.set_interval(_CLOCK_SECONDS, self._tick)
        self.redraw()

    def on_unmount(self) -> None:
        self._monitor.stop()
        self.painter.stop()

    def _soon(self, callback: Callable[..., object], *arguments: object) -> None:
        """Call something on the app's thread, from any other."""
        if self._events_loop:
            with contextlib.suppress(RuntimeError):  # The app has ended.
                self._events_loop.call_soon_threadsafe(self.call_later, callback, *arguments)

    def _publish(self, snapshot: Snapshot) -> None:
        """On the monitor's thread, so that alerts go out however busy the screen is."""
        news = [
            event for event in self._tracker.update(snapshot, self._monitor.clock()) if event.alerts
        ]
        self.dispatcher.send(news)
        self._latest = snapshot
        self._soon(self._announce, news)

    def _announce(self, news: list[Event]) -> None:
        self.redraw()
        if news:
            first = news[0]
            more = f"\n…and {counted(len(news) - 1, 'more alert')}" if len(news) > 1 else ""
            grave = first.finding is not None and first.finding.severity == "error"
            self._toast(f"{first.headline}\n{safe(first.message)}{more}", grave)
            self.bell()

    def _complain(self, text: str) -> None:
        self._toast(safe(text), grave=True)

    def _toast(self, text: str, grave: bool) -> None:
        self.theme = f"textual-{self.surface.palette}"
        text = to_ascii(text) if self._settings.ascii else text
        self.clear_notifications()  # A stack of them would cover a small screen.
        self._toasted = True
        self.notify(text, severity="error" if grave else "information", timeout=8, markup=False)

    def _copy(self, text: str) -> None:
        self.copy_to_clipboard(text.encode(errors="replace").decode())

    def _tick(self) -> None:
        self.session.take(self.session.snapshot)
        self.redraw()

    def redraw(self) -> None:
        """Draw once all the input that is waiting has been handled, so a held key never queues up frames."""
        if not self._redraw_due:
            self._redraw_due = self.call_later(self._draw)

    def _draw(self) -> None:
        self._redraw_due = False
        if self._latest and self._latest is not self.session.snapshot:
            self.session.take(self._latest)
        self.surface.show(self.window.render(*self.size))
        if self.painter.idle:
            self.call_after_refresh(foreground.release)
        report = self.session.report
        self._monitor.focus(report.run.path if report else None)
        if not self.session.snapshot.pending or (self.window.jobs and self.painter.idle):
            self._monitor.release()

    def on_resize(self) -> None:
        self.redraw()

    def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        foreground.claim()
        if self._toasted:
            self._toasted = False
            self.clear_notifications()
        self.window.press(event.character if event.is_printable and event.character else event.key)
        self.redraw()

    def on_paste(self, event: events.Paste) -> None:
        self.window.paste(event.text)
        self.redraw()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._point(event, 0)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._point(event, -1)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._point(event, 1)

    def _point(self, event: events.MouseEvent, wheel: int) -> None:
        foreground.claim()
        self.window.point(event.screen_x, event.screen_y, wheel)
        self.redraw()

    def do_quit(self, _: int) -> None:
        self.exit()

    def do_suspend(self, _: int) -> None:
        self.action_suspend_process()

    def do_repaint(self, _: int) -> None:
        self.refresh(layout=True)
        self.surface.refresh()

    def do_theme(self, _: int) -> None:
        self.surface.palette = THEMES[1 - THEMES.index(self.surface.palette)]
        self.surface.refresh()

    def _handle_exception(self, error: Exception) -> None:
        """Textual would print pages of traceback with every local variable. The command prints one line instead."""
        self.failure = self.failure or error
        self.exit(return_code=1)
