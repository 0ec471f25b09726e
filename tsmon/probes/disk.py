"""The room that is left for a run's checkpoints."""

from collections.abc import Sequence

from tsmon.model.evidence import Evidence, FreeSpace
from tsmon.model.run import Run
from tsmon.probes.probe import Probe


class DiskProbe(Probe):
    """Measures the free space on a run's disk after each save."""

    def concerns(self, run: Run) -> bool:
        return not run.finished and any(checkpoint.numbered for checkpoint in run.checkpoints)

    def look(self, run: Run) -> Sequence[Evidence]:
        """Return the free space on the run's disk, measured once for each save."""
        # Asked once for each save, since a figure that moves at every look would redraw the screen.
        saved_at = max(checkpoint.written_at for checkpoint in run.checkpoints)
        earlier = run.find(FreeSpace)
        if earlier and earlier.saved_at == saved_at:
            return [earlier]
        try:
            free = self.store.free_bytes(run.path)
        except OSError:
            return []
        return [] if free is None else [FreeSpace(free, saved_at)]
