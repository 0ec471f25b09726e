"""`tsmon enable`."""

import shlex
from argparse import Namespace

from tsmon.cli import exits
from tsmon.enable import installer
from tsmon.enable.environment import Environment, environment_of
from tsmon.output.console import write
from tsmon.recorder import recent
from tsmon.settings import UsageError
from tsmon.text.lines import line


def run(arguments: Namespace) -> int:
    """Run `tsmon enable`: install the recorder in a Python environment, or tell if it is."""
    environment = environment_of(arguments.python)
    if arguments.status:
        return _tell_status(environment)
    shelf = _make_shelf()
    try:
        paths = installer.install(environment)
    except OSError as error:
        raise UsageError(
            f"cannot write in {environment.site_packages}: {error.strerror}. Start the job as "
            "`tsmon run -- COMMAND`, which installs nothing"
        ) from None
    sentences = [
        *(f"Wrote {path}" for path in paths),
        f"Each Trainer of {environment.python} records itself in {shelf}.",
        "This takes effect when Python next starts, so restart a notebook's kernel.",
        f"To undo this: {_command('disable', environment)}",
    ]
    write(map(line, sentences))
    return exits.OK


def _make_shelf() -> str:
    """Make the folder for the recordings and return it, or raise UsageError."""
    try:
        shelf = recent.shelf_path(recent.RECORDINGS)
        recent.make_shelf(shelf)
    except OSError as error:
        raise UsageError(
            f"cannot make the folder for the recordings: {error}. Set XDG_STATE_HOME to a folder "
            "of yours, for tsmon and for your jobs"
        ) from None
    return shelf


def _tell_status(environment: Environment) -> int:
    """Print whether an environment is enabled, and return 0 only if it loads the recorder."""
    paths = installer.installed_paths(environment)
    cure = _command("enable", environment)
    if not paths:
        state = "is not enabled"
    elif not environment.is_hooked:
        state = f"has the recorder's files, but does not load them. To fix that: {cure}"
    elif not installer.is_current(environment):
        state = f"is enabled, with the recorder of another tsmon version. To update it: {cure}"
    else:
        state = "is enabled"
    write(map(line, [f"{environment.python} {state}", *(f"  {path}" for path in paths)]))
    return exits.OK if paths and environment.is_hooked else exits.FAILED


def _command(name: str, environment: Environment) -> str:
    return shlex.join(["tsmon", name, "--python", str(environment.python)])
