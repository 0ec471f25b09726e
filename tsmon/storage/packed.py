"""Unpacks gzip as it is read, in pieces of a bounded size."""

import zlib

from tsmon.storage.errors import FormatError

MAGIC = b"\x1f\x8b"
_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS


class Unpacker:
    """Unlike `gzip.GzipFile`, it goes on where it was when a file that was cut short has grown."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(_GZIP_WINDOW_BITS)
        self._packed = b""
        self.has_more = False
        """Whether it can give more before it is fed again."""

    def unpack(self, data: bytes, most: int) -> bytes:
        self._packed += data
        pieces: list[bytes] = []
        while most and (self._packed or self.has_more):
            if self._stream.eof:  # `gzip -c >>` and `cat` put several streams in one file.
                self._stream = zlib.decompressobj(_GZIP_WINDOW_BITS)
            try:
                pieces.append(self._stream.decompress(self._packed, most))
            except zlib.error:
                self._packed, self.has_more = b"", False
                raise FormatError("its gzip data is damaged") from None
            most -= len(pieces[-1])
            stream = self._stream
            self._packed = (
                stream.unused_data.lstrip(b"\0") if stream.eof else stream.unconsumed_tail
            )
            self.has_more = bool(self._packed) or not (most or stream.eof)
        return b"".join(pieces)


def unpacked_start(start: bytes, most: int) -> bytes:
    """Of a file that begins like this, be it packed or not."""
    return Unpacker().unpack(start, most) if start.startswith(MAGIC) else start
