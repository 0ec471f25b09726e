"""Whether the process that a recording names is still there."""

import os
from collections.abc import Sequence

from tsmon.machine.processes import exists
from tsmon.model.evidence import Evidence, Life
from tsmon.model.run import Run
from tsmon.probes.probe import Probe


class ProcessProbe(Probe):
    """Looks for a run's process among those of this host."""

    reads_processes = True

    def concerns(self, run: Run) -> bool:
        return run.process is not None and run.process.host == os.uname().nodename

    def look(self, run: Run) -> Sequence[Evidence]:
        """Return whether the run's process lives and was ever seen, if that can be told."""
        alive = exists(run.process) if run.process else None
        if run.process is None or alive is None:
            return []
        earlier = run.find(Life)
        was_seen = run.process.is_sighted
        was_seen |= earlier is not None and earlier.seen and not earlier.by_heartbeat
        return [Life(run.process, alive, seen=alive or was_seen)]
