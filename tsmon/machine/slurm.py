"""Runs Slurm's own commands."""

import os
import shutil
import subprocess

from tsmon.recorder.secrets import mask_secrets

# A busy controller takes seconds. Slurm's commands give up by themselves only after minutes.
ANSWER_SECONDS = 20.0
# These would change what the commands list, or how.
_USER_DEFAULTS = ("SQUEUE_", "SACCT_", "SCONTROL_")
_NOT_SET_UP = "Could not establish a configuration source"


class SlurmError(Exception):
    """A command has failed. The message names it and the cause."""


class NoAnswerError(SlurmError):
    """The controller was too slow, and may answer the next time."""


class NoSlurmError(SlurmError):
    """The commands are installed, but belong to no cluster."""


def is_installed() -> bool:
    """Return whether `squeue` is there, and no variable points it to a missing configuration."""
    configuration = os.environ.get("SLURM_CONF")
    if configuration and not os.path.isfile(configuration):
        return False
    return shutil.which("squeue") is not None


class Commands:
    """Runs Slurm's commands one at a time. Another thread may end them with `close`."""

    def __init__(self) -> None:
        self._running: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def output(self, *words: str) -> str:
        """Run a command and return what it prints. Raises SlurmError."""
        process = self._start(words)
        try:
            output, errors = process.communicate(timeout=ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            raise NoAnswerError(f"{words[0]} gave no answer in {ANSWER_SECONDS:g} s") from None
        if process.returncode == 0:
            return os.fsdecode(output)
        complaint = mask_secrets(errors.decode(errors="replace").strip())
        if _NOT_SET_UP in complaint:
            raise NoSlurmError
        cause = complaint.splitlines()[-1] if complaint else f"exit status {process.returncode}"
        raise SlurmError(f"{words[0]} failed ({cause})")

    def close(self) -> None:
        """Kill the command that is running, and refuse any further one."""
        self._is_closed = True
        if self._running:
            self._running.kill()

    def _start(self, words: tuple[str, ...]) -> subprocess.Popen[bytes]:
        """Start a Slurm command, without the user's settings that would change its output."""
        if self._is_closed:
            raise NoSlurmError
        variables = {k: v for k, v in os.environ.items() if not k.startswith(_USER_DEFAULTS)}
        try:
            self._running = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=variables | {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"},
            )
        except OSError as error:
            raise SlurmError(f"{words[0]} could not be run ({error.strerror})") from None
        return self._running
