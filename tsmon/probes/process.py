"""Facts about this machine: whether a training process exists, and how much disk is free."""

import os
from pathlib import Path

# The start of a process is worked out from the time of boot, which is known only roughly.
_SLACK_SECONDS = 5


def process_exists(host: str, pid: int, wrote_at: float, owner: int) -> bool | None:
    """Whether the process that began a file at `wrote_at` is still there. None if it is on another host."""
    if host != os.uname().nodename:
        return None
    import psutil  # Deferred: most runs name no process on this host.

    try:
        process = psutil.Process(pid)
        # An id can be reused, and in a container with the host's name it can be anyone's.
        if process.create_time() > wrote_at + _SLACK_SECONDS or owner not in process.uids():
            return False
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except (psutil.NoSuchProcess, ValueError):
        return False
    except (psutil.Error, OSError):
        return None


def free_bytes(folder: Path) -> int | None:
    try:
        status = os.statvfs(folder)
    except OSError:
        return None
    # Some object-store mounts report a disk of no size.
    return status.f_bavail * status.f_frsize if status.f_blocks else None
