"""One connection, through the system's `ssh`. Only the host and the far command are on its line."""

import contextlib
import os
import re
import subprocess
import threading
from collections import deque
from collections.abc import Callable
from typing import IO, NamedTuple, cast

from tsmon import __version__
from tsmon.recorder.secrets import mask_secrets

CONNECT_SECONDS = 10
_OPTIONS = (
    *("-T", "-x", "-C", "-o", f"ConnectTimeout={CONNECT_SECONDS}"),
    # These in the user's config are meant for their logins.
    *("-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none"),
)
_EXIT_SECONDS = 1.0
_KEPT_LINES, _LONGEST_LINE = 20, 300
_SSH_FAILED, _NOT_RUN = 255, (126, 127)
_WANTS_A_PERSON = re.compile(r"Permission denied|Host key verification failed|authentication fail")
# Through a jump host, the cause is followed by these.
_ECHO = re.compile(r"kex_exchange_identification|closed by UNKNOWN|stdio forwarding failed")


class Failure(NamedTuple):
    """Why a connection failed or ended."""

    message: str
    """The cause, and the cure."""
    is_lasting: bool = False
    """Whether trying again is useless until somebody mends it."""
    wants_a_person: bool = False
    """Whether ssh may have wanted a password, a second factor or a new host key."""


def other_version(version: str | None) -> Failure:
    """Return the failure for a host whose tsmon is not this one, with the side to update."""
    here = f"tsmon {__version__} here"
    if version is None:
        message = f"{here}, an older tsmon there; update the one there"
    elif _numbers(version) == _numbers(__version__):
        message = f"{here}, another build of {version} there; update both from the same source"
    elif _numbers(version) < _numbers(__version__):
        message = f"{here}, tsmon {version} there; update the one there to {__version__}"
    else:
        message = f"{here}, tsmon {version} there; update the one here to {version}"
    return Failure(message, is_lasting=True)


def _numbers(version: str) -> list[int]:
    """Return the major, minor and patch numbers of a version."""
    return [int(number) for number in re.findall("[0-9]+", version)[:3]]


class Connection:
    """One `ssh` process that runs `tsmon stream` on a host."""

    def __init__(self, host: str, command: str, relay: Callable[[str], None] | None = None) -> None:
        """Start ssh. Raises OSError.

        With `relay`, ssh may ask on the terminal, and its messages are passed to that.
        """
        self.relay = relay
        self._host = host
        self._said: deque[str] = deque(maxlen=_KEPT_LINES)
        mode = () if relay else ("-o", "BatchMode=yes")
        self._process = subprocess.Popen(
            ["ssh", *_OPTIONS, *mode, "--", host, f"{command} stream"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A jump host's ssh knows nothing of BatchMode, and would ask across the screen.
            start_new_session=relay is None,
            env=os.environ if relay else os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
        )
        self.answers = cast(IO[bytes], self._process.stdout)
        self._requests = cast(IO[bytes], self._process.stdin)
        self._listener = threading.Thread(target=self._listen, name="tsmon-ssh", daemon=True)
        self._listener.start()

    def send(self, data: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):  # Its reader will find that it has ended.
            self._requests.write(data)
            self._requests.flush()

    def close(self) -> None:
        """End ssh, from any thread. The far end leaves when its input ends."""
        self._process.terminate()
        try:
            self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
        with contextlib.suppress(OSError):
            self._requests.close()

    def failure(self) -> Failure:
        """Return why the stream has ended, by ssh's exit status and last message."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._listener.join(_EXIT_SECONDS)  # A shared connection's master keeps the pipe open.
        status, lines = self._process.returncode, [s for s in self._said if not _ECHO.search(s)]
        cause = lines[-1].removeprefix("ssh: ").rstrip(".") if lines else "the connection ended"
        if status in _NOT_RUN:
            cure = f'install it, or name it in the settings: [hosts] "{self._host}" = "PATH/tsmon"'
            return Failure(f"no tsmon there ({cause}); {cure}", is_lasting=True)
        if any("invalid choice: 'stream'" in line for line in lines):
            return other_version(None)
        if "Bad configuration option: remotecommand" in cause:
            return Failure("the ssh here is too old; install OpenSSH 7.6 or later", is_lasting=True)
        if status == _SSH_FAILED and _WANTS_A_PERSON.search(cause):
            cure = f"check that `ssh {self._host}` works; a password is asked for only at the start"
            return Failure(f"{cause}; {cure}", is_lasting=True, wants_a_person=True)
        return Failure(f"{cause}; check that `ssh {self._host} tsmon --version` works")

    def _listen(self) -> None:
        """Keep the last lines that ssh prints on stderr."""
        with cast(IO[bytes], self._process.stderr) as errors:
            while line := errors.readline(_LONGEST_LINE):
                text = mask_secrets(line.decode(errors="replace").strip())
                if text:
                    self._said.append(text)
                if text and (relay := self.relay):
                    relay(text)
