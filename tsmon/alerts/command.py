"""The user's `--exec` command.

The event reaches it on stdin and in variables, never on a command line.
"""

import contextlib
import os
import signal
import subprocess

from tsmon.alerts.pending import PendingAlert


def run_command(command: str, alert: PendingAlert, timeout: float, output: int) -> str | None:
    """Run the command for an alert, and return what went wrong, or None.

    `output` is the file descriptor that it prints to.
    """
    try:
        process = subprocess.Popen(
            command,
            shell=True,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=os.environ | alert.variables,
            # So it cannot read the keyboard, and all that it starts can be ended with it.
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        return f"could not be started: {error}"
    try:
        process.communicate(f"{alert.json}\n".encode(), timeout)
    except subprocess.TimeoutExpired:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        return f"was ended after {timeout:g} s"
    if process.returncode:
        return f"exited with status {process.returncode}"
    return None
