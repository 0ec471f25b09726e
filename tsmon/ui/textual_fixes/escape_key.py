"""Reads the keyboard so that Esc answers at once.

Esc is also how the arrow keys' sequences begin. Textual waits for more, and looks at its timer
only ten times a second, so Esc comes 0.1 to 0.2 s late whatever ESCDELAY says. It also loses an
Esc that another key follows closely.
"""

import codecs
import contextlib
import os
import re
import select
import threading
from typing import Any

from textual import constants, events
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

# A terminal writes a sequence in one piece, so only a packet's end can part it. This wait is too
# short to feel. On a link that needs more, ESCDELAY gives it in milliseconds.
_ESCAPE_SECONDS = constants.ESCAPE_DELAY if "ESCDELAY" in os.environ else 0.025
# After this long, Textual's parser gives up on a sequence that was begun and not ended.
_SEQUENCE_SECONDS = constants.ESCAPE_DELAY
_READ_BYTES = 4096
# `[` and `O` begin sequences. Alt with b, f or Backspace edits by words in a prompt.
_ESCAPE_KEY = re.compile("\x1b(?![\\[Obf\x7f])")


class _SelectableEvent(threading.Event):
    """An event that `select` can wait for, so that the input thread need not wake to ask."""

    def __init__(self) -> None:
        super().__init__()
        self._reader, self._writer = os.pipe()

    def fileno(self) -> int:
        return self._reader

    def set(self) -> None:
        super().set()
        os.write(self._writer, b"!")

    def clear(self) -> None:
        if self.is_set():
            os.read(self._reader, _READ_BYTES)
        super().clear()


class QuickEscapeDriver(LinuxDriver):
    exit_event: _SelectableEvent

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.exit_event = _SelectableEvent()

    def run_input_thread(self) -> None:
        """Read the terminal and post its keys, until the app ends.

        After input it waits only briefly for more, so that a lone Esc is known for one at once.
        """
        parser = XTermParser()
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        data = b""
        with contextlib.suppress(EOFError, OSError):  # A hang-up, which `terminal` deals with.
            while not self.exit_event.is_set():
                data = self._read(_SEQUENCE_SECONDS if data else None)
                self._feed(parser, decoder.decode(data))
                for event in parser.tick():
                    self.process_message(event)

    def _read(self, seconds: float | None) -> bytes:
        """Return the next input. If it ends in Esc, wait briefly for the rest of a sequence."""
        data = self._read_within(seconds)
        while data.endswith(b"\x1b"):
            rest = self._read_within(_ESCAPE_SECONDS)
            if not rest:
                break
            data += rest
        return data

    def _read_within(self, seconds: float | None) -> bytes:
        """Return the input that comes in time, or none. Raise EOFError at a hang-up."""
        readable, _, _ = select.select([self.fileno, self.exit_event], [], [], seconds)
        if self.fileno not in readable:
            return b""
        data = os.read(self.fileno, _READ_BYTES)
        if not data:
            raise EOFError
        return data

    def _feed(self, parser: XTermParser, text: str) -> None:
        """Send a lone Esc as a key at once, and all else through Textual's parser."""
        for index, part in enumerate(_ESCAPE_KEY.split(text)):
            if index > 0:
                self.process_message(events.Key("escape", "\x1b"))
            if part:  # To the parser, no text is the end of the input.
                for event in parser.feed(part):
                    self.process_message(event)
