"""Follows one growing file from its last offset, and starts again when it is truncated or replaced."""

import codecs
import os
from pathlib import Path
from typing import BinaryIO

from tsmon import foreground, limits
from tsmon.formats.registry import LogFormat
from tsmon.runs.found import Stamp
from tsmon.storage.files import FormatError, open_regular

_PIECE = 256 * 1024
_FINGERPRINT = 128
_SNIFF = limits.MIB


class Tail:
    def __init__(self, path: Path, kind: LogFormat) -> None:
        self.path = path
        self.stamp: Stamp | None = None
        self.owner = -1
        self._kind = kind
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.parser = self._kind.parser(self.path.name)
        self.refusal: str | None = None
        self.start = b""
        self._end = b""
        self._offset = 0
        self._decoder: codecs.IncrementalDecoder | None = None

    @property
    def behind(self) -> bool:
        return self.stamp is not None and self._offset < self.stamp.size and self.refusal is None

    def read(self, pieces: int) -> bool:
        """Feed the parser some of what is new. False if the file is as it was."""
        if Stamp.of(self.path) == self.stamp and not self.behind:
            return False
        with open_regular(self.path) as file:
            status = os.fstat(file.fileno())
            if not self._continues(file):
                self._start_afresh()
            file.seek(self._offset)
            size = status.st_size
            for _ in range(0 if self.refusal else pieces):
                if not (piece := file.read(min(_PIECE, max(0, size - self._offset)))):
                    size = self._offset
                    break
                self._feed(piece)
            self.stamp, self.owner = Stamp(status.st_mtime, size, status.st_ino), status.st_uid
        return True

    def looks_foreign(self) -> bool:
        """Whether a big file has nothing of a Trainer's at either end, and so is not worth reading through."""
        with open_regular(self.path) as file:
            size = os.fstat(file.fileno()).st_size
            if size <= 2 * _SNIFF or file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                return False
            for offset in (0, size - _SNIFF):
                file.seek(offset)
                parser = self._kind.parser(self.path.name)
                parser.feed(file.read(_SNIFF))
                if parser.attempts():
                    return False
        return True

    def _continues(self, file: BinaryIO) -> bool:
        """Whether the bytes at both ends of what was read are still there."""
        if file.read(len(self.start)) != self.start:
            return False
        file.seek(self._offset - len(self._end))
        return file.read(len(self._end)) == self._end

    def _feed(self, piece: bytes) -> None:
        foreground.give_way()
        text = piece
        if not self._offset and self._kind.text:
            text = piece.removeprefix(codecs.BOM_UTF8)
            if piece.startswith(
                (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            ):  # As PowerShell's `>` writes it.
                self._decoder = codecs.getincrementaldecoder("utf-16")("replace")
        self.start += piece[: _FINGERPRINT - len(self.start)]
        self._end = (self._end + piece[-_FINGERPRINT:])[-_FINGERPRINT:]
        self._offset += len(piece)
        try:
            self.parser.feed(self._decoder.decode(text).encode() if self._decoder else text)
        except FormatError as error:
            self.refusal = self.refusal or str(error)
