"""A run's flags and notes with their advice, the files that could not be read, and its starts."""

from collections.abc import Sequence

from textual.geometry import Offset, clamp

from tsmon.model.report import Finding, Report
from tsmon.model.restarts import attempts_of
from tsmon.output.diagnosis import finding_lines, problem_lines
from tsmon.output.life import life_table
from tsmon.text.lines import BLANK, Line, line, plain, width_of, wrap
from tsmon.ui import keys
from tsmon.ui.tabs.base import RunTab, ShowChart, remark
from tsmon.ui.widgets.panel import indented
from tsmon.ui.widgets.scrolling import Scrolling, highlighted

_WIDEST = 120


class FlagsTab(RunTab, Scrolling):
    """A text in blocks, one of them selected. A block that does not fit is scrolled by lines."""

    BINDINGS = keys.bindings("open")
    HINTS = ("open", "explain", "copy_diagnosis")

    _selected = 0
    _text_for: object = None
    _text: Sequence[Line] = ()
    _blocks: Sequence[range] = ()
    """The lines of the text that each finding or problem takes."""

    def title(self, name: str) -> str:
        count = len(self.report.findings) + len(self.report.run.problems)
        return f"{name} ({count})" if count else name

    @property
    def finding(self) -> Finding | None:
        """The selected finding, or None while something else is selected."""
        findings = self.report.findings
        return findings[self._selected] if self._selected < len(findings) else None

    def draw(self, width: int, height: int) -> Sequence[Line]:
        """Return the part of the findings and problems in view, with one highlighted."""
        wanted = width, self.report, self.session.snapshot.problems
        if wanted != self._text_for:
            self._text_for = wanted
            self._make_text(min(width - 2, _WIDEST))
        self.set_length(len(self._text))
        if not self._blocks:
            return remark("No flags. `e` lists what tsmon looks for.", width)
        self._selected = min(self._selected, len(self._blocks) - 1)
        block = self._blocks[self._selected]
        if block.stop <= self.top or block.start >= self.top + self.room:
            self._select(self._selected)
        text = [indented(row) for row in self._text]
        text[block.start] = highlighted(self._text[block.start], width)
        return self.in_view(text, width)

    def _make_text(self, width: int) -> None:
        """Lay out a block of lines for each finding and problem, and for the restarts."""
        run = self.report.run
        parts = [finding_lines(finding, width) for finding in self.report.findings]
        parts += [problem_lines(problem, width, run) for problem in run.problems]
        # The overview has one line for all the problems that belong to no run.
        parts += [problem_lines(problem, width) for problem in self.session.snapshot.problems]
        if len(attempts_of(self.report)) > 1:
            parts.append(_life(self.report, width))
        text: list[Line] = []
        blocks = []
        for part in parts:
            if text:
                text.append(BLANK)
            lines = [folded for row in part for folded in _folded(row, width)]
            blocks.append(range(len(text), len(text) + len(lines)))
            text += lines
        self._text, self._blocks = text, blocks

    def _select(self, index: int) -> None:
        """Select a block, and bring as much of it into view as fits, from its start."""
        self._selected = clamp(index, 0, len(self._blocks) - 1)
        block = self._blocks[self._selected]
        end = block.stop + 1  # The blank line after it takes the sign that more lies below.
        self.scroll_to_line(min(max(self.top, end - self.room), block.start))

    def move(self, amount: int) -> None:
        """Select the next or the previous block, after scrolling through a long one."""
        if not self._blocks:
            return
        block, before = self._blocks[self._selected], self.top
        goes_on_below = amount > 0 and block.stop >= self.top + self.room
        goes_on_above = amount < 0 and block.start < self.top
        if goes_on_below or goes_on_above:
            self.scroll_to_line(self.top + amount)
        is_last = self._selected == len(self._blocks) - 1
        if self.top == before and not (is_last and amount > 0):
            self._select(self._selected + amount)

    def move_page(self, direction: int) -> None:
        """Scroll by a page and select its first block. At an end, go to the edge."""
        before = self.top
        self.scroll_to_line(self.top + direction * self.page_length)
        if self.top == before:
            self.move_to_edge(direction)
        else:
            self._selected = self._block_at(self.top)

    def move_to_edge(self, direction: int) -> None:
        self.scroll_to_line(direction * len(self._text))
        self._selected = self._block_at(direction * len(self._text))

    def click(self, at: Offset) -> None:
        self._selected = self._block_at(self.top + at.y)

    def _block_at(self, line_number: int) -> int:
        """Return the first block that ends after a line, or else the last."""
        for index, block in enumerate(self._blocks):
            if line_number < block.stop:
                return index
        return max(0, len(self._blocks) - 1)

    def action_open(self) -> None:
        if self.finding:
            self.post_message(ShowChart(self.finding.metric, self.finding.first_step))


def _life(report: Report, width: int) -> list[Line]:
    title = line(("↻ ", "note"), (f"{len(attempts_of(report))} starts", "bold"))
    return [title, *(indented(row, 2) for row in life_table(report, width - 2))]


def _folded(row: Line, width: int) -> list[Line]:
    """Wrap the last span of a line that is too wide, as the command to resume with can be."""
    if width_of(row) <= width:
        return [row]
    start, end = row[:-1], row[-1]
    below = wrap(end.text.strip(), width, end.style, line("    "))
    return [start, *below] if plain(start).strip() else below
