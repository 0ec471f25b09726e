"""Textual's command palette, which finds every action and run by name, and takes numbers."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.command import (
    Command,
    CommandInput,
    CommandList,
    CommandPalette,
    DiscoveryHit,
    Hit,
    Hits,
    Provider,
)
from textual.dom import DOMNode

from tsmon.model.report import Report
from tsmon.output.run_state import state_word
from tsmon.query.filter import matching_names
from tsmon.text.safe import safe
from tsmon.ui import keys
from tsmon.ui.pages.page import Page
from tsmon.ui.pages.run import RunPage
from tsmon.ui.saving import save_chart
from tsmon.ui.typed import Typed, typed_action

# The list is built anew at each key, and more than these are narrowed down by typing.
_MOST_LISTED = 60
_NAME_WIDTH = 44
# No command that is found by its name scores as much.
_FIRST_SCORE = 2
_WITH_NUMBERS = {"go to a step": "5000", "set the y range": "y 0.8 0.9"}


class _Command(NamedTuple):
    """One line of the palette."""

    name: str
    remark: str
    call: Callable[[], Awaitable[None]]

    @property
    def shown(self) -> Text:
        """The line as `Text`, since Textual would take a string for markup."""
        return Text.assemble(safe(self.name).ljust(_NAME_WIDTH), "  ", (self.remark, "italic"))


class PaletteCommands(Provider):
    """Offers the actions of the page below the palette, and each run."""

    async def startup(self) -> None:
        page = self.screen
        assert isinstance(page, Page)
        self._page = page
        self._commands = [*self._actions(), *self._saving(), *self._runs(), *self._lessons()]

    async def discover(self) -> Hits:
        for command in self._commands[:_MOST_LISTED]:
            yield DiscoveryHit(command.shown, command.call, text=safe(command.name))

    async def search(self, query: str) -> Hits:
        """Yield the commands whose name holds each word of the query, the shortest first."""
        found = [command for command in self._commands if matching_names([command.name], query)]
        found.sort(key=lambda command: len(command.name))
        if typed := typed_action(query, self._page):
            first = _Command(typed.name, "", partial(_do, self._page, typed))
            yield Hit(_FIRST_SCORE, first.shown, first.call, text=safe(first.name))
        for command in found[:_MOST_LISTED]:
            yield Hit(1 / len(command.name), command.shown, command.call, text=safe(command.name))

    def _actions(self) -> Iterator[_Command]:
        """Yield a command for each action of the page, with the key that does the same."""
        owners = self._owners()
        for name, key, call in keys.commands():
            if call in owners:
                yield _Command(name, key, partial(self._act, call))

    def _owners(self) -> dict[str, DOMNode]:
        """Return the actions that the page has at this moment, each with the node that does it."""
        return {binding.action: node for node, binding, *_ in self._page.active_bindings.values()}

    def _saving(self) -> Iterator[_Command]:
        """Yield the command that saves the chart in focus, if there is one. It has no key."""
        if self._page.charts:
            saving = Typed("save the chart as a figure", partial(save_chart, self._page))
            yield _Command(saving.name, "SVG", partial(_do, self._page, saving))

    def _runs(self) -> Iterator[_Command]:
        """Yield a command that opens each run."""
        for report in self._page.session.snapshot.reports:
            name = f"open {report.run.name}"
            yield _Command(name, state_word(report), partial(self._open, report))

    def _lessons(self) -> Iterator[_Command]:
        """Yield a command for each action that takes a number, which only says how to type it."""
        for name, example in _WITH_NUMBERS.items():
            lesson = partial(self._page.session.tell, f"To {name}, type :{example} and Enter.")
            yield _Command(name, example, partial(_do, self._page, Typed(name, lesson)))

    async def _act(self, call: str) -> None:
        """Do an action, unless keys that came after a click on it have left its page or tab."""
        if self._page.is_active and (owner := self._owners().get(call)):
            await self.app.run_action(call, owner)
            self._page.session.outdate()

    async def _open(self, report: Report) -> None:
        """Select a run and open its page, in place of another run's page if one is open."""
        if not self._page.is_active:
            return
        session, app = self._page.session, self._page.app
        place = session.place_of(report.run.id)
        if place is not None:
            session.select(place)
        if isinstance(self._page, RunPage):
            app.pop_screen()
        app.push_screen(RunPage(session, report))


async def _do(page: Page, typed: Typed) -> None:
    """Carry out a typed command and redraw, if its page is still the active one."""
    if page.is_active:
        typed.call()
        page.session.outdate()


class Palette(CommandPalette):
    BINDINGS: ClassVar = [Binding("enter", "run_highlighted", show=False, priority=True)]

    def __init__(self, page: Page) -> None:
        super().__init__(
            [PaletteCommands], placeholder="type an action, a run, a step, or y LOW HIGH"
        )
        self._page = page

    def on_mount(self, _: events.Mount) -> None:
        self.add_class("-ready")  # Or keys that are typed ahead would find no field.
        field = self.query_one(CommandInput)
        field.cursor_blink = False  # An idle screen sends nothing.
        field.restrict = r"[^\x00-\x1f\x7f-\x9f]*"  # A paste can hold escape codes.

    async def action_run_highlighted(self) -> None:
        """Close the palette and run its command. Textual would run it behind the waiting keys."""
        listed = self.query_one(CommandList)
        option = listed.highlighted_option
        # The list follows the keys with a delay, so a number is read from the field itself.
        typed = typed_action(self.query_one(CommandInput).value, self._page)
        if typed and not listed.highlighted:
            self.dismiss()
            await _do(self._page, typed)
        elif isinstance(option, Command):
            self.dismiss()
            await option.hit.command()
