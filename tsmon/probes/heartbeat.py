"""Whether a recorded job lives, wherever it runs."""

import os
import time
from collections.abc import Sequence

from tsmon.model.evidence import Evidence, Life, Process
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.run import Run
from tsmon.probes.probe import Probe

# The beat comes every three seconds, but an NFS client can take a minute to see a write.
FAR_SECONDS = 120
NEAR_SECONDS = 15


def is_near(process: Process) -> bool:
    """Return whether a process is on this host."""
    return process.host == os.uname().nodename


class HeartbeatProbe(Probe):
    """Tells whether a job lives by the age of its recorder's last beat."""

    def concerns(self, run: Run) -> bool:
        return not run.finished and run.find(Ranks) is not None

    def look(self, run: Run) -> Sequence[Evidence]:
        """Return whether the job lives, judged by the age of its recorder's last beat."""
        ranks = run.find(Ranks)
        if ranks is None or run.process is None:
            return []
        patience = NEAR_SECONDS if is_near(run.process) else FAR_SECONDS
        alive = time.time() - ranks.beat_at < patience and not ranks.first.has_ended
        return [Life(run.process, alive, seen=True, by_heartbeat=True)]
