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
"""The time between two pulses: short enough to keep a firewall's state, and long
enough to cost under 1 KB a minute."""

# The greeting never changes, so that any two versions can tell that they differ.
_GREETING = re.compile(rb"tsmon-stream (\S{1,40}) (\S{1,40}) (\d{1,12})\n")
_BANNER_BYTES = 64 * 1024
_PIECE_BYTES = 64 * 1024
_FRAME_START = b"\x00ts\x00"
_HEADER = struct.Struct("<4sQQ")
_TREE_BYTES = 256 * limits.MIB
PULSE = _HEADER.pack(_FRAME_START, 0, 0)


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
    """Whether every new snapshot is wanted, and not only the first."""


def _dialect() -> str:
    """Return the word that two tsmons must share to understand each other."""
    return f"{FORMAT}-{schema.fingerprint():08x}"


def greeting() -> bytes:
    return f"tsmon-stream {__version__} {_dialect()} {time.time():.0f}\n".encode()


def read_greeting(stream: IO[bytes]) -> Greeting | None:
    """Read up to the far end's greeting, or return None if none comes. Raises FormatError."""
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
    """Return a request as a line of JSON, without the addresses of alerts, which stay here."""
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
    """Read the line that `request_line` wrote. Raises FormatError."""
    try:
        fields = json.loads(stream.readline(limits.ARGUMENTS_BYTES))
        paths, follows = fields.pop("paths"), fields.pop("follows")
        fields["flag_if"] = map(Threshold.parse, fields["flag_if"])
        fields |= {name: tuple(fields[name]) for name in ("logs", "ignore", "flag_if")}
        return Request(paths, replace(Settings(), **fields), follows)
    except (ValueError, TypeError, LookupError, AttributeError, ExpressionError):
        raise FormatError("no request of this tsmon's") from None


def frame(message: Message) -> bytes:
    """Return a message as it is sent: a header with two sizes, the tree, and the bytes."""
    tree = json.dumps(message.tree, separators=(",", ":")).encode()
    return _HEADER.pack(_FRAME_START, len(tree), len(message.blob)) + tree + message.blob


class Frames:
    """Reads a stream's frames, and notes when it last gave anything."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.heard_at = time.monotonic()
        self._stream = stream

    def next_message(self) -> Message:
        """Wait for the next message. Raises EOFError if the stream ends, and FormatError."""
        while True:
            if self._read(len(_FRAME_START)) != _FRAME_START:
                raise FormatError("text that is not tsmon's")
            sizes = self._read(_HEADER.size - len(_FRAME_START))
            _, tree_size, blob_size = _HEADER.unpack(_FRAME_START + sizes)
            check_size(tree_size, _TREE_BYTES, "a message")
            check_size(blob_size, MESSAGE_BYTES, "a message")
            if tree_size:
                tree, blob = self._read(tree_size), self._read(blob_size)
                try:
                    return Message(json.loads(tree), blob)
                except (ValueError, RecursionError):
                    raise FormatError("a message is not JSON") from None

    def _read(self, size: int) -> bytes:
        """Read so many bytes, in pieces, so that a long message is not taken for silence."""
        data = bytearray()
        while len(data) < size:
            piece = self._stream.read(min(size - len(data), _PIECE_BYTES))
            if not piece:
                raise EOFError
            data += piece
            self.heard_at = time.monotonic()
        return bytes(data)
