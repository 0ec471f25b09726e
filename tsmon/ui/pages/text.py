"""Pages of text: the help, and the rules' manual."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest

from textual.app import ComposeResult

from tsmon.health import manual
from tsmon.model.report import Finding
from tsmon.text.lines import BLANK, Line, fit, join, line, wrap
from tsmon.ui import keys
from tsmon.ui.pages.page import Page
from tsmon.ui.session import Session
from tsmon.ui.widgets.scrolling import TextView, labelled

_NARROWEST_COLUMN, _WIDEST_COLUMN = 38, 48
_MOST_COLUMNS = 4
_GAP = 2
_LABEL_WIDTH = len("PgUp PgDn ")


class Text(TextView):
    def __init__(
        self, session: Session, text: Callable[[int], Sequence[Line]], subject: Callable[[], object]
    ) -> None:
        super().__init__(session)
        self._text_for = text
        self._subject = subject

    def subject(self) -> object:
        return self._subject()

    def text(self, width: int) -> Sequence[Line]:
        return self._text_for(width)


class TextPage(Page):
    """A page of text, which is made again when what `subject` gives has changed."""

    def __init__(
        self,
        session: Session,
        text: Callable[[int], Sequence[Line]],
        subject: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__(session)
        self._text = Text(session, text, subject)

    def hints(self) -> Sequence[str]:
        return ["back", "↑↓ scroll"]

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
    """Return the manual page of a finding's rule, or without a finding the list of all rules."""
    if finding is None:
        return TextPage(session, manual.index)
    return TextPage(session, lambda width: manual.page(finding.rule, width))


@lru_cache(maxsize=1)
def _help(width: int) -> list[Line]:
    """Return the help: the main keys, the symbols, and below them all other keys."""
    main = [keys.BY_ACTION[action] for action in keys.MAIN_ACTIONS]
    first = {"Main keys": _texts(main), "Symbols": keys.LEGEND}
    others = {
        title: _texts(entry for entry in entries if entry not in main)
        for title, entries in keys.SECTIONS.items()
    }
    further = [line(("More keys. `:` finds each of them by name.", "dim")), BLANK]
    mouse = wrap(keys.MOUSE, width, "dim")
    return [*_in_columns(first, width), *further, *_in_columns(others, width), *mouse]


def _texts(entries: Iterable[keys.Key]) -> dict[str, str]:
    return {_label(entry): entry.brief for entry in entries}


def _in_columns(sections: Mapping[str, Mapping[str, str]], width: int) -> list[Line]:
    """Return some sections in columns. Each goes below the shortest one."""
    count = max(1, min(_MOST_COLUMNS, (width + _GAP) // _NARROWEST_COLUMN))
    column_width = min(_WIDEST_COLUMN, (width + _GAP) // count)
    columns: list[list[Line]] = [[] for _ in range(count)]
    for title, texts in sections.items():
        min(columns, key=len).extend(_section(title, texts, column_width - _GAP))
    rows = zip_longest(*columns, fillvalue=BLANK)
    return [_trimmed(join((fit(part, column_width) for part in row), BLANK)) for row in rows]


def _trimmed(row: Line) -> Line:
    while row and not row[-1].text.strip():
        row = row[:-1]
    return row


def _label(entry: keys.Key) -> str:
    """Return one key for each thing that an action does. docs/keys.md has the others."""
    labels = list(entry.first_keys.values())
    if len(labels) > 2:
        return f"{labels[0]}-{labels[-1]}"
    both = " ".join(labels)
    return both if len(both) < _LABEL_WIDTH else labels[0]


def _section(title: str, texts: Mapping[str, str], width: int) -> list[Line]:
    lines = [line((title, "bold"))]
    for label, text in texts.items():
        lines += labelled(label, "accent", text, _LABEL_WIDTH, width)
    return [*lines, BLANK]
