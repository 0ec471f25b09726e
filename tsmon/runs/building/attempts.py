"""Sorts the recordings of a run's logs into its attempts."""

import heapq
import math
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from tsmon.model.attempt import Attempt
from tsmon.model.history import EMPTY, History
from tsmon.model.recording import CONSOLE, Kind, Recording
from tsmon.runs.compare import aligned, are_copies, began_after, show_same_attempt

# An attempt is compared with so many others, so that a thousand requeues cost no million
# comparisons.
_MOST_COMPARED = 20


def attempts(recordings: Iterable[Recording], saved: History = EMPTY) -> list[Attempt]:
    """Return the attempts that some recordings show, the oldest first.

    The recordings of one file must come in its order. `saved` is the run's state, which can tell a
    log the steps that it does not show.
    """
    kinds: dict[Kind, list[Recording]] = {}
    for recording in recordings:
        kinds.setdefault(recording.kind, []).append(recording)
    found: list[Attempt] = []
    for kind in sorted(kinds, key=_trust):
        finer = [attempt.recordings[0].history for attempt in found[::-1][:_MOST_COMPARED]]
        placed = [aligned(recording, saved, *finer) for recording in kinds[kind]]
        found = _woven(found, _of_one_kind(placed))
    return found


def _trust(kind: Kind) -> tuple[int, bool]:
    """Return the rank of a kind of log, the most precise first.

    A pane comes before a console log: it is read only if that has no bar, so it knows the steps
    better.
    """
    return kind.precision, kind == CONSOLE


def _of_one_kind(recordings: Iterable[Recording]) -> list[Attempt]:
    """Return the attempts in logs of one kind, file after file, with copies put together."""
    files: dict[Path, list[Recording]] = {}
    for recording in recordings:
        files.setdefault(recording.origin.path, []).append(recording)
    found: list[Attempt] = []
    for file in sorted(files.values(), key=_age):
        found = _woven(found, [Attempt((recording,)) for recording in file])
    return found


def _age(file: Sequence[Recording]) -> tuple[float, Path]:
    first = file[0]
    return first.began_at or first.origin.written_at, first.origin.path


def _woven(known: list[Attempt], new: list[Attempt]) -> list[Attempt]:
    """Return two sequences of attempts as one that keeps the order of both and has each once.

    It goes from the last, since a rerun fits every earlier attempt with its seed too.
    """
    woven: list[Attempt] = []
    unmatched: list[Attempt] = []
    for attempt in reversed(new):
        index = _find_partner(known, attempt)
        if index is None:
            unmatched.insert(0, attempt)
            continue
        later = _in_order(known[index + 1 :], unmatched)
        woven = [known[index].joined(attempt), *later, *woven]
        known, unmatched = known[:index], []
    return _in_order(known, unmatched) + woven


def _find_partner(known: Sequence[Attempt], attempt: Attempt) -> int | None:
    """Return the index of the latest known attempt that is the same as a new one."""
    newest_first = range(len(known) - 1, -1, -1)
    in_time = (at for at in newest_first if not _began_later(known[at], attempt))
    compared = list(islice(in_time, _MOST_COMPARED))
    if attempt.first_trained_step is not None:
        # An `evaluate()` after training opens an event file of its own, which is no attempt.
        compared.sort(key=lambda at: known[at].first_trained_step is None)
    return next((at for at in compared if _are_the_same(known[at], attempt)), None)


def _began_later(known: Attempt, new: Attempt) -> bool:
    """Return whether a known attempt states that it began after a new one last wrote.

    A time worked out from a copy's file time would be too late, so only a stated one counts.
    """
    finest = known.recordings[0]
    return finest.began_at is not None and began_after(finest, new.recordings[0])


def _are_the_same(known: Attempt, new: Attempt) -> bool:
    """Return whether two attempts were printed by one job, or have the same losses and times."""
    if known.job_started_at and new.job_started_at:
        return known.job_started_at == new.job_started_at
    compare = are_copies if _share_a_kind(known, new) else show_same_attempt
    return any(compare(old, added) for old in known.recordings for added in new.recordings)


def _share_a_kind(first: Attempt, second: Attempt) -> bool:
    return not first.fullest.keys().isdisjoint(second.fullest)


def _in_order(known: Sequence[Attempt], new: Sequence[Attempt]) -> list[Attempt]:
    """Merge two sequences that have no attempt in common."""
    if not (known and new) or _share_a_kind(known[0], new[0]):  # Files come in order already.
        return [*known, *new]
    return list(heapq.merge(known, new, key=_time))


def _time(attempt: Attempt) -> float:
    """Return a moment in an attempt.

    One that another follows in its file has none, and goes first.
    """
    dated = [log.written_at for log in attempt.recordings if not log.origin.superseded]
    return attempt.began_at or min(dated, default=-math.inf)
