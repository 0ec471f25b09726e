"""One `--notify` address, through apprise. The address holds a secret, so only its scheme is ever shown."""

import logging
import re
from collections.abc import Sequence

from tsmon.alerts.events import Event
from tsmon.settings import UsageError
from tsmon.text.numbers import counted
from tsmon.text.safe import safe

_LISTED = 15
# These carry the text as it is. A chat service would ping whomever a run's name mentions.
_VERBATIM = ("json", "xml", "form", "mailto", "ntfy")
_MENTION = re.compile(r"@(?=\w)|<(?=[!@#])")


class Notifier:
    def __init__(self, url: str, position: int) -> None:
        try:
            import apprise
        except ImportError:
            raise UsageError("--notify needs apprise: pip install 'tsmon[notify]'") from None
        logging.getLogger("apprise").disabled = True  # It logs addresses and replies.
        self._scheme = (
            found[1].lower() if (found := re.match(r"([A-Za-z0-9]{2,12})://", url)) else ""
        )
        self.label = f"notification {position}" + (f" ({self._scheme})" if self._scheme else "")
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        if not self._apprise.add(url):
            raise UsageError(f"{self.label}: apprise does not understand this URL")

    def send(self, events: Sequence[Event]) -> bool:
        """One message for all the events."""
        title, body = compose(events)
        if not self._scheme.startswith(_VERBATIM):
            title, body = (_MENTION.sub("\\g<0>\u200b", text) for text in (title, body))
        severities = {event.finding.severity for event in events if event.finding}
        kind = (
            "failure"
            if "error" in severities
            else "warning"
            if "warning" in severities
            else "success"
        )
        try:
            return bool(self._apprise.notify(body, title, notify_type=kind, body_format="text"))
        except Exception:  # Its text could hold the address.
            return False


def compose(events: Sequence[Event]) -> tuple[str, str]:
    """The title and the body."""
    if len(events) == 1:
        event = events[0]
        parts = [
            event.message,
            event.finding.advice if event.finding else "",
            str(event.report.run.path),
        ]
        return f"tsmon: {event.headline}", "\n".join(safe(part) for part in parts if part)
    lines = [f"{event.headline}. {safe(event.message)}" for event in events[:_LISTED]]
    lines += [f"and {len(events) - _LISTED} more"] if len(events) > _LISTED else []
    runs = len({event.report.run.path for event in events})
    return f"tsmon: {len(events)} alerts for {counted(runs, 'run')}", "\n".join(lines)
