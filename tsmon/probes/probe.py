"""The base class of the probes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from tsmon.model.evidence import Evidence
from tsmon.model.run import Run
from tsmon.storage.store import Store


class Probe(ABC):
    """Asks the machine one question about a run.

    One instance serves all runs. What it needs to remember, it finds in the run's evidence.
    """

    reads_processes: ClassVar[bool] = False
    """Whether it looks at processes or GPUs. If so, `--no-attach` turns it off."""

    def __init__(self, store: Store, *, is_single_look: bool = False) -> None:
        self.store = store
        self.is_single_look = is_single_look
        """No later look will come, so a slow answer is worth a wait."""

    def concerns(self, run: Run) -> bool:
        """Whether a look could tell anything. This is asked of every run, and must do no I/O."""
        return not run.finished

    @abstractmethod
    def look(self, run: Run) -> Sequence[Evidence]:
        """Return the evidence about a run, which replaces that of the last look.

        This is called on a reader thread, about once a second for a live run.
        """
