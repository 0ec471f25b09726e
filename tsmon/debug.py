"""Reports faults in tsmon itself. The user gets one line, and the debug log gets the traceback."""

import logging

from tsmon.recorder.secrets import mask_secrets

_LONGEST = 300

log = logging.getLogger("tsmon")
# Without a handler, `logging` would print each traceback over the screen.
log.addHandler(logging.NullHandler())
log.propagate = False


def describe_fault(error: BaseException, where: str = "") -> str:
    """Log the traceback of an internal error, and return the line to show to the user."""
    place = f" in {where}" if where else ""
    text = mask_secrets(f"internal error{place}: {type(error).__name__}: {error}")[:_LONGEST]
    log.error(text, exc_info=error)
    return text
