"""The far end: it reads the runs of its own host, and writes what changes."""

import select
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import IO

from tsmon import limits
from tsmon.model.report import Snapshot
from tsmon.monitor.load import survey
from tsmon.monitor.monitor import Monitor
from tsmon.remote import wire
from tsmon.remote.encoder import Encoder
from tsmon.storage.store import Store, absolute
from tsmon.worker import Worker

# A link that breaks gives no end of input, and sshd can take hours to notice.
_ABANDONED_SECONDS = 5 * wire.PULSE_SECONDS
_PULSES_AT_ONCE = 4096


def serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    """Answer one request with snapshots, until the near end has gone.

    `requests` must be unbuffered. Raises FormatError.
    """
    answers.write(wire.greeting())
    answers.flush()
    request = wire.read_request(requests)
    paths = [path for word in request.paths for path in _expanded(word)]
    end = _End(requests, answers)
    if not request.follows:
        end.run(lambda: end.publish(survey(paths, request.settings)))
        return
    monitor = Monitor(paths, request.settings)
    try:
        end.run(lambda: monitor.start(end.publish, end.finish))
    finally:
        monitor.stop()


def _expanded(word: str) -> list[str]:
    """Return the paths that a shell would make of a PATH such as `outputs/*`."""
    path = absolute(f"./{word}" if word == "-" else word)  # A lone `-` would be this one's input.
    store = Store()
    matches = [] if store.exists(path) else store.matches(path, limits.FOLDER_ENTRIES)
    return list(map(str, matches or [path]))


class _End:
    """Sends snapshots and answers pulses.

    Reading, writing and listening each have a thread, since each can block for ever.
    """

    def __init__(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self._requests = requests
        self._answers = answers
        self._latest: Snapshot | None = None
        self._is_pulse_due = False
        self._encoder = Encoder()
        self._writer = Worker("tsmon-stream", lambda: self._guarded(self._write))
        self._outcome: SimpleQueue[Exception | None] = SimpleQueue()

    def run(self, read: Callable[[], None]) -> None:
        """Start `read`, and wait until the near end has gone or a thread has failed."""
        for work in (read, self._listen):
            threading.Thread(target=self._guarded, args=(work,), daemon=True).start()
        if error := self._outcome.get():
            raise error

    def publish(self, snapshot: Snapshot) -> None:
        """Have a snapshot sent. On a slow link, a later one may take its place."""
        self._latest = snapshot
        self._writer.wake()

    def finish(self, error: Exception | None = None) -> None:
        self._outcome.put(error)

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self.finish(error)

    def _write(self) -> None:
        try:
            if self._is_pulse_due:
                self._is_pulse_due = False
                self._answers.write(wire.PULSE)
            if self._latest and (message := self._encoder.encode(self._latest)):
                self._answers.write(wire.frame(message))
            self._answers.flush()
        except BrokenPipeError:
            self.finish()

    def _listen(self) -> None:
        while select.select([self._requests], [], [], _ABANDONED_SECONDS)[0]:
            if not self._requests.read(_PULSES_AT_ONCE):
                break
            self._is_pulse_due = True
            self._writer.wake()
        self.finish()
