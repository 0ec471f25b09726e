"""The order of names that hold numbers, such as those of runs and metrics."""

import re
from functools import lru_cache

# An exponent is short and ends its word, unlike the letter e in a hash.
_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]?\d\d?(?![a-z\d]))?)")

NameKey = tuple[tuple[str, float, str], ...]


@lru_cache(maxsize=8192)
def name_key(name: str) -> NameKey:
    """Return a key that sorts the numbers in a name by value: `lr3e-5` before `lr0.001`."""
    parts = [*_NUMBER.split(name.casefold()), ""]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    # The digits decide between numbers that are too long for a float to tell apart.
    return tuple((text, float(digits or -1), digits) for text, digits in pairs)
