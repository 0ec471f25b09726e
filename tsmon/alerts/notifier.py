"""One `--notify` address, through apprise. It holds a secret, so only its scheme is ever shown."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from tsmon.alerts.events import Event
from tsmon.debug import describe_fault
from tsmon.settings import UsageError
from tsmon.text.numbers import counted
from tsmon.text.safe import safe

_MOST_LISTED = 15
_SCHEME = re.compile(r"([A-Za-z0-9]{2,12})://")
# These carry the text as it is. A chat service would ping whomever a run's name mentions.
_VERBATIM = ("json", "xml", "form", "mailto", "ntfy")
_MENTION = re.compile(r"@(?=\w)|<(?=[!@#])")
_ZERO_WIDTH_SPACE = "\u200b"


class Message(NamedTuple):
    title: str
    body: str


class Notifier:
    def __init__(self, url: str, position: int) -> None:
        """`position` counts the user's addresses from 1. Raises UsageError for an unusable one."""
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

    def send(self, events: Sequence[Event]) -> bool:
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
    return _MENTION.sub(lambda sign: sign[0] + _ZERO_WIDTH_SPACE, text)


def _kind(events: Sequence[Event]) -> str:
    """apprise's word for the worst of the events, which gives a message its colour and icon."""
    severities = {event.finding.severity for event in events if event.finding}
    if "error" in severities:
        return "failure"
    if "warning" in severities:
        return "warning"
    return "success"


def compose(events: Sequence[Event]) -> Message:
    if len(events) == 1:
        return _in_full(events[0])
    lines = [f"{event.headline}. {safe(event.message)}" for event in events[:_MOST_LISTED]]
    if len(events) > _MOST_LISTED:
        lines.append(f"and {len(events) - _MOST_LISTED} more")
    runs = {event.report.run.path for event in events}
    return Message(f"tsmon: {len(events)} alerts for {counted(len(runs), 'run')}", "\n".join(lines))


def _in_full(event: Event) -> Message:
    advice = event.finding.advice if event.finding else ""
    parts = [event.message, advice, str(event.report.run.path)]
    return Message(f"tsmon: {event.headline}", "\n".join(safe(part) for part in parts if part))
