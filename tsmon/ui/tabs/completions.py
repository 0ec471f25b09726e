"""What the policy wrote in GRPO and the like, with the reward that each answer earned."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tsmon.formats.completions import FOLDER, Completion, has_reader
from tsmon.model.report import Report
from tsmon.output.diagnosis import problem_lines
from tsmon.sources.completions import Listing, Row, with_logged_rewards
from tsmon.text.lines import BLANK, Line, head, line, spread, squeeze, tail, wrap
from tsmon.text.numbers import counted, number
from tsmon.text.safe import safe
from tsmon.text.table import Heading, Layout
from tsmon.ui import keys
from tsmon.ui.completions_reader import CompletionsReader
from tsmon.ui.session import Session
from tsmon.ui.tabs.base import RunTab, ShowChoices, ShowText, remark
from tsmon.ui.widgets.panel import indented
from tsmon.ui.widgets.scrolling import RowList

_NONE_LOGGED = (
    f"This run has no {FOLDER} folder. TRL's GRPO and RLOO trainers write one with "
    "log_completions=True."
)
_NO_READER = (
    "This run has {files} of completions. To read them, install pyarrow beside tsmon: "
    "pip install pyarrow"
)
_ELSEWHERE = (
    "This run is on {host}, and completions are not sent over ssh. To read them, run `tsmon watch` "
    "there."
)
# A run that logs nothing else may still write these files, so they are looked at by the clock too.
_FRESH_SECONDS = 10
_LONGEST_TITLE = 12
_DIGITS = 3
# On a narrow screen, so many rewards keep their columns for longer than the prompt.
_MAIN_REWARDS = 2
# Wrapping takes about a second for this many characters, and nobody reads more.
_MOST_SHOWN = 200_000
_NEWEST = "step"

_Key = Callable[[Row], tuple[float, ...] | None]
_ORDERS: dict[str, tuple[str, _Key]] = {
    "length": ("shortest first, then by highest reward", lambda row: (row.length, -row.reward)),
    _NEWEST: ("newest first", lambda row: (-row.step,)),
    "reward": ("highest sum first", lambda row: (-row.reward, row.length)),
    "advantage": ("highest first", lambda row: _falling(row.advantage)),
}


class CompletionsTab(RunTab, RowList):
    BINDINGS = keys.bindings("open", "sort", "reverse", "cursor")
    HINTS = ("sort", "Enter read", "←→ step", "r reverse")
    HEADING_LINES = 2

    def __init__(self, session: Session, report: Report) -> None:
        super().__init__(session, report)
        self._reader: CompletionsReader | None = None
        self._order, self._reverse = _NEWEST, False
        self._listing: Listing | None = None
        self._listed: list[Row] = []
        self._rows: list[Row] = []
        """The listed rows in the chosen order."""
        self._rewards: list[str] = []

    @property
    def is_of_use(self) -> bool:
        return self.report.run.curves.reinforcement

    @property
    def path(self) -> Path:
        return self._rows[self.selected].file if self._rows else self.report.run.path

    @property
    def reader(self) -> CompletionsReader:
        if self._reader is None:
            self._reader = CompletionsReader(self.session.outdate)
        return self._reader

    def on_unmount(self) -> None:
        if self._reader:
            self._reader.stop()

    def count(self) -> int:
        return len(self._rows)

    def draw(self, width: int, height: int) -> Sequence[Line]:
        """Return a summary and the table, and ask the reader for a fresh listing."""
        run = self.report.run
        version = run.step, self.session.clock() // _FRESH_SECONDS
        listing = None if run.id.host else self.reader.listing(run.path, version)
        if listing is not self._listing:
            self._take(listing)
        lines = super().draw(width, height)
        return [self._summary(listing, width), *lines] if listing and self._rows else lines

    def _take(self, listing: Listing | None) -> None:
        """Show a new listing. The selection keeps to its completion, unless it is at the top."""
        selected = self._rows[self.selected] if self.selected else None
        self._listing = listing
        self._listed = with_logged_rewards(listing.rows if listing else (), self.report.run.metrics)
        self._rewards = list(dict.fromkeys(name for row in self._listed for name in row.rewards))
        self._sort()
        if selected in self._rows:
            self.select(self._rows.index(selected))

    def _sort(self) -> None:
        """Put the rows in the chosen order. Those without the value come last, even in reverse."""
        name = self._order.removeprefix("reward:")
        _, key = _ORDERS.get(self._order, ("", lambda row: _falling(row.rewards.get(name))))
        keyed = [(key(row), row) for row in self._listed]
        valued = [(value, row) for value, row in keyed if value is not None]
        valued.sort(key=lambda pair: pair[0], reverse=self._reverse)
        self._rows = [row for _, row in valued] + [row for value, row in keyed if value is None]
        self.select(0)

    def empty(self, width: int) -> Sequence[Line]:
        """Return the text that says why there is no completion to show."""
        if host := self.report.run.id.host:
            return remark(_ELSEWHERE.format(host=host), width)
        listing = self._listing
        if listing is None:
            return remark("Reading…", width)
        if listing.problems:
            found = problem_lines(listing.problems[0], width - 2, self.report.run)
            return [BLANK, *map(indented, found)]
        if listing.files and not has_reader():
            return remark(_NO_READER.format(files=counted(listing.files, "file")), width)
        return remark("Its files hold no completion." if listing.files else _NONE_LOGGED, width)

    def _summary(self, listing: Listing, width: int) -> Line:
        """Return the line above the table: its order or a problem, and the row's number."""
        place = line((f" {self.selected + 1}/{self.count()} ", "dim"))
        if listing.problems:
            (problem,) = problem_lines(listing.problems[0], width - 14, self.report.run, most=1)
            return spread(indented(problem), place, width)
        words = _ORDERS[self._order][0] if self._order in _ORDERS else "highest first"
        facts = [f"by {self._order}, {'reversed' if self._reverse else words}"]
        if listing.unread:
            facts.append(f"{counted(listing.unread, 'older file')} not read")
        return spread(line((f" {' · '.join(facts)}", "dim")), place, width)

    def table(self, rows: range, width: int) -> Sequence[Line]:
        """Return the heading and some rows. Several reward functions get a column each."""
        parts = self._rewards if len(self._rewards) > 1 else []
        prompt_width = width // 5
        headings = [
            Heading("STEP", right=True),
            Heading("REWARD", right=True),
            *(self._reward_heading(name, place) for place, name in enumerate(parts)),
            Heading("ADV", priority=1, right=True),
            Heading("CHARS", priority=4, right=True),
            Heading("PROMPT", priority=3),
            Heading("COMPLETION", shrinks_to=width // 4),
        ]
        cells = {index: _cells(self._rows[index], parts, prompt_width) for index in self.nearby}
        layout = Layout(headings, list(cells.values()), width - 1)
        lines = [layout.header(), *(layout.row(cells[index]) for index in rows)]
        return [indented(row) for row in lines]

    def _reward_heading(self, name: str, place: int) -> Heading:
        """Return the heading for one reward function, which stays if it is the sort key."""
        priority = 2 if place < _MAIN_REWARDS else 5 + place
        if self._order == f"reward:{name}":
            priority = 0
        short = name.removesuffix("_func").removesuffix("_reward")
        return Heading(squeeze(short, _LONGEST_TITLE), priority, right=True)

    def action_sort(self) -> None:
        choices = {name: words for name, (words, _) in _ORDERS.items()}
        choices |= {f"reward:{name}": "highest first" for name in self._rewards}
        self.post_message(ShowChoices("Sort by", choices, self._sort_by))

    def _sort_by(self, order: str) -> None:
        self._order, self._reverse = order, False
        self._sort()

    def action_reverse(self) -> None:
        self._reverse = not self._reverse
        self._sort()

    def action_cursor(self, direction: int) -> None:
        """Select the first row of the next earlier or later step."""
        if not self._rows:
            return
        here = self._rows[self.selected].step
        steps = [row.step for row in self._rows]
        beyond = [step for step in set(steps) if (step - here) * direction > 0]
        if beyond:
            self.select(steps.index(min(beyond, key=lambda step: abs(step - here))))

    def action_open(self) -> None:
        """Show the selected completion in full, on a page of its own."""
        if self._rows:
            row, reader = self._rows[self.selected], self.reader
            page = ShowText(
                text=lambda width: _in_full(row, reader.whole(row), width),
                subject=lambda: reader.whole(row),
            )
            self.post_message(page)


def _falling(value: float | None) -> tuple[float] | None:
    return None if value is None else (-value,)


def _figure(value: float | None) -> Line:
    return BLANK if value is None else line(number(value, _DIGITS))


def _cells(row: Row, parts: Sequence[str], prompt_width: int) -> list[Line]:
    """Return a completion's row of the table, with the end of its prompt and its own start."""
    prompt = safe(row.prompt)
    if head(prompt, prompt_width) != prompt:
        prompt = "…" + tail(prompt, prompt_width - 1)
    return [
        line((str(row.step), "dim")),
        line((number(row.reward, _DIGITS), "bold")),
        *(_figure(row.rewards.get(name)) for name in parts),
        _figure(row.advantage),
        line((str(row.length), "dim")),
        line((prompt, "dim")),
        line(row.text) if row.length else line(("(empty)", "accent")),
    ]


def _in_full(row: Row, whole: Completion | None, width: int) -> list[Line]:
    """Return the page for one completion: its rewards, its prompt and its text."""
    facts = [
        f"step {row.step}",
        *(f"{name} {number(reward)}" for name, reward in row.rewards.items()),
    ]
    if row.advantage is not None:
        facts.append(f"advantage {number(row.advantage)}")
    lines = wrap(" · ".join(facts), width, "bold")
    if whole is None:
        lines.append(
            line(
                ("Only the end of the prompt and the start of the completion could be read.", "dim")
            )
        )
    texts = (whole.prompt, whole.text) if whole else (row.prompt, row.text)
    for title, text in zip(("Prompt", "Completion"), texts, strict=True):
        lines += [BLANK, line((title, "accent bold")), *_paragraphs(text, width)]
    return lines


def _paragraphs(text: str, width: int) -> list[Line]:
    """Return a text wrapped with its line breaks kept, and cut off if it is very long."""
    if not text.strip():
        return [line(("(empty)", "dim"))]
    lines: list[Line] = []
    for paragraph in text[:_MOST_SHOWN].split("\n"):
        lines += wrap(paragraph.removesuffix("\r").expandtabs(4), width) or [BLANK]
    if len(text) > _MOST_SHOWN:
        lines.append(line((f"…and {len(text) - _MOST_SHOWN} more characters.", "dim")))
    return lines
