"""A sweep's leaderboard as rows of text, and as `tsmon compare` prints it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tsmon.model.outlook import Verdict
from tsmon.model.report import Report
from tsmon.output.outlook import advice_on, format_range, verdict_cell
from tsmon.query.fields import hyperparameters
from tsmon.sweeps.ranking import Entry, Ranking
from tsmon.sweeps.remarks import remarks
from tsmon.text.lines import BLANK, Line, line, plain, wrap
from tsmon.text.numbers import counted, worded
from tsmon.text.table import Heading, table

# Wide enough that no sentence is broken in a file or a pipe.
_UNLIMITED_WIDTH = 100_000
_OWN_TITLES = ("RUN", "STATE", "DONE", "AT STEP", "FORECAST", "VERDICT", "FLAGS")
_VERDICT_WIDTH = len("continue  ")


class Column(NamedTuple):
    heading: Heading
    cells: list[Line]

    @property
    def title(self) -> str:
        """For prose. A terminal's capitals give way, and a metric keeps its own spelling."""
        title = self.heading.title
        return title.capitalize() if title in _OWN_TITLES else title


class Advice(NamedTuple):
    """Runs that have one verdict for one reason."""

    verdict: Verdict
    entries: list[Entry]
    text: str

    @property
    def names(self) -> str:
        return ", ".join(entry.report.run.name for entry in self.entries)


def other_value(report: Report, metric: str) -> float | None:
    """A metric's best value, or its last if neither way is better."""
    curves = report.run.curves
    if metric not in curves.history:
        return None
    best = curves.best_of(metric)
    return best.value if best else curves.latest(metric)


def summary(ranking: Ranking) -> str:
    return f"{counted(len(ranking.entries), 'run')} by best {ranking.metric} ({ranking.sense})"


def all_columns(ranking: Ranking) -> list[Column]:
    names = _column(ranking, Heading("RUN", shrinks_to=26, squeezed=True), _name)
    return [names, *result_columns(ranking), *argument_columns(ranking)]


def result_columns(ranking: Ranking) -> list[Column]:
    """What matters most comes first, for a narrow page. Empty columns are left out."""
    column = partial(_column, ranking)
    columns = [
        column(Heading(ranking.metric, right=True, shrinks_to=10), partial(_best, ranking.metric)),
        Column(Heading("VERDICT"), [verdict_cell(one.outlook) for one in ranking.entries]),
        column(Heading("FORECAST", priority=2), _forecast),
        *(
            column(Heading(name, priority=1, right=True), partial(_other, name))
            for name in ranking.others
        ),
        column(Heading("AT STEP", priority=8, right=True), _best_step),
        column(Heading("DONE", priority=5, right=True), _done),
        column(Heading("STATE", priority=6), lambda one: one.report.status.state.value),
        column(Heading("FLAGS", priority=7, shrinks_to=11), _flags),
    ]
    return [one for one in columns if any(map(plain, one.cells))]


def argument_columns(ranking: Ranking) -> list[Column]:
    """The first, which is the learning rate if that varies, is the last to give way."""
    settings = [hyperparameters(entry.report.run) for entry in ranking.entries]
    return [
        Column(
            Heading(name, priority=3 + index, right=True, shrinks_to=24),
            [line(worded(own.get(name), name)) for own in settings],
        )
        for index, name in enumerate(ranking.differing)
    ]


def _column(ranking: Ranking, heading: Heading, text_of: Callable[[Entry], str]) -> Column:
    return Column(heading, [line(text_of(entry)) for entry in ranking.entries])


def _name(entry: Entry) -> str:
    return entry.report.run.name


def _done(entry: Entry) -> str:
    run = entry.report.run
    return f"{min(100, 100 * run.step // run.max_steps)}%" if run.max_steps else ""


def _best(metric: str, entry: Entry) -> str:
    return worded(other_value(entry.report, metric)) or "-"


def _best_step(entry: Entry) -> str:
    return str(entry.best.step) if entry.best else ""


def _other(metric: str, entry: Entry) -> str:
    return worded(other_value(entry.report, metric))


def _forecast(entry: Entry) -> str:
    return format_range(entry.outlook.forecast) if entry.outlook else ""


def _flags(entry: Entry) -> str:
    return " ".join(dict.fromkeys(finding.rule for finding in entry.report.flags))


def all_advice(ranking: Ranking, now: float) -> list[Advice]:
    """What to stop comes first, since that is what there is to act on."""
    alike: dict[tuple[Verdict, str], list[Entry]] = {}
    for entry in ranking.entries:
        if entry.outlook:
            text = advice_on(entry.report, entry.outlook, now)
            alike.setdefault((entry.outlook.verdict, text), []).append(entry)
    found = [Advice(verdict, entries, text) for (verdict, text), entries in alike.items()]
    order = (Verdict.STOP, Verdict.LEADING, Verdict.CONTINUE)
    return sorted(found, key=lambda advice: order.index(advice.verdict))


def ranking_lines(ranking: Ranking, now: float, width: int | None) -> list[Line]:
    columns = all_columns(ranking)
    rows = list(zip(*(column.cells for column in columns), strict=True))
    lines = [line((summary(ranking), "bold"))]
    lines += table([column.heading for column in columns], rows, width)
    room = width or _UNLIMITED_WIDTH
    reasons = []
    for advice in all_advice(ranking, now):
        lead = line((advice.verdict.ljust(_VERDICT_WIDTH), "bold"))
        reasons += wrap(f"{advice.names}: {advice.text}", room, lead=lead)
    notes = [row for remark in remarks(ranking) for row in wrap(remark, room)]
    for paragraph in filter(None, (reasons, notes)):
        lines += [BLANK, *paragraph]
    return lines
