"""The row of a run's tabs."""

from collections.abc import Collection, Mapping

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Tab, Tabs
from textual.widgets._tabs import Underline

from tsmon.text.lines import BLANK, Line, line, squeeze, width_of
from tsmon.ui import keys
from tsmon.ui.session import Session
from tsmon.ui.widgets.panel import Caption

_LONGEST_FILTER = 16
_PADDING, _LEAST_PADDING = 2, 1


class TabBar(Tabs, can_focus=False):
    """The tabs with their number keys, and the filter of metrics at the right edge."""

    def __init__(self, session: Session, active: str) -> None:
        self._by_name = {name: Tab(Content(), id=name) for name in keys.TABS}
        super().__init__(*self._by_name.values(), active=active)
        self._filter: Line = BLANK
        self._filter_caption = Caption(session, lambda _: [self._filter])

    def compose(self) -> ComposeResult:
        """Yield the tabs without Textual's three containers, which make a run slow to open."""
        yield Horizontal(*self._by_name.values(), id="tabs-list")
        yield Underline()
        yield self._filter_caption

    def label(self, titles: Mapping[str, str], active: str, filter_text: str, width: int) -> None:
        """Label the tabs with as many of their titles as fit, and show the filter."""
        self._filter = BLANK
        if filter_text:
            self._filter = line((f"/{squeeze(filter_text, _LONGEST_FILTER)} ", "accent"))
        self._filter_caption.styles.width = width_of(self._filter)
        padding = _PADDING if _width(titles, titles.keys()) <= width else _LEAST_PADDING
        # The last tabs show only their numbers where the titles do not all fit beside the filter.
        titled = list(titles)
        room = width - width_of(self._filter)
        while titled and _width(titles, {*titled, active}, padding) > room:
            titled.pop()
        for name, tab in self._by_name.items():
            tab.display = name in titles
        self._set_labels(titles, titled, active, padding)

    def _set_labels(
        self, titles: Mapping[str, str], titled: Collection[str], active: str, padding: int
    ) -> None:
        """Label each tab with its number, and its title if it is active or in `titled`."""
        for name, title in titles.items():
            number = keys.TABS.index(name) + 1
            if name == active:
                label = Content(f"{number} {title}")
            elif name in titled:
                label = Content.assemble((f"{number} ", "$faint"), (title, "$dim"))
            else:
                label = Content.styled(str(number), "$dim")
            tab = self._by_name[name]
            if not tab.label.is_same(label):
                tab.label = label
            tab.styles.width = label.cell_length + padding
            tab.styles.padding = (0, padding - 1, 0, 1)


def _width(titles: Mapping[str, str], titled: Collection[str], padding: int = _PADDING) -> int:
    """Return the width of the bar if the `titled` tabs have a title, and the rest a number."""
    numbers = len(titles) * (1 + padding)
    return numbers + sum(1 + len(titles[name]) for name in titled)
