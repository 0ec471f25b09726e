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

from textual import constants, events
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

# A terminal writes a sequence in one piece, so only a packet's end can part it. This wait is too
# short to feel. On a link that needs more, ESCDELAY gives it in milliseconds.
_ESCAPE_SECONDS = constants.ESCAPE_DELAY if "ESCDELAY" in os.environ else 0.025
# How often the thread looks whether the app is ending.
_POLL_SECONDS = 0.1
_READ_BYTES = 4096
# `[` and `O` begin sequences. Alt with b, f or Backspace edits by words in a prompt.
_ESCAPE_KEY = re.compile("\x1b(?![\\[Obf\x7f])")


class QuickEscapeDriver(LinuxDriver):
    def run_input_thread(self) -> None:
        parser = XTermParser()
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with contextlib.suppress(EOFError, OSError):  # A hang-up, which `terminal` deals with.
            while not self.exit_event.is_set():
                self._feed(parser, decoder.decode(self._read()))
                for event in parser.tick():
                    self.process_message(event)

    def _read(self) -> bytes:
        data = self._read_within(_POLL_SECONDS)
        while data.endswith(b"\x1b"):
            rest = self._read_within(_ESCAPE_SECONDS)
            if not rest:
                break
            data += rest
        return data

    def _read_within(self, seconds: float) -> bytes:
        readable, _, _ = select.select([self.fileno], [], [], seconds)
        if not readable:
            return b""
        data = os.read(self.fileno, _READ_BYTES)
        if not data:
            raise EOFError
        return data

    def _feed(self, parser: XTermParser, text: str) -> None:
        for index, part in enumerate(_ESCAPE_KEY.split(text)):
            if index > 0:
                self.process_message(events.Key("escape", "\x1b"))
            if part:  # To the parser, no text is the end of the input.
                for event in parser.feed(part):
                    self.process_message(event)
