"""Textual's command palette, in which every action and run can be found by name."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.command import CommandInput, CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.dom import DOMNode

from tsmon.model.report import Report
from tsmon.output.run_state import state_word
from tsmon.query.filter import matching_names
from tsmon.text.safe import safe
from tsmon.ui import keys
from tsmon.ui.pages.page import Page
from tsmon.ui.pages.run import RunPage

# The list is built anew at each key, and more than these are narrowed down by typing.
_MOST_LISTED = 60
_NAME_WIDTH = 48


class _Command(NamedTuple):
    name: str
    remark: str
    call: Callable[[], object]

    @property
    def shown(self) -> Text:
        """Not a string, which Textual would take for markup."""
        return Text.assemble(safe(self.name).ljust(_NAME_WIDTH), "  ", (self.remark, "italic"))


class Commands(Provider):
    async def startup(self) -> None:
        page = self.screen
        assert isinstance(page, Page)
        self._page = page
        self._commands = [*self._actions(), *self._runs()]

    async def discover(self) -> Hits:
        for command in self._commands[:_MOST_LISTED]:
            yield DiscoveryHit(command.shown, command.call, text=safe(command.name))

    async def search(self, query: str) -> Hits:
        """Each word must occur, as in a filter. Of the names that match, the shortest is best."""
        found = [one for one in self._commands if matching_names([one.name], query)]
        found.sort(key=lambda command: len(command.name))
        for command in found[:_MOST_LISTED]:
            yield Hit(1 / len(command.name), command.shown, command.call, text=safe(command.name))

    def _actions(self) -> Iterator[_Command]:
        """Those that the page below has, with the key that does the same."""
        owners = {binding.action: node for node, binding, *_ in self._page.active_bindings.values()}
        for name, key, call in keys.commands():
            if call in owners:
                yield _Command(name, key, partial(self._act, call, owners[call]))

    def _runs(self) -> Iterator[_Command]:
        for report in self._page.session.snapshot.reports:
            name = f"open {report.run.name}"
            yield _Command(name, state_word(report), partial(self._open, report))

    async def _act(self, call: str, owner: DOMNode) -> None:
        await self._page.app.run_action(call, owner)
        self._page.session.outdate()

    def _open(self, report: Report) -> None:
        session, app = self._page.session, self._page.app
        place = session.place_of(report.run.path)
        if place is not None:
            session.select(place)
        if isinstance(self._page, RunPage):
            app.pop_screen()
        app.push_screen(RunPage(session, report))


class Palette(CommandPalette):
    def __init__(self) -> None:
        super().__init__([Commands], placeholder="an action or a run")

    def on_mount(self, _: events.Mount) -> None:
        self.add_class("-ready")  # Or keys that are typed ahead would find no field.
        field = self.query_one(CommandInput)
        field.cursor_blink = False  # An idle screen sends nothing.
        field.restrict = r"[^\x00-\x1f\x7f-\x9f]*"  # A paste can hold escape codes.
