"""Pieces of advice that name a run's own arguments."""

from tsmon.model.curves import Curves
from tsmon.text.numbers import number


def argument(curves: Curves, name: str) -> str:
    """Return an argument's name for a sentence, with its value if that is known."""
    value = curves.number(name)
    if value is None:
        return f"`{name}`"
    return f"`{name}` (now {int(value) if value.is_integer() else number(value)})"


def may_use_fp16(curves: Curves) -> bool:
    """Return whether the arguments leave it open that the run trains in fp16."""
    arguments = curves.arguments
    return arguments.get("fp16") is not False and arguments.get("bf16") is not True
