"""Shortens a set of names so that the part in which they differ stays."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

from tsmon.text.lines import fit, line, plain, squeeze
from tsmon.text.safe import cells

# The sign of an exponent, as in `lr3e-4`, and the point of a decimal separate no words.
_WORD = re.compile(r"(?:(?<=\de)-(?=\d)|(?<=\d)\.(?=\d)|[^-_/ ,.:])+")
# A name with more words than this is no list of settings, and is cut by its middle.
_MOST_WORDS = 64
# Where names differ within a word, this many characters before the difference stay.
_CONTEXT = 3


@lru_cache(maxsize=16)
def shortened(names: tuple[str, ...], width: int) -> dict[str, str]:
    """Return each of some safe names in at most `width` cells, told apart where room allows.

    The words that most names share are left out first, and an ellipsis stands for them.
    """
    short = {name: name for name in names}
    too_long = [name for name in short if cells(name) > width]
    if not too_long:
        return short
    words = {name: list(_WORD.finditer(name)) for name in short}
    words = {name: found for name, found in words.items() if 0 < len(found) <= _MOST_WORDS}
    sharing = Counter(text for found in words.values() for text in {word[0] for word in found})
    surroundings = Counter(_around(word) for found in words.values() for word in found)
    for name in too_long:
        order = _least_telling_first(words.get(name, []), sharing, surroundings)
        short[name] = _without_words(name, order, width)
    return short | _told_apart(short, width)


def _around(word: re.Match[str]) -> tuple[str, str]:
    """Return the text of a name before and after one of its words."""
    return word.string[: word.start()], word.string[word.end() :]


def _least_telling_first(
    words: Sequence[re.Match[str]], sharing: Counter[str], surroundings: Counter[tuple[str, str]]
) -> list[re.Match[str]]:
    """Return a name's words in the order in which they are left out.

    A word that alone tells the name from another goes last. Of equally common words, the first
    of the name stays longest, and the others go from the left, so that one ellipsis covers them.
    """

    def worth(word: re.Match[str]) -> tuple[bool, int, bool]:
        return surroundings[_around(word)] > 1, -sharing[word[0]], word is words[0]

    return sorted(words, key=worth)


def _without_words(name: str, order: Sequence[re.Match[str]], width: int) -> str:
    """Return a name without as many of its words, in that order, as make it fit."""
    text = name
    for count in range(1, len(order)):
        kept = sorted(order[count:], key=lambda word: word.start())
        text = _joined(name, kept)
        if cells(text) <= width:
            break
    return squeeze(text, width)


def _joined(name: str, kept: Sequence[re.Match[str]]) -> str:
    """Return some words of a name, with an ellipsis wherever others are left out."""
    parts, end = [], 0
    for word in kept:
        parts += [_gap(name[end : word.start()]), word[0]]
        end = word.end()
    return "".join([*parts, _gap(name[end:])])


def _gap(text: str) -> str:
    return "…" if _WORD.search(text) else text


def _told_apart(short: dict[str, str], width: int) -> dict[str, str]:
    """Return other forms for the names that read alike: from where they first differ."""
    alike = defaultdict(list)
    for name, text in short.items():
        alike[text].append(name)
    found = {}
    for names in (names for names in alike.values() if len(names) > 1):
        start = max(0, _shared_length(names) - _CONTEXT)
        for name in names:
            rest = f"…{name[start:]}" if start else name
            found[name] = plain(fit(line(rest), width)).rstrip()
    return found


def _shared_length(names: Sequence[str]) -> int:
    """Return the number of characters with which all the names begin."""
    first, last = min(names), max(names)
    pairs = enumerate(zip(first, last, strict=False))
    return next((index for index, (left, right) in pairs if left != right), len(first))
