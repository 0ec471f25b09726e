"""A run on another host, as its tsmon tells it."""

from dataclasses import dataclass

from tsmon.model.evidence import Evidence

LOST_SECONDS = 120
"""A link that is down for so long has not just dropped for a moment."""


@dataclass(frozen=True)
class Remote(Evidence):
    """The evidence that a run is on another host."""

    label = "host"

    host: str
    """The host as the user wrote it for ssh."""
    is_stale: bool = False
    """The link is down, and the run is shown as it was last seen."""
    is_lost: bool = False
    """It has been down for `LOST_SECONDS`."""

    @property
    def text(self) -> str:
        return f"{self.host}, not connected" if self.is_stale else self.host
