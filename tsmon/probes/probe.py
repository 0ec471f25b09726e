"""What a probe is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from tsmon.model.evidence import Evidence
from tsmon.model.run import Run
from tsmon.storage.store import Store


class Probe(ABC):
    """One instance serves all runs. What it needs to remember, it finds in the run's evidence."""

    reads_processes: ClassVar[bool] = False
    """If so, `--no-attach` turns it off."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def concerns(self, run: Run) -> bool:
        """Whether a look could tell anything. This is asked of every run, and must do no I/O."""
        return not run.finished

    @abstractmethod
    def look(self, run: Run) -> Sequence[Evidence]:
        """Runs on a reader thread, about once a second for a live run.

        The result replaces that of the last look.
        """
