"""The run filter: words, states, rule names and comparisons, all of which must hold."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tsmon.formats.entries import to_number
from tsmon.model.verdict import Report
from tsmon.query.fields import QueryError, check_field, is_missing, value_of

_Test = Callable[[Report], bool]
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_SIGN = re.compile(f"({'|'.join(_OPERATORS)})")
_SPACED_SIGN = re.compile(f" ?{_SIGN.pattern} ?")


def matching(reports: Sequence[Report], text: str, now: float) -> list[Report]:
    """Raises QueryError for a filter that cannot be understood."""
    text = " ".join(text.split())
    terms = _SPACED_SIGN.sub(r"\1", text).split()  # `step > 5` is one term.
    tests = [_term(term, reports, now) for term in terms]
    return [report for report in reports if all(test(report) for test in tests)]


def matching_names(names: Iterable[str], text: str) -> list[str]:
    words = text.casefold().split()
    return [name for name in names if all(word in name.casefold() for word in words)]


def _term(term: str, reports: Sequence[Report], now: float) -> _Test:
    if term.startswith("!") and not term.startswith("!="):
        return _negation(term.lstrip("!"), reports, now)
    if not _SIGN.search(term):
        return _word(term)
    try:
        return _comparison(term, reports, now)
    except QueryError:
        # A run's name may look like a comparison, as `bs=32` does.
        if any(term.casefold() in report.run.name.casefold() for report in reports):
            return _word(term)
        raise


def _negation(term: str, reports: Sequence[Report], now: float) -> _Test:
    if not term:
        raise QueryError("'!' needs a word after it, as in !finished")
    test = _term(term, reports, now)
    return lambda report: not test(report)


def _word(word: str) -> _Test:
    """A part of a run's name or of a rule's, a state, or a severity."""
    word = word.casefold()

    def test(report: Report) -> bool:
        if word in report.run.name.casefold() or word == report.status.state:
            return True
        return any(word in finding.rule or word == finding.severity for finding in report.findings)

    return test


def _comparison(term: str, reports: Sequence[Report], now: float) -> _Test:
    field, sign, text = _SIGN.split(term, maxsplit=1)
    if not field or not text or _SIGN.search(text):
        raise QueryError(
            f"'{term}' needs one name, one sign and one value, as in learning_rate>=1e-4"
        )
    field = check_field(field, reports)
    compare = _OPERATORS[sign]
    works_on_text = compare in (operator.eq, operator.ne)
    wanted = to_number(text)
    if wanted is None and not works_on_text:
        raise QueryError(f"'{text}' is not a number, and '{sign}' needs one")

    def test(report: Report) -> bool:
        value = value_of(report, field, now)
        if value is None:
            return False
        # As a number, NaN equals nothing; so `loss=nan` too is compared as text.
        if isinstance(value, str) or is_missing(wanted):
            return works_on_text and compare(str(value).casefold(), text.casefold())
        return compare(value, wanted)

    return test
