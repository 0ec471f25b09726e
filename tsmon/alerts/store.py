"""The file in which a follower notes what it has sent, so that a restart carries on from there.

docs/automation.md describes the format.
"""

import hashlib
import json
import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tsmon.alerts.dispatcher import Dispatcher
from tsmon.alerts.pending import PendingAlert
from tsmon.alerts.sent import SentAlerts, SentFinding
from tsmon.alerts.tracker import SentByRun
from tsmon.model.report import SEVERITIES
from tsmon.recorder import recent
from tsmon.remote.places import places
from tsmon.settings import Settings
from tsmon.storage.atomic import write_atomically
from tsmon.storage.errors import FormatError
from tsmon.storage.store import absolute
from tsmon.worker import Worker

VERSION = 1
_NAME_LENGTH = 32
# With no event, only the runs' steps change, which need not be exact.
_REFRESH_SECONDS = 60
_MOST_ACTIONS = 1000
_DAMAGE_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)

Outboxes = Sequence[Sequence[PendingAlert]]
"""The alerts that still wait for each target."""


class FollowerState(NamedTuple):
    """What one follower has told and done, for the next."""

    sent: SentByRun
    actions: Sequence[str]
    """The guard's keys for what it has done."""


class AlertStore:
    """The file of the followers that have the same PATHs and targets. A thread writes it."""

    def __init__(
        self,
        paths: Sequence[str],
        settings: Settings,
        dispatcher: Dispatcher,
        complain: Callable[[str], None],
    ) -> None:
        """Name the file. Nothing is read or written unless `open` is called."""
        here, on_hosts = places(paths)
        watched = sorted(os.path.realpath(absolute(path)) for path in here)
        # The addresses hold secrets, so only this digest of them is stored.
        identity = json.dumps([watched, on_hosts, settings.mine, settings.notify, settings.exec])
        self._name = f"{hashlib.sha256(identity.encode()).hexdigest()[:_NAME_LENGTH]}.json"
        self._dispatcher = dispatcher
        self._complain = complain
        self._has_complained = False
        self._is_open = False
        self._state: FollowerState | None = None
        self._writing = threading.Lock()
        self._writer = Worker("tsmon-alert-store", self._write)

    def open(self) -> FollowerState | None:
        """Return what the last such follower had sent, and queue what it could not deliver."""
        self._is_open = True
        self._dispatcher.on_delivery = self._writer.wake
        try:
            shelf = recent.shelf_path(recent.ALERTS)
            recent.prune(shelf, time.time())
            path = Path(shelf, self._name)
            content = path.read_bytes()
        except OSError:  # If that has a cause which matters, writing will tell it.
            return None
        try:
            state, undelivered = parse(content)
        except FormatError as error:
            self._complain(f"{path}: the list of sent alerts cannot be used: {error}")
            return None
        if time.time() - state.sent.time > recent.SHOWN_SECONDS:
            return None
        self._state = state
        self._dispatcher.resume(undelivered)
        return state

    @property
    def is_due(self) -> bool:
        """Whether the file should be brought up to date, even if nothing has happened."""
        noted_at = self._state.sent.time if self._state else 0
        return self._is_open and time.time() - noted_at > _REFRESH_SECONDS

    def note(self, state: FollowerState) -> None:
        """Have the file written, and return at once."""
        if self._is_open:
            self._state = state
            self._writer.wake()

    def close(self) -> None:
        """Write the file a last time."""
        self._writer.stop()
        self._write()

    def _write(self) -> None:
        """Store what was sent and what is undelivered. Complain once if that fails."""
        with self._writing:
            if self._state is None:
                return
            content = to_json(self._state, self._dispatcher.undelivered())
            try:
                shelf = recent.shelf_path(recent.ALERTS)
                recent.make_shelf(shelf)
                write_atomically(Path(shelf, self._name), content)
                Path(shelf, self._name).chmod(recent.FILE_MODE)
            except OSError as error:
                if not self._has_complained:
                    self._complain(
                        "cannot save the list of sent alerts, so a restart may repeat them: "
                        f"{error}"
                    )
                self._has_complained = True


def to_json(state: FollowerState, undelivered: Outboxes) -> bytes:
    """Return the content of the file from which a restarted follower knows what was sent."""
    runs = {
        place: vars(sent) | {"findings": {key: old._asdict() for key, old in sent.findings.items()}}
        for place, sent in state.sent.runs.items()
    }
    document = {
        "version": VERSION,
        "time": state.sent.time,
        "runs": runs,
        "undelivered": [[alert._asdict() for alert in outbox] for outbox in undelivered],
        "actions": state.actions[-_MOST_ACTIONS:],
    }
    return json.dumps(document).encode()


def parse(content: bytes) -> tuple[FollowerState, Outboxes]:
    """Return what a stored file holds. Raises FormatError."""
    try:
        return _parsed(json.loads(content))
    except _DAMAGE_ERRORS as error:
        raise FormatError(f"it is damaged ({error!r})") from None


def _parsed(document: dict[str, Any]) -> tuple[FollowerState, Outboxes]:
    """Return what a stored file's JSON holds. A wrong field raises one of `_DAMAGE_ERRORS`."""
    if document["version"] != VERSION:
        raise FormatError("another release of tsmon wrote it")
    runs = {place: _sent_alerts(fields) for place, fields in document["runs"].items()}
    state = FollowerState(
        SentByRun(float(document["time"]), runs), list(map(str, document["actions"]))
    )
    return state, [list(map(_pending_alert, outbox)) for outbox in document["undelivered"]]


def _sent_alerts(fields: dict[str, Any]) -> SentAlerts:
    """Return the alerts sent on one run from their stored JSON fields."""
    finished_at, broken_save = fields["finished_at"], fields["broken_save"]
    return SentAlerts(
        step=int(fields["step"]),
        was_training=bool(fields["was_training"]),
        findings={key: _finding(old) for key, old in fields["findings"].items()},
        finished_at=None if finished_at is None else int(finished_at),
        broken_save=None if broken_save is None else int(broken_save),
        has_verdict=bool(fields["has_verdict"]),
    )


def _finding(fields: dict[str, Any]) -> SentFinding:
    """Return the note of a sent finding from its stored JSON fields."""
    return SentFinding(
        SEVERITIES[SEVERITIES.index(fields["severity"])],
        int(fields["last_step"]),
        bool(fields["is_halt"]),
        float(fields["time"]),
        None if fields["cleared_at"] is None else float(fields["cleared_at"]),
    )


def _pending_alert(fields: dict[str, Any]) -> PendingAlert:
    """Return an undelivered alert from its stored JSON fields."""
    opening, *rest = map(str, fields["in_full"])
    return PendingAlert(
        float(fields["time"]),
        str(fields["headline"]),
        str(fields["mood"]),
        tuple(map(str, fields["runs"])),
        (opening, *rest),
        str(fields["in_brief"]),
        str(fields["json"]),
        {name: str(value) for name, value in fields["variables"].items()},
    )
