"""Copies a pipe that was given as a PATH to a nameless file, so that it can be read like one."""

import io
import os
import select
import tempfile
import threading
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_PIECE_BYTES = 256 * 1024


class Spool:
    """Copies a pipe on a thread of its own, so that the writer never waits for tsmon."""

    def __init__(self, descriptor: int) -> None:
        """Start a thread that copies a pipe into a temporary file without a name."""
        self._copy, name = tempfile.mkstemp(prefix="tsmon-")
        os.unlink(name)
        self._error: OSError | None = None
        self._thread = threading.Thread(
            target=self._drain, args=(descriptor,), name="tsmon-pipe", daemon=True
        )
        self._thread.start()

    @property
    def is_closed(self) -> bool:
        """Whether the writer has closed the pipe, and all that it wrote is in the copy."""
        return not self._thread.is_alive()

    def wait(self) -> None:
        """Block until the writer has closed the pipe."""
        self._thread.join()

    def status(self) -> os.stat_result:
        """Return the copy's size and time, or raise the error that has stopped the copying."""
        if self._error:
            raise self._error
        return os.fstat(self._copy)

    def open(self) -> BinaryIO:
        return io.BufferedReader(_View(self._copy))

    def _drain(self, descriptor: int) -> None:
        """Copy the pipe until it is closed."""
        # The pipe may have been left non-blocking by whoever shares it.
        while select.select([descriptor], [], []):
            try:
                piece = os.read(descriptor, _PIECE_BYTES)
                if not piece:
                    return
                while piece and not self._error:
                    piece = piece[os.write(self._copy, piece) :]
            except BlockingIOError:
                continue
            except OSError as error:
                if self._error:
                    return
                self._error = error  # The rest is still read, and dropped.


class _View(io.RawIOBase):
    """Reads at a position of its own, since the descriptor's is the writer's."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._position = 0

    def fileno(self) -> int:
        return self._descriptor

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        starts = {os.SEEK_CUR: self._position, os.SEEK_END: os.fstat(self._descriptor).st_size}
        self._position = starts.get(whence, 0) + offset
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count
