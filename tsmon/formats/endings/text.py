"""Turns console text into what a person would have seen, with its secrets masked."""

import re
from functools import lru_cache

from tsmon.recorder.secrets import mask_secrets

END_BYTES = 96 * 1024
"""How much of a log's end is kept for showing."""
# So much of the newest text is masked again at each look, since a secret in it may be unfinished.
_OPEN_BYTES = 4096
# A bar, an entry or a logger's line begins here, so no secret goes on from the line before.
_FRESH_LINE = re.compile(rb"\r(?!\n)|\n(?=[{\[])")
_FIRST_LINE = re.compile(rb"[^\r\n]*")
_LAST_LINES = 500
_LONGEST_LINE = 2000
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,500}(?:\x07|\x1b\\))")
_KEPT_END = 200
_LINE_END = re.compile(r"[\r\n]+")
# A bar ends in no newline, so other text is glued to its `it/s]`.
_BAR_END = re.compile(r"\](?:(?<=/s\])|(?<=/it\]))(?: *+\[A(?![a-z]{2} ))*+ *")


class LogEnd:
    """Keeps the end of a growing log, and gives it out only with its secrets masked."""

    def __init__(self) -> None:
        self._masked = b""
        self._raw = b""
        """What follows the masked part."""

    def add(self, data: bytes) -> None:
        """Take the log's next bytes, and forget all but its end."""
        self._raw += data
        if len(self._raw) > END_BYTES:
            self._masked, self._raw = b"", self._raw[-END_BYTES - 1 :]

    def masked(self) -> bytes:
        """Return the end of the log. Masking is slow, so older text is masked only once."""
        self._raw = _last_whole_lines(self._raw)
        if settled := _FRESH_LINE.search(self._raw, max(0, len(self._raw) - _OPEN_BYTES)):
            done, self._raw = self._raw[: settled.start()], self._raw[settled.start() :]
            self._masked = _last_whole_lines(self._masked + mask_console(done))
        return self._masked + mask_console(self._raw)


def _last_whole_lines(text: bytes) -> bytes:
    """Return at most `END_BYTES`, without a cut first line, whose secret may have lost its name."""
    if len(text) <= END_BYTES:
        return text
    return _FIRST_LINE.sub(b"", text[-END_BYTES:], count=1)


def mask_console(text: bytes) -> bytes:
    """Return console text with no secrets, and none of the escapes that could hide one."""
    return _plain(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _plain(text: str) -> str:
    return mask_secrets(_ESCAPE.sub("", text))


def visible_lines(text: bytes) -> list[str]:
    """Return the lines that a terminal would have left, with their secrets masked.

    They have no escapes, and only the last drawing of each bar.
    """
    lines: list[str] = []
    after_bar = False
    shown = _BAR_END.sub("]\n", _plain(text.decode(errors="replace")))
    for piece in _LINE_END.split(shown):
        line = piece.rstrip().expandtabs()
        if not line:
            continue
        is_bar = "%|" in line
        if after_bar and (is_bar or line.startswith("{'")):
            lines.pop()
        lines.append(_shortened(line))
        after_bar = is_bar
    return lines


def _shortened(line: str) -> str:
    """Return a long line without its middle. A launcher tells of a failure after the command."""
    if len(line) <= _LONGEST_LINE:
        return line
    return f"{line[: _LONGEST_LINE - _KEPT_END]}…{line[-_KEPT_END:]}"


@lru_cache(maxsize=2)
def last_lines(end: bytes) -> tuple[str, ...]:
    """Return the visible lines of a log's end, for the log tab."""
    return tuple(visible_lines(end)[-_LAST_LINES:])
