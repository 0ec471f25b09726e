"""What the file of sent alerts holds, and which follower reads it."""

import os
import stat
import time
from pathlib import Path

import pytest

from tests.support.builders import wait_for
from tsmon.alerts.pending import PendingAlert
from tsmon.alerts.sent import SentAlerts, SentFinding
from tsmon.alerts.store import AlertStore, FollowerState, parse, to_json
from tsmon.alerts.tracker import SentByRun
from tsmon.settings import Settings
from tsmon.storage.errors import FormatError

ALERT = PendingAlert(
    9.5, "head", "info", ("/run",), ("one", "two"), "brief", "{}", {"A": "b", "C": "d"}
)
FINDINGS = {
    "run-hung": SentFinding("error", 10, is_halt=True, time=1.5, cleared_at=2.5),
    "slowdown": SentFinding("warning", 20, is_halt=False, time=3.5),
}
RUNS = {
    "/a": SentAlerts(30, findings=FINDINGS, finished_at=40, broken_save=50, has_verdict=True),
    "/b": SentAlerts(60, was_training=True),
}
DAY = 86400


class Outboxes:
    """Stands in for a dispatcher that delivers nothing."""

    def __init__(self, *waiting):
        self.waiting = list(waiting)

    def undelivered(self):
        return self.waiting

    def resume(self, undelivered):
        self.waiting = undelivered


def state_of(age=0):
    return FollowerState(SentByRun(time.time() - age, RUNS), ["keep /a 7"])


def store_for(*paths, outboxes=None, complain=pytest.fail, **settings):
    return AlertStore(paths, Settings(**settings), outboxes or Outboxes(), complain)


def noted(state, store):
    store.open()
    store.note(state)
    store.close()
    return state


def stored_files():
    return list(Path(os.environ["XDG_STATE_HOME"]).glob("tsmon/recent/alerts/*.json"))


def test_every_field_reaches_the_next_follower_in_a_private_file():
    state, outboxes = (
        noted(state_of(), store_for("a", outboxes=Outboxes([], [ALERT] * 2))),
        Outboxes(),
    )
    store = store_for("a", outboxes=outboxes)
    assert (store.open(), outboxes.waiting, store.is_due) == (state, [[], [ALERT] * 2], False)
    assert [stat.S_IMODE(file.stat().st_mode) for file in stored_files()] == [0o600]


@pytest.mark.parametrize(
    ("paths", "settings", "is_the_same"),
    [
        (["box:c", "b", "./link"], {}, True),
        (["a", "box:c"], {}, False),
        (["a", "b", "box:d"], {}, False),
        (["a", "b", "box:c"], {"mine": True}, False),
        (["a", "b", "box:c"], {"notify": ("phone",)}, False),
        (["a", "b", "box:c"], {"exec": ("true",)}, False),
    ],
    ids=["other spelling", "other path", "other remote path", "mine", "address", "command"],
)
def test_only_a_follower_of_the_same_paths_and_targets_carries_on(paths, settings, is_the_same):
    Path("link").symlink_to("a")
    state = noted(state_of(), store_for("a", "b", "box:c"))
    assert store_for(*paths, **settings).open() == (state if is_the_same else None)


@pytest.mark.parametrize(("age", "is_used"), [(2 * DAY - 60, True), (2 * DAY + 60, False)])
def test_a_follower_from_over_two_days_ago_is_not_carried_on(age, is_used):
    state = noted(state_of(age), store_for("a"))
    assert store_for("a").open() == (state if is_used else None)


def test_a_file_from_a_month_ago_is_deleted_by_any_follower():
    noted(state_of(), store_for("a"))
    os.utime(*stored_files(), (1, time.time() - 31 * DAY))
    store_for("b").open()
    assert stored_files() == []


def test_a_store_that_was_never_opened_writes_nothing():
    store = store_for("a")
    store.note(state_of())
    store.close()
    assert (store.is_due, stored_files()) == (False, [])


def test_the_file_is_due_at_first_and_then_once_a_minute():
    store = store_for("a")
    store.open()
    assert store.is_due
    for age, is_due in ((30, False), (61, True)):
        store.note(state_of(age))
        assert store.is_due == is_due
    store.close()


def test_the_file_follows_each_note_and_each_delivery():
    outboxes, state = Outboxes([ALERT]), state_of()
    store = store_for("a", outboxes=outboxes)
    store.open()
    store.note(state)
    (file,) = wait_for(stored_files)
    assert parse(file.read_bytes()) == (state, [[ALERT]])
    outboxes.waiting = [[]]
    outboxes.on_delivery()
    wait_for(lambda: parse(file.read_bytes()) == (state, [[]]))
    store.close()


def test_a_file_that_cannot_be_written_is_complained_of_once():
    Path(os.environ["XDG_STATE_HOME"], "tsmon").touch()
    complaints = []
    store = store_for("a", complain=complaints.append)
    noted(state_of(), store)
    store.close()
    assert ["may repeat" in complaint for complaint in complaints] == [True]


def test_only_the_last_thousand_actions_are_stored():
    actions = [str(number) for number in range(1200)]
    state, _ = parse(to_json(state_of()._replace(actions=actions), []))
    assert state.actions == actions[200:]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"version": 1', b'"version": 2', "another release"),
        (b'"warning"', b'"grave"', "damaged"),
        (b'"step": 30', b'"step": Infinity', "damaged"),
        (b'["one", "two"]', b"[]", "damaged"),
    ],
)
def test_a_wrong_field_is_refused(old, new, cause):
    with pytest.raises(FormatError, match=cause):
        parse(to_json(state_of(), [[ALERT]]).replace(old, new))
