"""One history from a state and the attempts that the live logs record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tsmon.formats.console_steps import place_others
from tsmon.formats.log_parser import Attempt
from tsmon.model.history import Column, History, Source, concatenate
from tsmon.runs.agreement import agree, locate, witness
from tsmon.runs.found import ALIKE_SECONDS, SKEW_SECONDS, Feed

KINDS = (Source.EVENTS, Source.JSONL, Source.CONSOLE)


class Logged(NamedTuple):
    """An attempt, and the log that records it."""

    attempt: Attempt
    feed: Feed

    @property
    def copied(self) -> bool:
        """Whether the file's time is that of a copy, and not of its last record."""
        last = self.feed.attempts[-1].logged_at
        return (
            last is not None
            and not self.feed.changed
            and abs(self.feed.written_at - last) > SKEW_SECONDS
        )

    @property
    def written_at(self) -> float:
        return (self.copied and self.attempt.logged_at) or self.feed.written_at


@dataclass
class Merged:
    history: History
    written_at: float
    """When the end of the history was written."""
    parts: dict[Source, list[Logged]] = field(default_factory=dict)
    """For each kind of log, the attempts that make the history, the oldest first."""
    restart: int | None = None
    """The step from which the latest resume abandoned points."""
    left_state: bool = False
    """A resume has gone back behind the state's end."""


def merge(state: History, written_at: float, feeds: Sequence[Feed]) -> Merged:
    merged = Merged(state, written_at)
    for kind in KINDS:
        # A log that is only part read would look like a resume from its start.
        own = [feed for feed in feeds if min(feed.attempts[0].source, Source.CONSOLE) is kind]
        own = [feed for feed in own if not (feed.loading and merged.history.size)]
        own.sort(key=lambda feed: (feed.attempts[0].began_at or feed.written_at, feed.path))
        _fold(merged, kind, [Logged(attempt, feed) for feed in own for attempt in feed.attempts])
    return merged


def align(attempt: Attempt, reference: History) -> Attempt:
    """Give a log whose steps were inferred those of the reference, where its losses are found there."""
    name = witness(reference, attempt.history) if attempt.source is Source.INFERRED else None
    if (
        name is None
        or (start := locate(known := reference[name], attempt.history[name].values)) is None
    ):
        return attempt
    history, count = attempt.history, len(attempt.history[name])
    steps = known.steps[start : start + count]
    spacing = int(known.steps[-1] - (known.steps[-2] if len(known) > 1 else 0))
    steps = np.append(steps, steps[-1] + max(spacing, 1) * np.arange(1, count - len(steps) + 1))
    placed = place_others(history, history.holds(name), steps)
    return replace(attempt, history=history.with_steps(placed, Source.INFERRED))


def _fold(merged: Merged, kind: Source, parts: list[Logged]) -> None:
    base, restart = merged.history, merged.restart
    kept: list[Logged] = []
    for part, cuts in list(_relevant(parts, merged)):
        attempt = part.attempt
        start = attempt.first_trained_step
        abandoned = restart is not None and start is not None and start < restart <= attempt.reach
        if (
            restart is not None and abandoned
        ):  # A better source has seen the resume; this one has not yet.
            attempt = _until(attempt, restart)
        if start is not None:
            if cuts and start <= merged.history.last_step and not abandoned:
                merged.left_state |= start <= base.last_step
                merged.history, merged.restart = merged.history.before(start), start
            kept = [
                Logged(_until(old, start), feed)
                for old, feed in kept
                if (old.first_trained_step or start) < start
            ]
        if attempt.reach >= merged.history.last_step:
            merged.written_at = max(merged.written_at, part.written_at)
        merged.history = _extend(merged.history, attempt.history)
        kept.append(Logged(attempt, part.feed))
    if kept:
        merged.parts[kind] = kept


def _relevant(parts: list[Logged], merged: Merged) -> Iterator[tuple[Logged, bool]]:
    """The attempts that belong to the run, each with whether it replaces what is known from its first step on."""
    base = merged.history
    parts = [Logged(align(part.attempt, base), part.feed) for part in parts]
    verdicts = [agree(base, part.attempt.history) for part in parts]
    owners = [
        at for at, part in enumerate(parts) if verdicts[at] and part.attempt.reach >= base.last_step
    ]
    # Whatever follows the attempt that wrote the end of the base is newer than the base, whatever the file times say.
    after = not base.size
    for index, (part, verdict) in enumerate(zip(parts, verdicts, strict=True)):
        attempt = part.attempt
        if attempt.began_at is not None:
            newer = attempt.began_at > merged.written_at + ALIKE_SECONDS
        else:
            last = _is_last(parts, index)
            newer = last and part.written_at > merged.written_at + ALIKE_SECONDS
            newer &= not (verdict and attempt.source is Source.INFERRED)
        if owners and index <= owners[-1]:
            following = [
                later.attempt.first_trained_step for later in parts[index + 1 : owners[-1] + 1]
            ]
            end = min((step for step in following if step is not None), default=None)
            attempt = attempt if end is None else _until(attempt, end)
            if index == owners[-1] or (
                attempt.history.size and agree(base, attempt.history) is not False
            ):
                yield Logged(attempt, part.feed), False
            after = index == owners[-1]
        elif after or newer:
            after = True
            yield part, True
        elif verdict or (verdict is None and part.written_at >= merged.written_at - ALIKE_SECONDS):
            yield part, False


def _is_last(parts: list[Logged], index: int) -> bool:
    """Whether the file's time is this attempt's."""
    return index + 1 == len(parts) or parts[index + 1].feed is not parts[index].feed


def _until(attempt: Attempt, step: int) -> Attempt:
    """What stays of an attempt when another takes over at a step."""
    history = attempt.history.before(step)
    history = history if history.trend.all() else history.take(np.flatnonzero(history.trend))
    clock = attempt.clock and (
        attempt.clock[0][early := attempt.clock[0] < step],
        attempt.clock[1][early],
    )
    return replace(
        attempt,
        history=history,
        clock=clock,
        position=0,
        crash=None,
        interrupted=False,
        process=None,
    )


def _extend(base: History, other: History) -> History:
    """Add, for each metric, the points beyond the base's last; and the times that the base lacks."""
    if not base.size or not other.size:
        return base if base.size else other
    columns = {}
    for name, column in other.columns.items():
        known = base.steps[base.columns[name].rows[-1]] if name in base.columns else -1
        first = int(np.searchsorted(column.rows, np.searchsorted(other.steps, known, "right")))
        if first < len(column.rows):
            columns[name] = Column(column.rows[first:], column.values[first:])
    if not np.isnan(other.times[-1]):
        at = np.minimum(np.searchsorted(other.steps, base.steps), other.size - 1)
        wanted = np.isnan(base.times) & (other.steps[at] == base.steps)
        base = replace(base, times=np.where(wanted, other.times[at], base.times))
    if not columns:
        return base
    added = replace(other, columns=columns)
    added = added.take(np.flatnonzero(added.holds(*columns)))
    both = concatenate([base, added])
    return (
        both
        if added.steps[0] >= base.last_step
        else both.take(np.argsort(both.steps, kind="stable"))
    )
