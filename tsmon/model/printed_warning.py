"""The few warnings of libraries that name the cause of a fault."""

from enum import Enum, auto
from typing import NamedTuple


class WarningKind(Enum):
    IGNORED_ROW = auto()
    """A row of the data has lost its labels, and counts for nothing in the loss."""
    NEW_LAYERS = auto()
    """Layers of the model's body were not in the checkpoint that it was loaded from."""
    CACHE_FLUSH = auto()
    SLOW_4_BIT = auto()
    LEFT_PADDING = auto()
    USED_FOLDER = auto()


class PrintedWarning(NamedTuple):
    """A kind of warning that one attempt has printed."""

    kind: WarningKind
    quote: str
    """The telling words of the first one. They never hold a row of the data."""
    before_training: int = 0
    """How often it came before the first step."""
    in_training: int = 0
