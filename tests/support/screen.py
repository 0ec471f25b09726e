"""Drives the real app, and reads what it sends the terminal."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events
from textual.drivers.headless_driver import HeadlessDriver
from textual.keys import _character_to_key

from tests.support.display import Display
from tsmon.monitor.monitor import Monitor
from tsmon.settings import Settings
from tsmon.ui.app import WatchApp
from tsmon.ui.widgets.chart_grid import ChartGrid

SIZES = [(80, 24), (160, 48)]
TINY = (40, 12)


class Recorder(HeadlessDriver):
    is_headless = False

    def start_application_mode(self):
        self.sent = ""
        self.display = Display(self._size)
        super().start_application_mode()

    def write(self, data):
        self.sent += data
        self.display.feed(data)


def _has_work(screen):
    if any(node.message_queue_size for node in screen.walk_children(with_self=True)):
        return True
    # Textual paints a screen in the background through the top one, and leaves it marked dirty.
    is_dirty = screen._repaint_required or screen._dirty_widgets
    return screen._layout_required or (is_dirty and screen is screen.app.screen)


class Screen:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.driver = app, pilot, app._driver

    @property
    def rows(self):
        return self.driver.display.rows

    @property
    def text(self):
        return self.driver.display.text

    @property
    def unwrapped(self):
        return " ".join(self.text.split())

    def row(self, text):
        return next((row for row in self.rows if text in row), "")

    @property
    def choice(self):
        """A picker's highlighted row, which lies below that of the page."""
        return next(row for row in reversed(self.rows) if "▶" in row)

    def place_of(self, text):
        row = self.row(text)
        return row.index(text), self.rows.index(row)

    async def until(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not condition():
            assert self.app.failure is None, repr(self.app.failure)
            assert time.monotonic() < deadline, f"never came to hold on this screen:\n{self.text}"
            await asyncio.sleep(0.002)

    async def shows(self, *texts, seconds=30):
        """A message with a path in it wraps at a place that depends on the temporary folder."""
        await self.until(
            lambda: all(text in self.text or text in self.unwrapped for text in texts), seconds
        )

    def send(self, *keys):
        """All at once. A key is a character, or Textual's name for it."""
        for key in keys:
            character = " " if key == "space" else key
            if len(character) == 1:
                self.app.post_message(events.Key(_character_to_key(character), character))
            else:
                self.app.post_message(events.Key(key, None))

    async def press(self, *keys):
        """Each key, and then the charts that it asks for."""
        for key in keys:
            self.send(key)
            await self.settle()

    async def type(self, text):
        await self.press(*text)

    async def mouse(self, place, *kinds):
        for kind in kinds:
            self.app.post_message(kind(None, *place, 0, 0, 1, shift=False, meta=False, ctrl=False))
        await self.settle()

    async def click(self, place):
        await self.mouse(place, events.MouseDown, events.MouseUp)

    async def resize(self, size):
        self.driver._size = size
        self.driver.display.resize(size)
        self.app.post_message(events.Resize.from_dimensions(size, None))
        await self.until(lambda: self.app.screen.outer_size == size)
        await self.settle()

    def _screens_in_view(self):
        """Behind a picker or the palette, the page shows too."""
        return [screen for screen in self.app.screen_stack if screen.is_current]

    def _is_busy(self):
        waiting = self.app._redraw_due or self.app.message_queue_size
        return waiting or any(map(_has_work, self._screens_in_view())) or self._lacks_a_picture()

    def _lacks_a_picture(self):
        painter = self.app.session.painter
        grids = [grid for grid in self.app.screen.walk_children(ChartGrid) if grid.display]
        # One that lies below the last row is not drawn.
        grids = [grid for grid in grids if grid.region.overlaps(self.app.screen.region)]
        grids = [grid for grid in grids if grid._drawn_size]
        shown = {
            grid.orders[name].request: box.picture
            for grid in grids
            for name, box in grid.boxes.items()
        }
        if not shown:
            return False
        return not painter.idle or any(painter.get(job) is not shown[job] for job in shown)

    async def settle(self):
        """Until all input is handled, and its effects are on the screen."""
        handled = asyncio.Event()
        self.app.call_later(handled.set)
        await self.until(handled.is_set)
        await self.until(lambda: not self._is_busy())
        assert "internal error" not in self.text, self.text


@asynccontextmanager
async def watching(
    path, size=(80, 24), *, also=(), loaded=True, settings=None, view_file=None, **options
):
    settings = settings or Settings(interval=0.05)
    monitor = options.pop("monitor", None) or Monitor([path, *also], settings, **options)
    app = WatchApp("outputs", settings, monitor, view_file=view_file)
    app.driver_class = Recorder
    async with app.run_test(size=size, headless=False, notifications=True) as pilot:
        screen = Screen(app, pilot)
        if loaded:
            await screen.until(lambda: not app.session.snapshot.pending)
            await screen.settle()
        yield screen
    app.dispatcher.close(5)
    assert app.failure is None, repr(app.failure)
