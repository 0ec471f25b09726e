"""Follows one growing file, and starts again when it is truncated or replaced."""

import codecs
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tsmon.storage.packed import MAGIC, Unpacker
from tsmon.storage.store import Stamp, Store
from tsmon.storage.text import decoder_for

_PIECE_BYTES = 256 * 1024
_FINGERPRINT_BYTES = 128


class News(NamedTuple):
    pieces: list[bytes]
    from_start: bool
    """What was read before is no longer in the file."""


class Tail:
    """Reads what is new in one file, and unpacks gzip.

    With `is_text`, the pieces are UTF-8 whatever the file's encoding.
    """

    def __init__(self, store: Store, path: Path, *, is_text: bool) -> None:
        self.path = path
        self.stamp: Stamp | None = None
        self.first_bytes = b""
        self._store = store
        self._is_text = is_text
        self._last_bytes = b""
        self._offset = 0
        self._decoder: codecs.IncrementalDecoder | None = None
        self._unpacker: Unpacker | None = None

    @property
    def behind(self) -> bool:
        """Whether the file had more at the last read than has been given out."""
        return self.stamp is not None and (self._offset < self.stamp.size or self._has_unpacked)

    @property
    def is_packed(self) -> bool:
        return self._unpacker is not None

    @property
    def loss(self) -> str | None:
        """Why the end of a packed file is missing, once all that is there has been read."""
        return self._unpacker.loss if self._unpacker and not self.behind else None

    @property
    def _has_unpacked(self) -> bool:
        return self._unpacker is not None and self._unpacker.has_more

    def has_changed(self) -> bool:
        return self._store.stat(self.path) != self.stamp

    def read(self, most_pieces: int) -> News:
        """Return the next pieces, from the file's start if it has been truncated or replaced."""
        with self._store.open(self.path) as file:
            stamp = self._store.stat_open(file)
            from_start = not self._continues(file)
            if from_start:
                self.first_bytes, self._last_bytes, self._offset = b"", b"", 0
                self._decoder = self._unpacker = None
            file.seek(self._offset)
            pieces: list[bytes] = []
            while len(pieces) < most_pieces and (self._offset < stamp.size or self._has_unpacked):
                if self._has_unpacked:
                    pieces.append(self._decoded(b""))
                elif piece := file.read(min(_PIECE_BYTES, stamp.size - self._offset)):
                    pieces.append(self._take(piece))
                else:  # It has shrunk under the reader.
                    stamp = stamp._replace(size=self._offset)
        self.stamp = stamp
        return News(pieces, from_start)

    def _continues(self, file: BinaryIO) -> bool:
        """Return whether the bytes at both ends of what was read are still in the file."""
        if file.read(len(self.first_bytes)) != self.first_bytes:
            return False
        file.seek(self._offset - len(self._last_bytes))
        return file.read(len(self._last_bytes)) == self._last_bytes

    def _take(self, piece: bytes) -> bytes:
        """Note a piece of the file as read, and return its text."""
        if self._offset == 0 and piece.startswith(MAGIC):
            self._unpacker = Unpacker()
        self.first_bytes += piece[: _FINGERPRINT_BYTES - len(self.first_bytes)]
        self._last_bytes = (self._last_bytes + piece[-_FINGERPRINT_BYTES:])[-_FINGERPRINT_BYTES:]
        self._offset += len(piece)
        return self._decoded(piece)

    def _decoded(self, piece: bytes) -> bytes:
        """Return a piece of the file unpacked, and as UTF-8 if it is text."""
        if self._unpacker:
            piece = self._unpacker.unpack(piece, _PIECE_BYTES)
        if self._is_text and piece and self._decoder is None:
            self._decoder = decoder_for(piece)
        return self._decoder.decode(piece).encode() if self._decoder else piece
