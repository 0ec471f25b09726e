"""One `--notify` address, through apprise. It holds a secret, so only its scheme is ever shown."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from tsmon.alerts.events import Alert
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
            raise UsageError("--notify needs apprise: pip install 'tsmon[notify]'") from None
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

    def send(self, events: Sequence[Alert]) -> bool:
        """Send one message for all the events, and tell whether it was delivered."""
        title, body = compose(events)
        if not self._scheme.startswith(_VERBATIM):
            title, body = _without_mentions(title), _without_mentions(body)
        kind = _kind(events)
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


def _kind(events: Sequence[Alert]) -> str:
    """Return the mood of the worst of the events, which gives a message its colour and icon."""
    moods = {event.mood for event in events}
    return next(mood for mood in _MOODS if mood in moods)


def compose(events: Sequence[Alert]) -> Notification:
    """Return the title and the body of one notification for these events."""
    if len(events) == 1:
        return Notification(f"tsmon: {events[0].headline}", "\n".join(events[0].in_full()))
    lines = [event.in_brief() for event in events[:_MOST_LISTED]]
    if len(events) > _MOST_LISTED:
        lines.append(f"and {len(events) - _MOST_LISTED} more")
    runs = {run_id for event in events for run_id in event.run_ids}
    return Notification(
        f"tsmon: {len(events)} alerts for {counted(len(runs), 'run')}", "\n".join(lines)
    )
