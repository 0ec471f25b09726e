"""Where a recorded job stands still, and which rank the others wait for."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from tsmon.model.evidence.ranks import Frame, Rank, Ranks
from tsmon.model.run import Run

_LIBRARY = re.compile(
    r"(?:site|dist)-packages/|/lib/python\d|/recorder/\w+\.py$|^<(?:frozen|string)"
)
_COLLECTIVE = re.compile(r"torch/(?:distributed|autograd|nn/parallel)/|accelerate/utils/operations")
_LOADER = "torch/utils/data/"
_FOR_A_WORKER = "_try_get_data"
_MOST_NAMED = 3
# Several beats of the slowest kind.
_UNHEARD_SECONDS = 60


def awaited(ranks: Ranks) -> list[Rank]:
    """Return the ranks that hold the others up, or none if nothing sets any apart."""
    if not any(rank.stack for rank in ranks.ranks):
        return []
    # The others may not have been heard since they came to a halt.
    if not all(rank.stack or _is_unheard(rank, ranks) for rank in ranks.ranks):
        return []
    least = min((rank.step, rank.events) for rank in ranks.ranks)
    suspects = [rank for rank in ranks.ranks if (rank.step, rank.events) == least]
    suspects = _likeliest(suspects)
    return suspects if len(suspects) < len(ranks.ranks) else []


def _likeliest(suspects: list[Rank]) -> list[Rank]:
    """Return those of some equally advanced ranks that the others most likely wait for."""
    suspects = [rank for rank in suspects if not _is_in_a_collective(rank)] or suspects
    # On a GPU, a rank waits for a collective wherever it next reads a result.
    return [rank for rank in suspects if _is_in_the_loader(rank)] or suspects


def whereabouts(run: Run) -> str | None:
    """Return a sentence on where the job stands still, if its recorder has said."""
    ranks = run.find(Ranks)
    if ranks is None or not any(rank.stack for rank in ranks.ranks):
        return None
    behind = awaited(ranks)
    if not behind:
        rank = next(rank for rank in ranks.ranks if rank.stack)
        who = "It" if len(ranks.ranks) == 1 else f"Rank {rank.number}"
        return f"{who} {what_it_does(rank)}."
    first, *others = behind
    also = f", and for {_listed(others)}" if others else ""
    return f"The others wait for rank {first.number}, which {what_it_does(first)}{also}."


def what_it_does(rank: Rank) -> str:
    """Return the words after a rank's name, as in "is in its data loader, at data.py:12"."""
    if not rank.stack:
        return "does not answer"
    if any(frame.function == _FOR_A_WORKER for frame in rank.stack):
        return "waits for a worker of its data loader"
    frame = telling_frame(rank.stack)
    place = f"at {PurePath(frame.file).name}:{frame.line} in {frame.function}"
    if _is_in_the_loader(rank):
        return f"is in its data loader, {place}"
    if _is_in_a_collective(rank):
        return f"waits for other ranks or for its backward pass, {place}"
    return f"is {place}"


def telling_frame(stack: Sequence[Frame]) -> Frame:
    """Return the innermost frame of the user's code below the Trainer, else the innermost."""
    for frame in reversed(stack):
        if frame.file.endswith("transformers/trainer.py") and frame.function == "train":
            break
        if not _LIBRARY.search(frame.file):
            return frame
    return stack[-1]


def _is_unheard(rank: Rank, ranks: Ranks) -> bool:
    """Return whether a rank has fallen silent, as when it is dead or stuck in native code."""
    return max(peer.heard_at for peer in ranks.ranks) - rank.heard_at > _UNHEARD_SECONDS


def _is_in_a_collective(rank: Rank) -> bool:
    # DDP's own frames also lie around a forward pass, so only the innermost one counts.
    return any(_COLLECTIVE.search(frame.file) for frame in rank.stack[-1:])


def _is_in_the_loader(rank: Rank) -> bool:
    return any(_LOADER in frame.file for frame in rank.stack)


def _listed(ranks: Sequence[Rank]) -> str:
    """Return some ranks by their numbers, or only their count if they are many."""
    if len(ranks) > _MOST_NAMED:
        return f"{len(ranks)} more"
    return ", ".join(f"rank {rank.number}" for rank in ranks)
