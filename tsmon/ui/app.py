"""The app: it wires the monitor, the pages and the alerts together."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from textual import events
from textual.app import App
from textual.filter import LineFilter, NoColor
from textual.message import Message
from textual.notifications import SeverityLevel

from tsmon.alerts.dispatcher import Dispatcher
from tsmon.alerts.events import Event
from tsmon.alerts.tracker import Tracker
from tsmon.machine.allocator import release_free_memory
from tsmon.model.report import Snapshot
from tsmon.monitor.monitor import Monitor
from tsmon.settings import Settings
from tsmon.text.lines import BLANK
from tsmon.text.numbers import counted
from tsmon.text.safe import safe
from tsmon.ui import keys
from tsmon.ui.actions import ActionEnded
from tsmon.ui.pages.overview import Overview
from tsmon.ui.pages.page import Page
from tsmon.ui.pages.text import HelpPage
from tsmon.ui.remembered import ViewFile
from tsmon.ui.session import Session
from tsmon.ui.textual_fixes.input_order import OrderedApp
from tsmon.ui.textual_fixes.row_diff import FrugalApp
from tsmon.ui.theme import THEMES, AsciiOnly

# Ages and ETAs are shown in whole minutes.
_CLOCK_SECONDS = 10
_TOAST_SECONDS = 8
# Time enough for a frame that is drawn to be sent.
_FRAME_SECONDS = 0.02
# How long a slow home folder may hold up the exit.
_SAVING_SECONDS = 2.0


class Outdated(Message):
    """Tells the app that there is a new snapshot, or a new picture."""


@dataclass
class Alerted(Message):
    news: Sequence[Event]


@dataclass
class TaskFailed(Message):
    """An alert could not be sent, or the view could not be saved."""

    reason: str


@dataclass
class MonitorFailed(Message):
    error: Exception


class WatchApp(OrderedApp, FrugalApp):
    """The app of `tsmon watch`."""

    CSS_PATH = "tsmon.tcss"
    ENABLE_COMMAND_PALETTE = False  # `action_palette` opens it, by the keys of the table.
    ALLOW_SELECT = False
    AUTO_FOCUS = None
    BINDINGS = keys.bindings("help", "theme", "palette") + keys.bindings(
        "repaint", "suspend", "quit", priority=True
    )

    def __init__(
        self,
        title: str,
        settings: Settings,
        monitor: Monitor,
        notice: str | None = None,
        view_file: ViewFile | None = None,
    ) -> None:
        """Set the app up, to show `notice` at the start.

        Raises UsageError for a bad alert address.
        """
        super().__init__()
        self.failure: Exception | None = None
        self.dispatcher = Dispatcher(settings, self._report_failure)
        self.session = Session(
            title, settings, monitor.clock, lambda: self.post_message(Outdated())
        )
        self._notices = [notice] if notice else []
        self._view_file = view_file
        if view_file:
            view_file.complain = self._notices.append
            self.session.restore(view_file.load())
            view_file.complain = self._report_failure
        self._monitor = monitor
        self._tracker = Tracker(verdicts=settings.alert_verdicts)
        self._latest = self.session.snapshot
        self._redraw_due = False
        self._toasted = False
        self._starting = True
        self._has_had_input = False
        """Since memory was last released. Each page that was closed is garbage."""
        self._set_looks(settings)

    def _set_looks(self, settings: Settings) -> None:
        """Apply the theme, NO_COLOR and ASCII mode before the first screen is drawn."""
        for theme in THEMES.values():
            self.register_theme(theme)
        # Assigning to `theme` would parse the stylesheet twice before the first screen.
        self.set_reactive(App.theme, self.session.theme or settings.theme)
        self.stylesheet.set_variables(self.get_css_variables())
        self.animation_level = "none"
        self.no_color = bool(os.environ.get("NO_COLOR"))
        self._line_filters: list[LineFilter] = []
        if self.no_color:
            self._line_filters.append(NoColor())
        if settings.ascii:
            self._line_filters.append(AsciiOnly())
            self.add_class("-ascii", update=False)

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Return tsmon's filters.

        Textual's own for NO_COLOR gives greys, which are colour codes.
        """
        return self._line_filters

    def get_default_screen(self) -> Page:
        return Overview(self.session)

    @property
    def page(self) -> Page:
        return [screen for screen in self.screen_stack if isinstance(screen, Page)][-1]

    def on_load(self) -> None:
        # The monitor reads one run and then holds, to leave the CPU to the first screen.
        self._monitor.start(self._publish, self._monitor_failed, hold=True)

    def on_mount(self) -> None:
        self.app_resume_signal.subscribe(self, lambda _: self.repaint())
        self.set_interval(_CLOCK_SECONDS, self._tick)

    def on_resize(self) -> None:
        # Textual tells only the top screen, but a page shows behind a picker or the palette.
        if len(self.screen_stack) > 1:
            self.redraw()

    def on_unmount(self) -> None:
        """Stop the background threads at exit, and save the view for next time."""
        self._monitor.stop()
        self.session.painter.stop()
        if self._view_file:
            self._remember()
            self._view_file.close(_SAVING_SECONDS)

    # These three are called on other threads.

    def _publish(self, snapshot: Snapshot) -> None:
        """Take a snapshot from the monitor, and send its alerts however busy the screen is."""
        happened = self._tracker.update(snapshot, self._monitor.clock())
        news = [event for event in happened if event.alerts]
        self.dispatcher.send(news)
        self._latest = snapshot
        self.post_message(Outdated())
        if news:
            self.post_message(Alerted(news))

    def _monitor_failed(self, error: Exception) -> None:
        self.post_message(MonitorFailed(error))

    def _report_failure(self, reason: str) -> None:
        self.post_message(TaskFailed(reason))

    def on_outdated(self) -> None:
        self.redraw()

    def on_alerted(self, message: Alerted) -> None:
        """Show the first of some alerts as a toast that counts the rest, and ring the bell."""
        first, *others = message.news
        text = f"{first.headline}\n{safe(first.message)}"
        if others:
            text += f"\n…and {counted(len(others), 'more alert')}"
        severity = first.finding.severity if first.finding else "note"
        self._toast(text, "information" if severity == "note" else severity)
        self.bell()

    def on_task_failed(self, message: TaskFailed) -> None:
        self._toast(safe(message.reason), "error")

    def on_action_ended(self, message: ActionEnded) -> None:
        self.session.notice = BLANK
        self._toast(safe(message.text), "error" if message.has_failed else "information")
        self.redraw()

    def on_monitor_failed(self, message: MonitorFailed) -> None:
        self._handle_exception(message.error)

    def _toast(self, text: str, severity: SeverityLevel = "information") -> None:
        self.clear_notifications()  # A stack of them would cover a small screen.
        self._toasted = True
        self.notify(text, severity=severity, timeout=_TOAST_SECONDS, markup=False)

    def _tick(self) -> None:
        """Bring ages and ETAs up to date, and release memory once the keys rest."""
        self.session.take(self.session.snapshot)
        self.redraw()
        if self._has_had_input and not self.session.is_in_use:
            self._has_had_input = False
            release_free_memory()

    def before_input(self, event: events.Event) -> None:
        """Note that the user is active. A key also clears the toasts."""
        self._has_had_input = True
        self._monitor.make_way()
        if not isinstance(event, events.MouseUp):
            self.session.touch()
        if self._toasted and isinstance(event, events.Key):
            self._toasted = False
            self.clear_notifications()

    def after_input(self) -> None:
        self.redraw()
        self.call_after_refresh(self._monitor.carry_on)

    def redraw(self) -> None:
        """Draw once the waiting input has been handled, so that a held key queues up no frames."""
        if not self._redraw_due:
            self._redraw_due = self.call_later(self._draw)

    def _draw(self) -> None:
        """Take the latest snapshot and redraw the pages in view.

        It also remembers the view, and tells the monitor which run to read first.
        """
        self._redraw_due = False
        if self._latest is not self.session.snapshot:
            self.session.take(self._latest)
        for screen in self.screen_stack:
            if isinstance(screen, Page) and screen.is_current:
                screen.redraw()
        self._remember()
        report = self.page.report
        self._monitor.focus(report.run.id if report else None)
        if self._starting:
            self.call_after_refresh(self._finish_starting)

    def _remember(self) -> None:
        if self._view_file:
            self._view_file.save(self.session.choices)

    def _finish_starting(self) -> None:
        """Once the first charts are painted, do what would have delayed them."""
        snapshot = self.session.snapshot
        if self.session.painter.idle and (snapshot.has_curves or not snapshot.pending):
            self._starting = False
            self.set_timer(_FRAME_SECONDS, self._monitor.release)
            self.set_timer(_FRAME_SECONDS, _import_other_pages)
            if self._notices:
                self._toast("\n".join(map(safe, self._notices)))

    def action_help(self) -> None:
        if isinstance(self.screen, HelpPage):
            self.pop_screen()
        else:
            self.push_screen(HelpPage(self.session))

    def action_theme(self) -> None:
        self.theme = self.session.theme = "light" if self.current_theme.dark else "dark"

    async def action_palette(self) -> None:
        from tsmon.ui.palette import Palette

        if self.screen is self.page and self.page.prompt is None:
            await self.push_screen(Palette(self.page))

    def action_repaint(self) -> None:
        self.repaint()

    def action_suspend(self) -> None:
        self.action_suspend_process()

    def _handle_exception(self, error: Exception) -> None:
        """End the app, and keep the error for the command to print in one line."""
        self.failure = self.failure or error
        self.exit(return_code=1)


def _import_other_pages() -> None:
    """Import the run and compare pages, so that the key that first opens one need not wait."""
    import_module("tsmon.ui.pages.run")
    import_module("tsmon.ui.pages.compare")
