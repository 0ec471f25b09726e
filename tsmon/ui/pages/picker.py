"""Choose one of many names by typing."""

from collections.abc import Callable, Mapping

from textual.app import ComposeResult
from textual.content import Content
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import OptionList

from tsmon.query.fields import ALIASES
from tsmon.query.filter import matching_names
from tsmon.text.lines import BLANK, Line, Span, fit, line, width_of, wrap
from tsmon.text.names import shortened
from tsmon.text.safe import cells, safe
from tsmon.ui.pages.page import Page
from tsmon.ui.session import Session
from tsmon.ui.widgets.panel import Caption, to_strip
from tsmon.ui.widgets.prompt import Prompt
from tsmon.ui.widgets.scrolling import highlighted

_MOST_ROWS = 12
_DASH = Span("─", "accent")


class ChoiceList(OptionList, can_focus=False):
    """The list of names. The prompt keeps the focus, so the page steers this."""

    def move(self, amount: int) -> None:
        self.highlighted = (self.highlighted or 0) + amount

    def move_page(self, direction: int) -> None:
        self.move(direction * max(1, self.outer_size.height - 1))

    def move_to_edge(self, direction: int) -> None:
        self.move(direction * self.option_count)

    def on_mouse_scroll_up(self) -> None:
        self.move(-1)

    def on_mouse_scroll_down(self) -> None:
        self.move(1)

    def render_line(self, y: int) -> Strip:
        """Return a row, with the highlighted one styled like the selected row of other lists."""
        strip = super().render_line(y)
        if self.scroll_offset.y + y != self.highlighted:
            return strip
        row = highlighted(line(strip.text[1:]), strip.cell_length)
        return to_strip(row, self.app).apply_meta({"option": self.highlighted})


class Picker(Page, ModalScreen[None]):
    """Lets the user pick one of many names by typing, and passes it to `choose`.

    `choices` maps each name to a few words about it. The picker takes the foot of the screen, and
    the page that it was opened from stays in view above. An `explanation` is shown whole between
    the title and the choices.
    """

    COVERS = False
    BLANK = False

    def __init__(
        self,
        session: Session,
        title: str,
        choices: Mapping[str, str],
        choose: Callable[[str], None],
        explanation: str = "",
    ) -> None:
        super().__init__(session)
        self._title = title
        self._choices = choices
        self._names = tuple(map(safe, choices))
        self._choose = choose
        self._explanation = explanation
        self._matches = list(choices)
        self._listed_for: object = None
        self._rows_in_view = 0
        self._list = ChoiceList()
        self._header = Caption(session, self._header_lines)
        self._question = self.prompt = Prompt(
            session,
            label=f"{title} " if title.endswith("?") else f"{title}: ",
            hint="↑↓ choose  Enter accept  Esc cancel",
            change=self._narrow,
        )

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._list
        yield self._question

    @property
    def steered(self) -> ChoiceList:
        return self._list

    def fill(self, width: int, height: int) -> None:
        """Size the header and the list, and list the matches again if they have changed."""
        rows = self._rows_in_view = min(len(self._choices), _MOST_ROWS, max(1, height // 2))
        header_rows = 1 + len(self._explanation_lines(width))
        self.place(self._header, height=header_rows + (0 if self._matches else max(1, rows)))
        self.place(self._list, shown=bool(self._matches), height=max(1, rows))
        if self._listed_for != (self._matches, width):
            index = self._list.highlighted or 0
            self._list_matches(width)
            self._list.highlighted = index

    def _list_matches(self, width: int) -> None:
        """Fill the list with the choices that match what has been typed."""
        self._listed_for = self._matches, width
        longest = max((cells(safe(name)) for name in self._matches), default=0)
        column = min(longest, width // 2)
        self._list.set_options(self._option(name, column, width) for name in self._matches)
        self._list.refresh()

    def _option(self, name: str, column: int, width: int) -> Content:
        """Return a name's row. The words about it start at `column`, unless the name is longer."""
        text = shortened(self._names, width * 2 // 3)[safe(name)]
        padding = " " * (column - cells(text))
        return Content.assemble(f"  {text}{padding}  ", (safe(self._choices[name]), "$dim"))

    def _header_lines(self, width: int) -> list[Line]:
        """Return the title, the explanation, and a last line for when nothing matches.

        `fill` makes the header too short for that line while there are matches.
        """
        position = BLANK
        if len(self._matches) > self._rows_in_view:
            position = line((f" {(self._list.highlighted or 0) + 1}/{len(self._matches)} ", "dim"))
        title = (_DASH, *line((f" {self._title} ", "bold")))
        rule = (*fit(title, width - width_of(position) - 1, _DASH), *position, _DASH)
        return [rule, *self._explanation_lines(width), line(("  Nothing matches.", "dim"))]

    def _explanation_lines(self, width: int) -> list[Line]:
        return wrap(self._explanation, width - 1, lead=line("  ")) if self._explanation else []

    def _narrow(self, text: str) -> None:
        """List only the names that match what was typed."""
        typed = text.casefold().strip()
        meant = ALIASES.get(typed, typed)
        matches = [*matching_names(self._choices, typed), *matching_names(self._choices, meant)]
        # A name that is typed in full comes first.
        self._matches = sorted(dict.fromkeys(matches), key=lambda name: name.casefold() != meant)
        self._list_matches(self.app.size.width)
        self._list.highlighted = 0

    def on_prompt_closed(self, message: Prompt.Closed) -> None:
        message.prevent_default()
        self._close(self._list.highlighted if message.accepted else None)

    def on_option_list_option_selected(self, message: OptionList.OptionSelected) -> None:
        self._close(message.option_index)

    def _close(self, chosen: int | None) -> None:
        if chosen is not None:
            self._choose(self._matches[chosen])
        self.dismiss()
