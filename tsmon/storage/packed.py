"""Unpacks gzip as it is read, in pieces of a bounded size."""

import zlib

MAGIC = b"\x1f\x8b"
_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS


class Unpacker:
    """Unpacks a file that may still grow, which `gzip.GzipFile` cannot do.

    Text that was appended to the packed data, as by a scheduler, is passed on as it is.
    """

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(_GZIP_WINDOW_BITS)
        self._packed = b""
        self._is_damaged = False
        self._has_plain_end = False
        self.has_more = False
        """Whether it can give more before it is fed again."""

    @property
    def loss(self) -> str | None:
        """Why the end of the text is missing, if the file ends with what has been fed."""
        if self._is_damaged:
            return "its gzip data is damaged, so the end of the log could not be read"
        if not self._stream.eof or self._packed:
            return "its gzip data is cut short, so the end of the log could not be read"
        return None

    def unpack(self, data: bytes, most: int) -> bytes:
        """Take the file's next bytes, and return up to `most` bytes of unpacked text."""
        if self._is_damaged:
            return b""
        self._packed += data
        pieces: list[bytes] = []
        self.has_more = True
        while most > 0 and self.has_more:
            pieces.append(self._after_stream() if self._stream.eof else self._from_stream(most))
            most -= len(pieces[-1])
        return b"".join(pieces)

    def _from_stream(self, most: int) -> bytes:
        """Return the next text of the gzip stream that is open."""
        try:
            text = self._stream.decompress(self._packed, most)
        except zlib.error:
            self._is_damaged, self.has_more = True, False
            return b""
        if self._stream.eof:
            self._packed = self._stream.unused_data
            self.has_more = bool(self._packed)
        else:
            self._packed = self._stream.unconsumed_tail
            self.has_more = bool(self._packed) or len(text) == most
        return text

    def _after_stream(self) -> bytes:
        """Open the next stream, as `gzip -c >>` and `cat` add one, or return the plain text."""
        self._packed = self._packed.lstrip(b"\0")
        if not self._has_plain_end and MAGIC.startswith(self._packed[: len(MAGIC)]):
            self.has_more = len(self._packed) >= len(MAGIC)
            if self.has_more:
                self._stream = zlib.decompressobj(_GZIP_WINDOW_BITS)
            return b""
        text, self._packed = self._packed, b""
        self._has_plain_end, self.has_more = True, False
        return text


def unpacked_start(start: bytes, most: int) -> bytes:
    """Return the first text of a file that begins with these bytes, be it packed or not."""
    return Unpacker().unpack(start, most) if start.startswith(MAGIC) else start
