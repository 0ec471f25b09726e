"""Parses the dicts that the Trainer prints, such as `{'loss': 1.2}`. None is evaluated."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from tsmon import limits
from tsmon.formats.entries import to_number, to_step
from tsmon.formats.log_parser import PROGRESS_KEYS
from tsmon.model.metrics import EVAL_PREFIXES

# A quoted text, a bracket or separator, a call such as `tensor(0.5)`, or a bare word.
_TOKEN = re.compile(r"""\s*('[^']*'|"[^"]*"|[{}\[\]:,]|[\w.]+\([^()]*\)|[^\s{}\[\]:,'"]+)""")
_FLAT_DICT = re.compile(r"\{(?:'[\w/.@-]++': ('?)[-+.0-9aefin]++\1(?:, (?=')|(?=\})))+\}")
_TRAINER_KEYS = {"loss", "learning_rate", "train_runtime", "objective/kl"}
_STEP_KEYS = ("global_step/max_steps", "iteration", "step")
_SUMMARY_KEYS = ("train_loss", "train_samples_per_second")


class Parsed(NamedTuple):
    entry: dict[str, Any]
    length: int
    """Of its text."""


def parse_entry(text: str) -> Parsed | None:
    """Return the dict that a text starts with, if it is an entry of the Trainer."""
    if parsed := _flat_dict(text):
        numbers = tuple(parsed.entry)
    elif parsed := _any_dict(text):
        numbers = tuple(key for key, value in parsed.entry.items() if isinstance(value, float))
    else:
        return None
    return parsed if _are_trainers(numbers) else None


def split_progress(entry: dict[str, Any]) -> tuple[dict[str, Any], int | None, int | None]:
    """Return an entry's metrics, and the step and total that it states itself, if any.

    ms-swift prints `'global_step/max_steps': '10/438'`.
    """
    if PROGRESS_KEYS.isdisjoint(entry):
        return entry, None, None
    stated = next((str(entry[key]) for key in _STEP_KEYS if key in entry), "")
    step, _, total = stated.partition("/")
    metrics = {key: value for key, value in entry.items() if key not in PROGRESS_KEYS}
    return metrics, to_step(step), to_step(total)


@lru_cache(maxsize=16)
def are_training_keys(keys: tuple[str, ...]) -> bool:
    """Return whether the keys are a training entry's, and not an evaluation's or the summary's."""
    return not any(key.startswith(EVAL_PREFIXES) or key in _SUMMARY_KEYS for key in keys)


@lru_cache(maxsize=16)
def _are_trainers(keys: tuple[str, ...]) -> bool:
    """Return whether a dict that has numbers for these keys is an entry of the Trainer."""
    numbers = set(keys)
    if not numbers & {"epoch", "step"}:
        return "loss" in numbers and bool(numbers & {"learning_rate", "grad_norm"})
    return bool(numbers & _TRAINER_KEYS) or any(key.startswith("eval_") for key in numbers)


def _flat_dict(text: str) -> Parsed | None:
    """Parse a dict of plain numbers, several times faster than `_any_dict`. None for any other."""
    found = _FLAT_DICT.match(text)
    if found is None:
        return None
    parts = found[0][1:-1].replace("'", "").replace(",", ":").split(": ")
    keys, values = parts[::2], parts[1::2]
    try:
        entry = dict(zip(keys, map(float, values), strict=True))
    except ValueError:
        return None
    repeats_a_key = len(entry) < len(keys)
    return None if repeats_a_key else Parsed(entry, found.end())


def _any_dict(text: str) -> Parsed | None:
    """Parse a dict that may hold texts, calls, lists and other dicts. None if it is not closed."""
    brackets = _OpenBrackets()
    position = 0
    while brackets.depth <= limits.NESTING and (found := _TOKEN.match(text, position)):
        token, position = found[1], found.end()
        if token in ("}", "]") and brackets.depth <= 1:
            return None if brackets.innermost is None else Parsed(brackets.innermost, position)
        brackets.take(token)
    return None


class _OpenBrackets:
    """The dicts and lists that are open. A list stands as None, since its items are skipped."""

    def __init__(self) -> None:
        self._open: list[dict[str, Any] | None] = []
        self._key: str | None = None

    @property
    def depth(self) -> int:
        return len(self._open)

    @property
    def innermost(self) -> dict[str, Any] | None:
        return self._open[-1] if self._open else None

    def take(self, token: str) -> None:
        """Take the next token of a printed dict: a bracket, a separator, a key or a value."""
        if token in ("{", "["):
            self._enter({} if token == "{" else None)
        elif token in ("}", "]"):
            self._open.pop()
        elif token == ",":
            self._key = None
        elif token != ":":
            self._take_word(token.strip("'\""))

    def _enter(self, inner: dict[str, Any] | None) -> None:
        """Open a dict, or a list for None, as the value of the pending key."""
        if self.innermost is not None and self._key is not None:
            self.innermost[self._key] = inner
        self._open.append(inner)
        self._key = None

    def _take_word(self, word: str) -> None:
        """Take a word as the next key, or as the value of the last. Skip those in a list."""
        if self.innermost is None:
            return
        if self._key is None:
            self._key = word
        else:
            number = to_number(word)
            self.innermost.setdefault(self._key, word if number is None else number)
