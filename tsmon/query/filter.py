"""The run filter: words, states, rule names and comparisons, all of which must hold."""

from collections.abc import Callable, Iterable, Sequence

from tsmon.model.expression import Comparison, ExpressionError, Term, split
from tsmon.model.verdict import Report
from tsmon.query.fields import QueryError, check_field, value_of

_Test = Callable[[Report], bool]


def matching(reports: Sequence[Report], text: str, now: float) -> list[Report]:
    """Raises QueryError for a filter that cannot be understood."""
    try:
        tests = [_test(term, reports, now) for term in split(text)]
    except ExpressionError as error:
        raise QueryError(str(error)) from None
    return [report for report in reports if all(test(report) for test in tests)]


def matching_names(names: Iterable[str], text: str) -> list[str]:
    words = text.casefold().split()
    return [name for name in names if all(word in name.casefold() for word in words)]


def has_word(report: Report, word: str) -> bool:
    """Whether it is a part of a run's name or of a rule's, its state, or a severity."""
    word = word.casefold()
    if word in report.run.name.casefold() or word == report.status.state:
        return True
    return any(word in finding.rule or word == finding.severity for finding in report.findings)


def _test(term: Term, reports: Sequence[Report], now: float) -> _Test:
    comparison = _comparison(term, reports)
    if comparison is None:
        return lambda report: has_word(report, term.text) != term.negated
    return lambda report: comparison.holds(value_of(report, comparison.field, now)) != term.negated


def _comparison(term: Term, reports: Sequence[Report]) -> Comparison | None:
    try:
        comparison = term.comparison()
        return comparison and comparison._replace(field=check_field(comparison.field, reports))
    except (ExpressionError, QueryError):
        # A run's name may look like a comparison, as `bs=32` does.
        if any(term.text.casefold() in report.run.name.casefold() for report in reports):
            return None
        raise
