"""One `--notify` address, through apprise. It holds a secret, so only its scheme is ever shown."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from tsmon.alerts.pending import PendingAlert
from tsmon.debug import describe_fault
from tsmon.settings import UsageError
from tsmon.text.numbers import counted

_MOST_LISTED = 15
_MOODS = ("failure", "warning", "success", "info")
_SCHEME = re.compile(r"([A-Za-z0-9]{2,12})://")
# These carry the text as it is. A chat service would ping whomever a run's name mentions.
_VERBATIM = ("json", "xml", "form", "mailto", "ntfy")
_MENTION = re.compile(r"@(?=\w)|<(?=[!@#])")
_ZERO_WIDTH_SPACE = "\u200b"


class Notification(NamedTuple):
    title: str
    body: str


class Notifier:
    """Sends notifications to one address."""

    def __init__(self, url: str, position: int) -> None:
        """Check the user's nth address, counted from 1. Raises UsageError if it is unusable."""
        try:
            import apprise
        except ImportError:
            raise UsageError("--notify needs apprise: pip install apprise") from None
        logging.getLogger("apprise").disabled = True  # It logs addresses and replies.
        self._scheme = ""
        self.label = f"notification {position}"
        if found := _SCHEME.match(url):
            self._scheme = found[1].lower()
            self.label += f" ({self._scheme})"
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        if not self._apprise.add(url):
            raise UsageError(f"{self.label}: apprise does not understand this URL")
        # By default apprise sends a long message whole, and the service refuses it.
        if "overflow=" not in url.lower():
            for service in self._apprise:
                service.overflow_mode = apprise.OverflowMode.SPLIT

    def send(self, alerts: Sequence[PendingAlert]) -> bool:
        """Send one message for all the alerts, and tell whether it was delivered."""
        title, body = compose(alerts)
        if not self._scheme.startswith(_VERBATIM):
            title, body = _without_mentions(title), _without_mentions(body)
        kind = _kind(alerts)
        try:
            return bool(self._apprise.notify(body, title, notify_type=kind, body_format="text"))
        except Exception as error:
            # The error's text could hold the address, so only its type and frames are logged.
            censored = RuntimeError(type(error).__name__).with_traceback(error.__traceback__)
            describe_fault(censored, self.label)
            return False


def _without_mentions(text: str) -> str:
    """Break each `@name` and its like with an invisible space, so that nobody is pinged."""
    return _MENTION.sub(lambda sign: sign[0] + _ZERO_WIDTH_SPACE, text)


def _kind(alerts: Sequence[PendingAlert]) -> str:
    """Return the mood of the worst of the alerts, which gives a message its colour and icon."""
    moods = {alert.mood for alert in alerts}
    return next((mood for mood in _MOODS if mood in moods), _MOODS[-1])


def compose(alerts: Sequence[PendingAlert]) -> Notification:
    """Return the title and the body of one notification for these alerts.

    What the guard has done about a fault is part of the alert on that.
    """
    first, *others = alerts
    runs = {run for alert in alerts for run in alert.runs}
    faults = [alert for alert in alerts if not alert.is_action] or [first]
    if not others or (len(runs) == 1 and len(faults) == 1):
        opening, *rest = faults[0].in_full
        actions = [alert.in_full[0] for alert in alerts if alert is not faults[0]]
        return Notification(f"tsmon: {faults[0].headline}", "\n".join([opening, *actions, *rest]))
    lines = [alert.in_brief for alert in alerts[:_MOST_LISTED]]
    if len(alerts) > _MOST_LISTED:
        lines.append(f"and {len(alerts) - _MOST_LISTED} more")
    return Notification(
        f"tsmon: {len(alerts)} alerts for {counted(len(runs), 'run')}", "\n".join(lines)
    )
