"""Faults in tsmon itself. The user gets one line, and the debug log gets the traceback."""

import logging

_LONGEST = 300

log = logging.getLogger("tsmon")
# Without a handler, `logging` would print each traceback over the screen.
log.addHandler(logging.NullHandler())
log.propagate = False


def describe_fault(error: BaseException, where: str = "") -> str:
    """Log the traceback, and give the line to show."""
    place = f" in {where}" if where else ""
    text = f"internal error{place}: {type(error).__name__}: {error}"[:_LONGEST]
    log.error(text, exc_info=error)
    return text
