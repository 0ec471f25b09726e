"""Whether the process that a recording names is still there."""

import os
from collections.abc import Sequence

from tsmon.model.evidence import Evidence, Life, Process
from tsmon.model.run import Run
from tsmon.probes.probe import Probe

# The start of a process is worked out from the time of boot, which is known only roughly.
_SLACK_SECONDS = 5


class ProcessProbe(Probe):
    def concerns(self, run: Run) -> bool:
        return run.process is not None and run.process.host == os.uname().nodename

    def look(self, run: Run) -> Sequence[Evidence]:
        alive = exists(run.process) if run.process else None
        if run.process is None or alive is None:
            return []
        earlier = run.find(Life)
        return [Life(run.process, alive, seen=alive or (earlier is not None and earlier.seen))]


def exists(process: Process) -> bool | None:
    """For a process of this host. None if the system will not say."""
    import psutil  # Deferred: most runs name no process on this host.

    try:
        found = psutil.Process(process.pid)
        # An id can be reused, and in a container with the host's name it can be anyone's.
        is_younger = found.create_time() > process.alive_at + _SLACK_SECONDS
        is_anothers = process.owner is not None and process.owner not in found.uids()
        return not (is_younger or is_anothers or found.status() == psutil.STATUS_ZOMBIE)
    except (psutil.NoSuchProcess, ValueError):
        return False
    except (psutil.Error, OSError):
        return None
