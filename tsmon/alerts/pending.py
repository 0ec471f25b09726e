"""An alert in its finished forms, which can wait for delivery in memory or in a file."""

from typing import NamedTuple, Self

from tsmon.alerts.events import Alert
from tsmon.remote.places import format_place


class PendingAlert(NamedTuple):
    """All that delivery needs of an alert. The fields are explained in `Alert`."""

    time: float
    headline: str
    mood: str
    runs: tuple[str, ...]
    in_full: tuple[str, ...]
    in_brief: str
    json: str
    variables: dict[str, str]

    @classmethod
    def of(cls, alert: Alert) -> Self:
        """Return an alert as plain texts, which can be stored until it is delivered."""
        return cls(
            alert.time,
            alert.headline,
            alert.mood,
            tuple(map(format_place, alert.run_ids)),
            tuple(alert.in_full()),
            alert.in_brief(),
            alert.to_json(),
            alert.variables(),
        )

    @property
    def is_action(self) -> bool:
        return self.variables.get("TSMON_EVENT") == "action"
