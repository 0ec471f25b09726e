"""What `tsmon run` says of a command that cannot be started, with or without `--preflight`."""

from tsmon.cli import exits
from tsmon.output.console import say


def not_started(program: str, error: OSError) -> int:
    """Say why a program has not started, and return the status that a shell would."""
    if isinstance(error, FileNotFoundError):
        say(f"{program}: command not found")
        return exits.COMMAND_NOT_FOUND
    say(f"{program}: {error.strerror}")
    return exits.COMMAND_NOT_STARTED
