"""Pages of text: the help, and the rules' manual."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from textual.app import ComposeResult

from tsmon.health import manual
from tsmon.model.verdict import Finding
from tsmon.text.lines import BLANK, Line, line, wrap
from tsmon.ui import keys
from tsmon.ui.pages.page import Page
from tsmon.ui.session import Session
from tsmon.ui.widgets.scrolling import TextView, labelled

_WIDEST = 110
_WIDEST_LABEL = 24


class Text(TextView):
    def __init__(self, session: Session, text: Callable[[int], Sequence[Line]]) -> None:
        super().__init__(session)
        self._text_for = text

    def text(self, width: int) -> Sequence[Line]:
        return self._text_for(width)


class TextPage(Page):
    def __init__(self, session: Session, text: Callable[[int], Sequence[Line]]) -> None:
        super().__init__(session)
        self._text = Text(session, text)

    def compose(self) -> ComposeResult:
        yield self._text
        yield self.footer

    @property
    def steered(self) -> Text:
        return self._text

    @property
    def listener(self) -> Text:
        return self._text


class HelpPage(TextPage):
    def __init__(self, session: Session) -> None:
        super().__init__(session, _help)


def explanation(session: Session, finding: Finding | None) -> TextPage:
    """The manual of a finding's rule. Without a finding, the list of all rules."""
    if finding is None:
        return TextPage(session, manual.index)
    return TextPage(session, lambda width: manual.page(finding.rule, width))


@lru_cache(maxsize=1)
def _help(width: int) -> list[Line]:
    width = min(width, _WIDEST)
    lines: list[Line] = []
    for title, entries in keys.SECTIONS.items():
        lines += _section(title, {entry.label: entry.text for entry in entries}, width)
    lines += _section("Symbols", keys.LEGEND, width)
    lines += [line(("Mouse", "bold")), *wrap(keys.MOUSE, width, lead=line("  ")), BLANK]
    return [*lines, line(("Rules", "bold")), *manual.index(width)]


def _section(title: str, texts: Mapping[str, str], width: int) -> list[Line]:
    column = min(_WIDEST_LABEL, width // 3) + len("   ")
    lines = [line((title, "bold"))]
    for label, text in texts.items():
        lines += labelled(f"  {label}", "accent", text, column, width)
    return [*lines, BLANK]
