"""Drives the real app, and reads what is on its screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from tests.display import Display
from tsmon.monitor.monitor import Monitor
from tsmon.settings import Settings
from tsmon.ui.app import WatchApp

SIZES = [(80, 24), (160, 48)]


class Watched(WatchApp):
    """Sends a Display what it would send a terminal."""

    def on_load(self):
        self.shown = Display((1, 1))

    def on_resize(self, event):
        self.shown.resize(event.size)

    def _display(self, screen, update):
        if update is not None and not self._batch_count:
            self.shown.feed(update.render_segments(self.console))


class Screen:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot
        self.display = app.shown

    @property
    def rows(self):
        return self.display.rows

    @property
    def text(self):
        return "\n".join(self.rows)

    @property
    def unwrapped(self):
        return " ".join(self.text.split())

    def row(self, text):
        return next((row for row in self.rows if text in row), "")

    async def until(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not condition():
            assert self.app.failure is None, repr(self.app.failure)
            assert time.monotonic() < deadline, f"never came to hold on this screen:\n{self.text}"
            await asyncio.sleep(0.01)

    async def shows(self, *texts, seconds=30):
        """A message with a path in it wraps at a place that depends on the temporary folder."""
        await self.until(
            lambda: all(text in self.text or text in self.unwrapped for text in texts), seconds
        )

    async def press(self, *keys):
        """Each key, and then the charts that it asks for."""
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def type(self, text):
        await self.press(*("space" if char == " " else char for char in text))

    async def settle(self):
        app = self.app
        await self.until(lambda: not app._redraw_due and app.painter.idle)
        app.redraw()
        await self.until(lambda: not app._redraw_due)
        await self.pilot.pause()
        assert "internal error" not in self.text, self.text


@asynccontextmanager
async def watching(path, size=(80, 24), loaded=True, settings=None, **options):
    settings = settings or Settings(interval=0.05)
    app = Watched("outputs", settings, Monitor([path], settings, **options))
    async with app.run_test(size=size, notifications=True) as pilot:
        screen = Screen(app, pilot)
        if loaded:
            await screen.until(lambda: not app.session.snapshot.pending)
            await screen.settle()
        yield screen
    app.dispatcher.close(5)
    assert app.failure is None, repr(app.failure)
