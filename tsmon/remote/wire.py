"""What the two ends say to each other.

The near end sends a line with its request, and then an empty line now and then. The far end sends
a line of greeting, and then a frame for each new snapshot and an empty frame for each empty line.
Each ends when the other falls silent.
"""

import json
import re
import struct
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, NamedTuple

from tsmon import __version__, limits
from tsmon.model.expression import ExpressionError, Threshold
from tsmon.remote import schema
from tsmon.remote.decoder import MESSAGE_BYTES, Message
from tsmon.settings import Settings
from tsmon.storage.errors import FormatError, check_size

FORMAT = 1
PULSE_SECONDS = 20.0
"""Often enough to keep a firewall's state, and rare enough to cost under 1 KB a minute."""

# The greeting never changes, so that any two versions can tell that they differ.
_GREETING = re.compile(rb"tsmon-stream (\S{1,40}) (\S{1,40}) (\d{1,12})\n")
_BANNER_BYTES = 64 * 1024
_PIECE_BYTES = 64 * 1024
_MARK = b"\x00ts\x00"
_HEADER = struct.Struct("<4sQQ")
_TREE_BYTES = 256 * limits.MIB
PULSE = _HEADER.pack(_MARK, 0, 0)


class Greeting(NamedTuple):
    version: str
    is_understood: bool
    clock: float
    banner: bytes
    """What the login printed before it."""


class Request(NamedTuple):
    paths: Sequence[str]
    settings: Settings
    follows: bool
    """If not, one snapshot is wanted."""


def _dialect() -> str:
    return f"{FORMAT}-{schema.fingerprint():08x}"


def greeting() -> bytes:
    return f"tsmon-stream {__version__} {_dialect()} {time.time():.0f}\n".encode()


def read_greeting(stream: IO[bytes]) -> Greeting | None:
    """None if the stream ends first. Raises FormatError."""
    banner = b""
    while line := stream.readline(_BANNER_BYTES):
        if found := _GREETING.search(line):
            version, dialect = (word.decode(errors="replace") for word in found.groups()[:2])
            banner += line[: found.start()]
            return Greeting(version, dialect == _dialect(), int(found[3]), banner)
        banner += line
        if len(banner) > _BANNER_BYTES:
            raise FormatError("endless text")
    return None


def request_line(request: Request) -> bytes:
    """Only what reading and judging need. The addresses of alerts stay here."""
    settings = request.settings
    fields = {
        "paths": list(request.paths),
        "follows": request.follows,
        "logs": settings.logs,
        "ignore": settings.ignore,
        "directions": dict(settings.directions),
        "flag_if": [limit.text for limit in settings.flag_if],
        "interval": settings.interval,
        "attach": settings.attach,
        "mine": settings.mine,
    }
    return json.dumps(fields).encode() + b"\n"


def read_request(stream: IO[bytes]) -> Request:
    """Raises FormatError."""
    try:
        fields = json.loads(stream.readline(limits.ARGUMENTS_BYTES))
        paths, follows = fields.pop("paths"), fields.pop("follows")
        fields["flag_if"] = map(Threshold.parse, fields["flag_if"])
        fields |= {name: tuple(fields[name]) for name in ("logs", "ignore", "flag_if")}
        return Request(paths, replace(Settings(), **fields), follows)
    except (ValueError, TypeError, LookupError, AttributeError, ExpressionError):
        raise FormatError("no request of this tsmon's") from None


def frame(message: Message) -> bytes:
    tree = json.dumps(message.tree, separators=(",", ":")).encode()
    return _HEADER.pack(_MARK, len(tree), len(message.blob)) + tree + message.blob


class Frames:
    """Reads a stream's frames, and notes when it last gave anything."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.heard_at = time.monotonic()
        self._stream = stream

    def next_message(self) -> Message:
        """Raises EOFError at the stream's end, also inside a frame, and FormatError."""
        while True:
            if self._read(len(_MARK)) != _MARK:
                raise FormatError("foreign text")
            _, tree_size, blob_size = _HEADER.unpack(_MARK + self._read(_HEADER.size - len(_MARK)))
            check_size(tree_size, _TREE_BYTES, "a message")
            check_size(blob_size, MESSAGE_BYTES, "a message")
            if tree_size:
                tree, blob = self._read(tree_size), self._read(blob_size)
                try:
                    return Message(json.loads(tree), blob)
                except (ValueError, RecursionError):
                    raise FormatError("a message is no JSON") from None

    def _read(self, size: int) -> bytes:
        """In pieces, so that a long message on a slow link is not taken for silence."""
        data = bytearray()
        while len(data) < size:
            piece = self._stream.read(min(size - len(data), _PIECE_BYTES))
            if not piece:
                raise EOFError
            data += piece
            self.heard_at = time.monotonic()
        return bytes(data)
