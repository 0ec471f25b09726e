"""The syntax of `--filter` and `--flag-if`: words and comparisons, all of which must hold."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_SIGN = re.compile("|".join(_OPERATORS))
_WORD = re.compile(r"\S+")
# In a limit these would be taken for parts of a name, and it would silently never hold.
_CONNECTIVE = re.compile(r"(?i:and|or|not)\Z|[&|(),]")
LONGEST_LIMIT = 1000


class ExpressionError(Exception):
    """An expression is wrong. The message says how, and `position` where."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position

    def placed_in(self, text: str) -> str:
        """Return the message together with the expression and the place in it."""
        return f"'{text[:LONGEST_LIMIT]}', at character {self.position + 1}: {self}"


class Comparison(NamedTuple):
    """A test such as `loss>2`: a field, a sign, and the text of a value."""

    field: str
    sign: str
    text: str
    wanted: float | None
    """The text as a number, if it is one."""

    @property
    def works_on_text(self) -> bool:
        return _OPERATORS[self.sign] in (operator.eq, operator.ne)

    @property
    def is_numeric(self) -> bool:
        # As a number, NaN equals nothing; so `loss=nan` too is compared as text.
        return self.wanted is not None and not math.isnan(self.wanted)

    def holds(self, value: object) -> bool:
        """Return whether a field's value passes the test. A missing value never does."""
        if value is None:
            return False
        if isinstance(value, str) or not self.is_numeric:
            compare = _OPERATORS[self.sign]
            return self.works_on_text and compare(str(value).casefold(), self.text.casefold())
        return bool(self.of_numbers(value))

    def of_numbers(self, values: Any) -> Any:
        """Apply the test to one number, or to each in an array."""
        return _OPERATORS[self.sign](values, self.wanted)


class Term(NamedTuple):
    """One word or comparison of an expression."""

    text: str
    """The term without spaces, and without the `!` that negates it."""
    negated: bool
    places: tuple[int, ...]
    """Where each character of the text is in the expression, and then where the term ends."""

    def comparison(self) -> Comparison | None:
        """Parse the term as a comparison, or return None for a word. Raises ExpressionError."""
        sign = _SIGN.search(self.text)
        if sign is None:
            return None
        field, text = self.text[: sign.start()], self.text[sign.end() :]
        second_sign = _SIGN.search(self.text, sign.end())
        if not field or not text or second_sign:
            message = (
                f"'{self.text}' needs a name, an operator and a value, as in learning_rate>=1e-4"
            )
            at = second_sign.start() if second_sign else sign.end()
            raise ExpressionError(message, self.places[at if field else 0])
        comparison = Comparison(field, sign[0], text, _number(text))
        if not comparison.is_numeric and not comparison.works_on_text:
            message = f"'{text}' is not a number, and '{sign[0]}' needs one"
            raise ExpressionError(message, self.places[sign.end()])
        return comparison


def split(expression: str) -> list[Term]:
    """Split an expression into its terms; `step > 5` is one. Raises ExpressionError."""
    groups: list[list[int]] = []
    is_open = False
    for word in _WORD.finditer(expression):
        if not groups or not (is_open or _SIGN.match(word[0])):
            groups.append([])
        groups[-1] += range(*word.span())
        is_open = word[0].endswith(tuple(_OPERATORS))
    return [_term(expression, places) for places in groups]


def _term(expression: str, places: list[int]) -> Term:
    """Return the term that the characters at `places` spell, negated by a leading `!`."""
    written = "".join(expression[place] for place in places)
    text = written if written.startswith("!=") else written.lstrip("!")
    if not text:
        raise ExpressionError("'!' needs a word after it, as in !finished", places[0])
    return Term(text, text != written, (*places[-len(text) :], places[-1] + 1))


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


class Condition(NamedTuple):
    """One term of a threshold, parsed."""

    test: Comparison | str
    """A comparison, or a word."""
    negated: bool


class Threshold(NamedTuple):
    """An expression that is to raise a warning. It is checked before any run is known."""

    text: str
    conditions: tuple[Condition, ...]

    @classmethod
    def parse(cls, text: str) -> Threshold:
        """Parse the expression of a `--flag-if`. Raises ExpressionError."""
        if len(text) > LONGEST_LIMIT:
            raise ExpressionError(f"the limit is {LONGEST_LIMIT} characters", LONGEST_LIMIT)
        conditions = tuple(map(_condition, split(text)))
        if not conditions:
            raise ExpressionError("it is empty; give a comparison, such as kl>2", 0)
        return cls(" ".join(text.split()), conditions)

    @property
    def comparisons(self) -> list[Comparison]:
        tests = (condition.test for condition in self.conditions)
        return [test for test in tests if isinstance(test, Comparison)]


def _condition(term: Term) -> Condition:
    """Return a term as a condition, and refuse a connective such as `or`."""
    if _CONNECTIVE.match(term.text):
        message = (
            "terms are separated by spaces, and all must be true; for 'or', give a second limit"
        )
        raise ExpressionError(message, term.places[0])
    return Condition(term.comparison() or term.text, term.negated)
