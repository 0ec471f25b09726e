"""`tsmon disable`."""

from argparse import Namespace

from tsmon.cli import exits
from tsmon.enable import installer
from tsmon.enable.environment import environment_of
from tsmon.output.console import write
from tsmon.settings import UsageError
from tsmon.text.lines import line


def run(arguments: Namespace) -> int:
    """Run `tsmon disable`: remove the recorder from a Python environment."""
    environment = environment_of(arguments.python)
    try:
        paths = installer.remove(environment)
    except OSError as error:
        raise UsageError(f"cannot write in {environment.site_packages}: {error.strerror}") from None
    sentences = [f"Removed {path}" for path in paths] or [f"{environment.python} is not enabled"]
    write(map(line, sentences))
    return exits.OK
