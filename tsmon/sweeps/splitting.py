"""Splits runs into groups by a fact that is known of only some of them."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def split_by(
    groups: Iterable[Sequence[Item]], fact_of: Callable[[Item], Hashable]
) -> list[Sequence[Item]]:
    """Return the groups, each split into parts whose items have an equal fact.

    None means unknown. Such items stay with the rest if the rest agree, and else go apart.
    """
    parts: list[Sequence[Item]] = []
    for group in groups:
        by_fact: dict[Hashable, list[Item]] = defaultdict(list)
        for item in group:
            by_fact[fact_of(item)].append(item)
        do_agree = len(by_fact.keys() - {None}) <= 1
        parts += [group] if do_agree else by_fact.values()
    return parts


def split_by_size(
    groups: Iterable[Sequence[Item]], size_of: Callable[[Item], float | None], factor: float
) -> list[Sequence[Item]]:
    """Return the groups, split as by `split_by`, where sizes within a factor count as equal."""
    return [part for group in groups for part in _split_by_size(group, size_of, factor)]


def _split_by_size(
    group: Sequence[Item], size_of: Callable[[Item], float | None], factor: float
) -> list[Sequence[Item]]:
    """Split a group so that within a part no size is over `factor` times the smallest."""
    if len(group) == 1:
        return [group]
    smallest_alike: dict[float | None, float] = {}
    smallest = -math.inf
    for size in sorted(filter(None, map(size_of, group))):
        if size > factor * smallest:
            smallest = size
        smallest_alike[size] = smallest
    return split_by([group], lambda item: smallest_alike.get(size_of(item)))
