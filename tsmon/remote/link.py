"""The link to one host. It keeps the last data, and connects again when it drops."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from tsmon.debug import describe_fault
from tsmon.model.evidence.remote import LOST_SECONDS
from tsmon.model.report import Snapshot
from tsmon.remote import ssh, wire
from tsmon.remote.decoder import Decoder
from tsmon.remote.ssh import Connection, Failure
from tsmon.storage.errors import FormatError

# Two pulses in a row have gone unanswered. Python can also take that long to start from NFS.
_SILENT_SECONDS = 2.5 * wire.PULSE_SECONDS
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 1.0, 60.0
# Servers lock out an address that is refused a few times in ten minutes.
_LASTING_RETRY_SECONDS = 600.0
# A greeting takes a while to arrive, and tells whole seconds.
_LEAST_SKEW_SECONDS = 5.0
QUIET_LOGIN = "have the shell's start-up files there print only when it is interactive"


class HostState(NamedTuple):
    """All that is known of a host at one moment."""

    snapshot: Snapshot | None = None
    failure: Failure | None = None
    """Why the link is down."""
    is_lost: bool = False
    skew: float = 0.0
    """How far its clock is behind this one."""

    @property
    def is_pending(self) -> bool:
        return self.failure is None and (self.snapshot is None or self.snapshot.pending > 0)


class Link:
    """Keeps a connection to one host, and the latest snapshot that came through it."""

    def __init__(self, host: str, command: str, request: wire.Request) -> None:
        self.host = host
        self.view = HostState()
        self.banner = b""
        self.on_change: Callable[[], None] = lambda: None
        """Called on the link's threads after each change of `view`."""
        self.has_tried = threading.Event()
        """Set once the host has greeted, or the attempt has failed."""
        self._command = command
        self._request = request
        self._connection: Connection | None = None
        self._relay: Callable[[str], None] | None = None
        self._frames: wire.Frames | None = None
        self._is_silent = False
        self._down_since: float | None = None
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._retry = threading.Event()
        self._closed = threading.Event()
        self._lock = threading.RLock()

    def open(self) -> None:
        for work in (self._keep_connected, self._keep_pulse):
            threading.Thread(target=work, name="tsmon-link", daemon=True).start()

    def try_with_a_person(self, relay: Callable[[str], None]) -> None:
        """After a failure, try once more and let ssh ask. Returns when it is done asking."""
        self._relay = relay
        self._show(HostState())
        self.has_tried.clear()
        self._retry.set()
        self.has_tried.wait()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._retry.set()
        if self._connection:
            self._connection.close()

    def _keep_connected(self) -> None:
        """Connect, show the failure when that ends, and retry ever later until closed."""
        while not self._closed.is_set():
            self._retry.clear()
            failure = self._attempt()
            if self._closed.is_set():
                return
            self._show_failure(failure)
            self.has_tried.set()
            wait = _LASTING_RETRY_SECONDS if failure.is_lasting else self._retry_seconds
            self._retry_seconds = min(2 * self._retry_seconds, _LONGEST_RETRY_SECONDS)
            self._retry.wait(wait if self._request.follows else None)

    def _attempt(self) -> Failure:
        """Connect, take snapshots until the connection ends, and return why it ended."""
        relay, self._relay, self._is_silent = self._relay, None, False
        try:
            with self._lock:
                if self._closed.is_set():
                    return Failure("closed")
                connection = self._connection = Connection(self.host, self._command, relay)
                self._frames = wire.Frames(connection.answers)
        except OSError as error:
            return Failure(
                f"ssh could not be run ({error.strerror}); install OpenSSH", is_lasting=True
            )
        try:
            return self._converse(connection, self._frames)
        except FormatError as error:
            return Failure(f"the stream is broken by {error}; {QUIET_LOGIN}")
        except Exception as error:  # One host's fault must not take the others with it.
            return Failure(describe_fault(error))
        finally:
            self._frames = None
            connection.close()
            connection.answers.close()

    def _converse(self, connection: Connection, frames: wire.Frames) -> Failure:
        """Send the request, check the greeting, take snapshots, and return why they ended."""
        connection.send(wire.request_line(self._request))
        greeting = wire.read_greeting(connection.answers)
        if greeting and not greeting.is_understood:
            return ssh.other_version(greeting.version)
        if greeting:
            frames.heard_at, connection.relay = time.monotonic(), None
            self.banner = greeting.banner
            self.has_tried.set()
            skew = time.time() - greeting.clock
            self._receive(frames, skew if abs(skew) > _LEAST_SKEW_SECONDS else 0.0)
        if self._is_silent:
            return Failure(f"no answer for {_SILENT_SECONDS:g} s; check `ssh {self.host}`")
        return connection.failure()

    def _receive(self, frames: wire.Frames, skew: float) -> None:
        """Show each snapshot that the host sends, until the stream ends."""
        decoder = Decoder(Snapshot)
        began = time.monotonic()
        while True:
            try:
                snapshot: Snapshot = decoder.decode(frames.next_message())
            except EOFError:
                break
            # The old data stays until the new is whole, or runs would go and come again.
            if not (snapshot.pending and self.view.failure and self.view.snapshot):
                self._down_since = None
                self._show(HostState(snapshot, skew=skew))
        if time.monotonic() - began > _LONGEST_RETRY_SECONDS:
            self._retry_seconds = _FIRST_RETRY_SECONDS

    def _show_failure(self, failure: Failure) -> None:
        """Show that the link is down.

        The first cause stands, so that it is told once, unless a later one calls for action.
        """
        with self._lock:
            self._down_since = self._down_since or time.monotonic()
            if self.view.failure is None or failure.is_lasting:
                self._show(self.view._replace(failure=failure))

    def _keep_pulse(self) -> None:
        """Send pulses, drop a connection that is silent, and show a host as lost in time."""
        while not self._closed.wait(wire.PULSE_SECONDS):
            now, connection, frames = time.monotonic(), self._connection, self._frames
            if connection and frames and not connection.relay:  # A person may be typing.
                connection.send(b"\n")
                if now - frames.heard_at > _SILENT_SECONDS:
                    self._is_silent = True
                    connection.close()
            with self._lock:
                if self._down_since and now - self._down_since > LOST_SECONDS:
                    self._show(self.view._replace(is_lost=True))

    def _show(self, view: HostState) -> None:
        """Replace what is known of the host, and call `on_change`."""
        with self._lock:
            self.view = view
        self.on_change()
