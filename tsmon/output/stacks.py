"""Where the ranks of a recorded job stand still, in lines of text."""

from collections.abc import Sequence

from tsmon.health.standstill import awaited, telling_frame
from tsmon.model.evidence.ranks import Frame, Rank, Ranks
from tsmon.text.lines import Line, line, tail
from tsmon.text.safe import cells

_LEAST_FRAMES = 2
_MOST_NAMED = 8
_PACKAGES = "-packages/"


def stack_lines(ranks: Ranks, width: int, height: int) -> list[Line]:
    """Return the stacks of the ranks that stand still, or no lines if all move.

    Ranks with the same stack share it, and those that the others wait for come first.
    """
    behind = awaited(ranks)
    by_stack: dict[tuple[Frame, ...], list[Rank]] = {}
    for rank in (*behind, *(rank for rank in ranks.ranks if rank.stack and rank not in behind)):
        by_stack.setdefault(rank.stack, []).append(rank)
    lines = []
    for stack, alike in by_stack.items():
        remark = "the others wait for it" if alike[0] in behind else ""
        lines.append(line((_names(alike), "bold"), "  ", (remark, "warning")))
        room = max(_LEAST_FRAMES, height // len(by_stack) - 1)
        lines += _frame_lines(stack, width, room) if stack else [line(("  no answer", "dim"))]
    return lines


def _names(ranks: Sequence[Rank]) -> str:
    """Return the heading of a stack: the ranks that share it, and their step."""
    numbers = ", ".join(str(rank.number) for rank in ranks[:_MOST_NAMED])
    others = f" and {len(ranks) - _MOST_NAMED} more" if len(ranks) > _MOST_NAMED else ""
    return f"{'ranks' if len(ranks) > 1 else 'rank'} {numbers}{others}, after step {ranks[0].step}"


def _frame_lines(stack: Sequence[Frame], width: int, room: int) -> list[Line]:
    """Return a stack's innermost frames in the order of a traceback, with the telling one."""
    telling, shown = telling_frame(stack), list(stack[-room:])
    if telling not in shown:
        shown[0] = telling
    lines = []
    for frame in shown:
        place = f":{frame.line} in {frame.function}"
        file = tail(frame.file.rpartition(_PACKAGES)[2], max(1, width - 2 - cells(place)))
        lines.append(line((f"  {file}{place}", "" if frame is telling else "dim")))
    return lines
