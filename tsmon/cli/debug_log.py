"""The file that keeps the tracebacks of internal errors while TSMON_DEBUG is set."""

import logging
from collections.abc import Callable

from tsmon.recorder.secrets import mask_secrets
from tsmon.storage.places import state_folder
from tsmon.text.safe import safe

# A fault that recurs at every poll must not fill the disk.
_MOST_BYTES = 4 << 20


class _SafeFormatter(logging.Formatter):
    """Masks secrets and spells out terminal escapes, since an error's text may quote a file."""

    def format(self, record: logging.LogRecord) -> str:
        text = mask_secrets(super().format(record))
        return "\n".join(safe(row) for row in text.split("\n"))


def open_file(complain: Callable[[str], None]) -> logging.FileHandler | None:
    """Open the debug log. If that fails, complain and return None, and the command goes on."""
    from logging.handlers import RotatingFileHandler  # Deferred: it is slow to import.

    try:
        folder = state_folder()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        handler = RotatingFileHandler(
            folder / "debug.log", maxBytes=_MOST_BYTES, backupCount=1, encoding="utf-8"
        )
    except OSError as error:
        complain(f"cannot write the debug log: {error}")
        return None
    handler.setFormatter(_SafeFormatter("%(asctime)s [%(process)d %(threadName)s] %(message)s"))
    return handler
