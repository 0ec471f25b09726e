"""A leaderboard's columns, and the leaderboard as `tsmon compare` prints it."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from tsmon.model.outlook import Verdict
from tsmon.model.report import Report
from tsmon.output.outlook import advice_on, format_range, verdict_cell
from tsmon.query.hyperparameters import format_value
from tsmon.sweeps.ranking import RankedRun, Ranking
from tsmon.sweeps.remarks import caveat, remarks
from tsmon.text.lines import BLANK, Line, line, plain, wrap
from tsmon.text.numbers import column_format, counted, number
from tsmon.text.table import Heading, table

# Wide enough that no sentence is broken in a file or a pipe.
_UNLIMITED_WIDTH = 100_000
_VERDICT_WIDTH = len("continue  ")


class ColumnKind(Enum):
    """What a column of a leaderboard holds."""

    FIELD = auto()
    """A metric or a hyperparameter, under the name that the run gave it."""
    FACT = auto()
    """Something that tsmon says of a run, under a title in capitals."""
    VERDICT = auto()
    FLAGS = auto()


class RankingColumn(NamedTuple):
    """A heading, with a cell for each run of a leaderboard."""

    heading: Heading
    cells: list[Line]
    kind: ColumnKind

    @property
    def title(self) -> str:
        """The heading for prose, without a terminal's capitals. A metric keeps its spelling."""
        title = self.heading.title
        return title if self.kind is ColumnKind.FIELD else title.capitalize()


class SharedVerdict(NamedTuple):
    """Runs that have one verdict for one reason."""

    verdict: Verdict
    entries: list[RankedRun]
    text: str

    @property
    def names(self) -> str:
        return ", ".join(entry.report.run.name for entry in self.entries)


def other_value(report: Report, metric: str) -> float | None:
    """Return a metric's best value or level, or where it stands if neither way is better."""
    if metric not in report.run.metrics:
        return None
    best = report.run.curves.best_of(metric)
    return best.value if best else report.run.curves.current(metric)


def summary(ranking: Ranking) -> str:
    """Return a leaderboard's title."""
    return f"{counted(len(ranking.entries), 'run')} by {ranking.measure} ({ranking.sense})"


def all_columns(ranking: Ranking) -> list[RankingColumn]:
    """Return the columns of names, results and differing hyperparameters."""
    heading = Heading("RUN", shrinks_to=26, squeezed=True)
    names = _column(ranking, heading, lambda entry: entry.report.run.name)
    return [names, *result_columns(ranking), *argument_columns(ranking)]


def result_columns(ranking: Ranking) -> list[RankingColumn]:
    """Return the columns of results that are not empty, with what matters most first."""
    column = partial(_column, ranking)
    score = Heading(ranking.metric, right=True, shrinks_to=10)
    verdicts = [verdict_cell(entry.outlook) for entry in ranking.entries]
    columns = [
        _metric_column(ranking, score, missing="-"),
        column(Heading("MEAN", priority=1), repeats_text),
        RankingColumn(Heading("VERDICT"), verdicts, ColumnKind.VERDICT),
        column(Heading("FORECAST", priority=2), forecast_text),
        *(
            _metric_column(ranking, Heading(name, priority=1, right=True))
            for name in ranking.others
        ),
        column(Heading("AT STEP", priority=8, right=True), best_step_text),
        column(Heading("DONE", priority=5, right=True), _done),
        column(Heading("STATE", priority=6), lambda entry: entry.report.status.state.value),
        column(Heading("FLAGS", priority=7, shrinks_to=11), _flags, ColumnKind.FLAGS),
    ]
    return [found for found in columns if any(map(plain, found.cells))]


def argument_columns(ranking: Ranking) -> list[RankingColumn]:
    """Return a column for each differing hyperparameter. The first is the last to give way."""
    return [
        _column(
            ranking,
            Heading(name, priority=3 + index, right=True, shrinks_to=24),
            partial(argument_text, name),
            ColumnKind.FIELD,
        )
        for index, name in enumerate(ranking.differing)
    ]


def best_step_text(entry: RankedRun) -> str:
    """Return the step of a run's best evaluation. A level has none to speak of."""
    best = entry.best
    if best is None or entry.report.run.curves.is_judged_by_level(best.metric):
        return ""
    return str(best.step)


def repeats_text(entry: RankedRun) -> str:
    """Return the mean and the spread of a run and its repeats."""
    repeats = entry.repeats
    return f"{number(repeats.mean)} ±{number(repeats.spread, 2)}" if repeats else ""


def forecast_text(entry: RankedRun) -> str:
    """Return a run's forecast as a range."""
    return format_range(entry.outlook.forecast) if entry.outlook else ""


def argument_text(name: str, entry: RankedRun) -> str:
    """Return a run's value of a hyperparameter."""
    return format_value(entry.hyperparameters.get(name), name)


def _column(
    ranking: Ranking,
    heading: Heading,
    text_of: Callable[[RankedRun], str],
    kind: ColumnKind = ColumnKind.FACT,
) -> RankingColumn:
    return RankingColumn(heading, [line(text_of(entry)) for entry in ranking.entries], kind)


def _metric_column(ranking: Ranking, heading: Heading, missing: str = "") -> RankingColumn:
    """Return the column of the metric in a heading, in which different scores never read alike."""
    values = [other_value(entry.report, heading.title) for entry in ranking.entries]
    formatted = column_format(values)
    texts = (missing if value is None else formatted(value) for value in values)
    return RankingColumn(heading, list(map(line, texts)), ColumnKind.FIELD)


def _done(entry: RankedRun) -> str:
    run = entry.report.run
    return f"{min(100, 100 * run.step // run.max_steps)}%" if run.max_steps else ""


def _flags(entry: RankedRun) -> str:
    return " ".join(entry.report.flag_names)


def all_advice(ranking: Ranking, now: float) -> list[SharedVerdict]:
    """Return the verdicts with their reasons. `stop` comes first, since it calls for an act."""
    alike: dict[tuple[Verdict, str], list[RankedRun]] = {}
    for entry in ranking.entries:
        if entry.outlook and entry.outlook.verdict:
            text = advice_on(entry.report, entry.outlook, now)
            alike.setdefault((entry.outlook.verdict, text), []).append(entry)
    found = [SharedVerdict(verdict, entries, text) for (verdict, text), entries in alike.items()]
    order = (Verdict.STOP, Verdict.LEADING, Verdict.CONTINUE)
    return sorted(found, key=lambda advice: order.index(advice.verdict))


def remarks_below(ranking: Ranking) -> list[str]:
    """Return the remarks that follow the table: all but the caveat, which stands above it."""
    return [remark for remark in remarks(ranking) if remark != caveat(ranking)]


def ranking_lines(ranking: Ranking, now: float, width: int | None) -> list[Line]:
    """Return the leaderboard for a terminal, with the verdicts' reasons and the remarks."""
    room = width or _UNLIMITED_WIDTH
    lines = [line((summary(ranking), "bold"))]
    if warning := caveat(ranking):
        lines += wrap(warning, room)
    columns = all_columns(ranking)
    rows = list(zip(*(column.cells for column in columns), strict=True))
    lines += table([column.heading for column in columns], rows, width)
    reasons = []
    for advice in all_advice(ranking, now):
        lead = line((advice.verdict.ljust(_VERDICT_WIDTH), "bold"))
        reasons += wrap(f"{advice.names}: {advice.text}", room, lead=lead)
    notes = [row for remark in remarks_below(ranking) for row in wrap(remark, room)]
    for paragraph in filter(None, (reasons, notes)):
        lines += [BLANK, *paragraph]
    return lines
