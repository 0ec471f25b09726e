"""The stretches of a console log in which nothing happens but training, read in one go.

They are most of a long log: an entry, the bar drawn again, a few more drawings, a wipe, and the
next entry. Whatever differs from that in the least is left to the parser's general way, which
gives the same result several times more slowly.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tsmon.formats.entries import pop_epochs
from tsmon.model.history import Column, Floats, History, unknown_times
from tsmon.model.recording import CONSOLE, Clock

# Fewer rounds are not worth the calls of numpy.
_LEAST_ROUNDS = 16
# As in `\r 40%|####      | 120/300 [1:02:03<00:12,  1.50it/s]`. It is the plainest of the bars that
# `console_bars` reads. Its groups are the step, the time so far, the rate and the rate's unit. The
# total is put in at `%d`, which is why the percent sign is doubled.
_BAR = (
    rb"\r[ \d]{3}%%\|[# \d\x80-\xff]{1,600}+\| ([1-9]\d{0,14})/%d "
    rb"\[((?:\d{1,5}:)?\d\d:\d\d)<[\d:]{1,20}+, {1,9}+(\d{1,9}\.\d\d)(it/s|s/it)\] {0,20}+"
)
_GROUPS_OF_A_BAR = 4
_LATER_BARS = rb"(?:%b){0,12}"
_WIPE = rb"\r {2,400}+\r(?=\{')"
_VALUE = rb"([-+.0-9aefin]++)"
_CLOCK_WIDTH = len("00000:00:00")
# What each character of `HHHHH:MM:SS` is worth. A colon, or the padding in its place, is nothing.
_SECONDS_OF_PLACES = np.array([36_000_000, 3_600_000, 360_000, 36_000, 3600, 0, 600, 60, 0, 10, 1])


class Form(NamedTuple):
    """What the entries and the bar of one start look like."""

    keys: tuple[str, ...]
    is_quoted: bool
    """Whether the values are, as in Transformers 5."""
    total: int


class Rounds(NamedTuple):
    entries: History
    """With no steps yet."""
    texts: Sequence[bytes]
    redraws: Clock
    """The drawing that follows each entry."""
    latest: Clock
    """The last drawing before the next entry."""
    end: int
    """Where that next entry begins, after the last round. It has the same form."""


class Found(NamedTuple):
    rounds: Rounds | None
    searched_to: int


def find_rounds(text: bytes, position: int, form: Form) -> Found:
    """From the entry at a position on."""
    pattern, matches = _pattern(form), []
    while found := pattern.match(text, position):
        matches.append(found)
        position = found.end()
    if len(matches) <= _LEAST_ROUNDS:
        return Found(None, position)
    try:
        # The last is left to the general way, so that it knows the latest entry.
        return Found(_rounds(matches[:-1], form.keys), position)
    except ValueError:  # A value is made of a number's letters, but is none.
        return Found(None, position)


@lru_cache(maxsize=16)
def _pattern(form: Form) -> re.Pattern[bytes]:
    """Its groups are the entry's text, its values, the redraw's fields and the last bar's."""
    value = b"'%b'" % _VALUE if form.is_quoted else _VALUE
    pairs = b", ".join(b"'%b': %b" % (re.escape(key.encode()), value) for key in form.keys)
    bar = _BAR % form.total
    return re.compile(rb"(\{%b\})\n\r?" % pairs + bar + _LATER_BARS % bar + _WIPE)


def _rounds(matches: Sequence[re.Match[bytes]], keys: Sequence[str]) -> Rounds:
    texts, *fields = zip(*(found.groups() for found in matches), strict=True)
    values, bars = fields[: len(keys)], fields[len(keys) :]
    redraws, later = bars[:_GROUPS_OF_A_BAR], bars[_GROUPS_OF_A_BAR:]
    # A quick run has no other drawing between two entries.
    latest = [
        [own or redrawn for own, redrawn in zip(*pair, strict=True)]
        for pair in zip(later, redraws, strict=True)
    ]
    entries = _history(keys, values)
    return Rounds(entries, texts, _clock(*redraws), _clock(*latest), matches[-1].end())


def _history(keys: Sequence[str], values: Sequence[Sequence[bytes]]) -> History:
    size = len(values[0])
    rows = np.arange(size, dtype=np.int32)
    columns = {key: Column(rows, _numbers(own)) for key, own in zip(keys, values, strict=True)}
    epochs = pop_epochs(columns, size)
    steps = np.zeros(size, np.int64)
    return History.of(steps, epochs, unknown_times(size), CONSOLE.precision, columns)


def _clock(
    steps: Sequence[bytes], times: Sequence[bytes], rates: Sequence[bytes], units: Sequence[bytes]
) -> Clock:
    padded = b"".join([time.rjust(_CLOCK_WIDTH, b"0") for time in times])
    digits = np.frombuffer(padded, np.uint8).reshape(-1, _CLOCK_WIDTH) - ord("0")
    seconds = (digits * _SECONDS_OF_PLACES).sum(axis=1).astype(np.float64)
    speeds = _numbers(rates)
    is_seconds_a_step = (np.array(units) == b"s/it") & (speeds > 0)
    speeds[is_seconds_a_step] = 1 / speeds[is_seconds_a_step]
    return Clock(_numbers(steps).astype(np.int64), seconds, speeds)


def _numbers(texts: Sequence[bytes]) -> Floats:
    return np.fromiter(map(float, texts), np.float64, len(texts))
