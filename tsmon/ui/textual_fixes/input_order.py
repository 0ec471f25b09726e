"""Makes keys and clicks take effect in the order in which they came.

Textual hands a key to the focused widget and goes on to the next key at once. The key's binding
runs only when the key has bubbled back to the app, behind all the input that waits. Over a slow
link `/qwen` arrives in one piece, and its `q` would quit before the prompt has opened.
"""

import asyncio
import contextlib

from textual import events
from textual.app import App
from textual.errors import NoWidget
from textual.keys import _character_to_key
from textual.widget import Widget
from textual.worker import WorkerError

_INPUTS = (
    events.Key,
    events.Paste,
    events.MouseDown,
    events.MouseUp,
    events.MouseScrollUp,
    events.MouseScrollDown,
)
# A widget that has failed never answers, and the app must still get to its exit.
_PATIENCE_SECONDS = 2.0


class OrderedApp(App[None], inherit_bindings=False):
    """An app that is done with one input before it takes the next."""

    def before_input(self, event: events.Event) -> None:
        """Called before anything handles a key, a paste, a click or a turn of the wheel."""

    def after_input(self) -> None:
        """Called once it has had all of its effects."""

    async def on_event(self, event: events.Event) -> None:
        """Handle an event. For the user's input, wait until it has had its effect.

        The next key then acts on the screen that this one left.
        """
        if not isinstance(event, _INPUTS) or event.is_forwarded:
            await super().on_event(event)
            return
        if self.return_code is not None:
            return
        self.before_input(event)
        target, focused = self._target_of(event), self.focused
        if not await self._run_binding(event):
            await super().on_event(event)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await _messages_handled(target)
                await self._searches_done()
                if self.focused is not focused:
                    # Another page or tab: keys such as PgDn need it to know its size.
                    await self.screen.wait_for_refresh()
        self.after_input()

    async def _searches_done(self) -> None:
        """Wait for the palette's searches, so that Enter meets the results of what was typed."""
        while searches := [worker for worker in self.workers if not worker.is_finished]:
            with contextlib.suppress(WorkerError):
                await searches[0].wait()

    def on_key(self, event: events.Key) -> None:
        """Drop a key that bubbles back: it had no binding, and must find none on a later page."""
        event.prevent_default()

    def on_app_blur(self, event: events.AppBlur) -> None:
        """Ignore a change of window, at which Textual would drop the focus and send the screen."""
        event.prevent_default()

    def _target_of(self, event: events.Event) -> Widget:
        if isinstance(event, events.MouseEvent):
            with contextlib.suppress(NoWidget):
                return self.get_widget_at(event.screen_x, event.screen_y)[0]
        return self.focused or self.screen

    async def _run_binding(self, event: events.Event) -> bool:
        """Run the action that a key is bound to, and return whether there was one."""
        if not isinstance(event, events.Key):
            return False
        key = event.key
        if event.is_printable and event.character:
            key = _character_to_key(event.character)  # The keypad's keys have names of their own.
        return await self._check_bindings(key, priority=True) or await self._check_bindings(key)


async def _messages_handled(widget: Widget) -> None:
    """Wait until a widget's messages have bubbled up to its screen."""
    for node in widget.ancestors_with_self:
        while isinstance(node, Widget) and node.message_queue_size:
            reached = asyncio.Event()
            if not node.call_later(reached.set):
                break  # It is being removed.
            await reached.wait()
