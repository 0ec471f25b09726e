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
_OPERATOR = re.compile(f"({'|'.join(_OPERATORS)})")
_SPACED = re.compile(rf" ?{_OPERATOR.pattern} ?")


def matching(reports: Sequence[Report], text: str, now: float) -> list[Report]:
    terms = _SPACED.sub(r"\1", " ".join(text.split())).split()
    tests = [_term(term, reports, now) for term in terms]
    return [report for report in reports if all(test(report) for test in tests)]


def matching_names(names: Iterable[str], text: str) -> list[str]:
    words = text.casefold().split()
    return [name for name in names if all(word in name.casefold() for word in words)]


def _term(term: str, reports: Sequence[Report], now: float) -> _Test:
    if term.startswith("!") and not term.startswith("!="):
        if not (rest := term.lstrip("!")):
            raise QueryError("'!' needs a word after it, as in !finished")
        test = _term(rest, reports, now)
        return lambda report: not test(report)
    try:
        return _comparison(term, reports, now) if _OPERATOR.search(term) else _word(term)
    except QueryError:
        if any(
            term.casefold() in report.run.name.casefold() for report in reports
        ):  # A name such as `lr=3e-4`.
            return _word(term)
        raise


def _word(word: str) -> _Test:
    word = word.casefold()
    return lambda report: (
        word in report.run.name.casefold()
        or word == report.status.state
        or any(word in finding.rule or word == finding.severity for finding in report.findings)
    )


def _comparison(term: str, reports: Sequence[Report], now: float) -> _Test:
    field, sign, text = _OPERATOR.split(term, maxsplit=1)
    if not field or not text or _OPERATOR.search(text):
        raise QueryError(
            f"'{term}' needs one name, one sign and one value, as in learning_rate>=1e-4"
        )
    field = check_field(field, reports)
    compare, wanted = _OPERATORS[sign], to_number(text)
    if wanted is None and compare not in (operator.eq, operator.ne):
        raise QueryError(f"'{text}' is not a number, and '{sign}' needs one")

    def test(report: Report) -> bool:
        value = value_of(report, field, now)
        if value is None:
            return False
        if isinstance(value, str) or wanted is None or is_missing(wanted):
            return compare in (operator.eq, operator.ne) and compare(
                str(value).casefold(), text.casefold()
            )
        return compare(value, wanted)

    return test
