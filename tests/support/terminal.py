"""A command on a pseudo-terminal, for the tests and the benchmarks."""

import codecs
import contextlib
import fcntl
import os
import select
import struct
import subprocess
import termios
import time

import psutil

from tests.support.display import Display

# Some programs ask for the background colour, the cursor or the kind of terminal, and wait.
ANSWERS = {
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b[c": b"\x1b[?62c",
}


def _take_control():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    """`text` is all that the command has sent, and `screen` what that leaves on a terminal."""

    def __init__(self, command, size=(80, 24), *, controlling=True, **variables):
        self._size = size
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.text = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.began = time.monotonic()
        self.process = subprocess.Popen(
            [os.fspath(word) for word in command],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=os.environ | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"} | variables,
            start_new_session=True,
            preexec_fn=_take_control if controlling else None,
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            for process in self.family():
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()
        self.hang_up()

    def family(self):
        own = psutil.Process(self.process.pid)
        return [own, *own.children(recursive=True)]

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._master)[3] & termios.ECHO)

    @property
    def screen(self):
        display = Display(self._size)
        display.feed(self.text)
        return display.text

    def send(self, data):
        os.write(self._master, data)

    def read(self, seconds):
        """What comes first within that time; None once the command has closed the terminal."""
        if not select.select([self._master], [], [], seconds)[0]:
            return b""
        try:
            data = os.read(self._master, 1 << 16)
        except OSError:
            return None
        self.text += self._decoder.decode(data)
        for question, answer in ANSWERS.items():
            if question in data:
                self.send(answer)
        return data or None

    def until(self, condition, seconds=60):
        """Read until a condition holds. Gives the time since the start."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert self.read(0.05) is not None, f"the command ended on {self.text[-600:]!r}"
            assert time.monotonic() < deadline, f"never came to hold on:\n{self.screen}"
        return time.monotonic() - self.began

    def wait_for(self, text, seconds=60):
        return self.until(lambda: text in self.text, seconds)

    def shows(self, *texts, seconds=30):
        self.until(lambda: all(text in self.screen for text in texts), seconds)

    def wait_for_exit(self, seconds=60):
        deadline = time.monotonic() + seconds
        while self.read(0.05) is not None:
            assert time.monotonic() < deadline, "the command did not end"
        return self.process.wait(seconds)
