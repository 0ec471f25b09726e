"""The run filter: words, states, verdicts, rule names and comparisons, all of which must hold."""

from collections.abc import Callable, Iterable, Sequence

from tsmon.model.expression import Comparison, ExpressionError, Term, split
from tsmon.model.outlook import Verdict
from tsmon.model.report import Report
from tsmon.query.fields import QueryError, check_field, value_of
from tsmon.text.choices import unknown

_Test = Callable[[Report], bool]
# It is no field like the others: `--flag-if` looks at one run, before its rivals are known.
_VERDICT = "verdict"


def matching(reports: Sequence[Report], text: str, now: float) -> list[Report]:
    """Return the runs that a filter matches. Raises QueryError if it cannot be understood."""
    try:
        tests = [_test(term, reports, now) for term in split(text)]
    except ExpressionError as error:
        raise QueryError(str(error)) from None
    return [report for report in reports if all(test(report) for test in tests)]


def matching_names(names: Iterable[str], text: str) -> list[str]:
    """Return the names that contain every word of the text, in any case."""
    words = text.casefold().split()
    return [name for name in names if all(word in name.casefold() for word in words)]


def has_word(report: Report, word: str) -> bool:
    """Return whether a word is in a run's or a rule's name, or is a state, verdict or severity."""
    word = word.casefold()
    if word in report.run.name.casefold() or word in (report.status.state, report.verdict):
        return True
    return any(word in finding.rule or word == finding.severity for finding in report.findings)


def _test(term: Term, reports: Sequence[Report], now: float) -> _Test:
    """Return a function that tells whether a run meets one term of a filter."""
    comparison = _comparison(term, reports)
    if comparison is None:
        return lambda report: has_word(report, term.text) != term.negated
    if comparison.field == _VERDICT:
        return lambda report: comparison.holds(report.verdict or "") != term.negated
    return lambda report: comparison.holds(value_of(report, comparison.field, now)) != term.negated


def _comparison(term: Term, reports: Sequence[Report]) -> Comparison | None:
    """Return a term as a comparison, or None if it is a word."""
    try:
        comparison = term.comparison()
        return comparison and _checked(comparison, reports)
    except (ExpressionError, QueryError):
        # A run's name may look like a comparison, as `bs=32` does.
        if any(term.text.casefold() in report.run.name.casefold() for report in reports):
            return None
        raise


def _checked(comparison: Comparison, reports: Sequence[Report]) -> Comparison:
    """Return a comparison with its field's full name. Raise QueryError if it is unknown."""
    if comparison.field != _VERDICT:
        return comparison._replace(field=check_field(comparison.field, reports))
    verdicts = [verdict.value for verdict in Verdict]
    if comparison.text.casefold() not in verdicts:
        raise QueryError(unknown(_VERDICT, comparison.text, verdicts))
    return comparison
