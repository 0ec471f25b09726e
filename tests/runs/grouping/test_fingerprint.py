"""When a log with a run's losses is its own, and not that of another run with its seed."""

import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import ROOT, bar, recording
from tsmon.model.evidence import Crash
from tsmon.model.recording import EVENTS, JSONL, STATE
from tsmon.runs.grouping.fingerprint import Fingerprint

SAVED = recording(entries(50), "a", kind=STATE, at=THEN + 100)
CRASH = Crash("ValueError")


def console(name, last=60, *, began=0, ended=100, first=10, **fields):
    clock = bar({last: ended - began})
    return recording(entries(last, first=first), name, at=THEN + ended, clock=clock, **fields)


KNOWN, TWIN = console("x.log"), console("y.log", began=1)


@pytest.mark.parametrize(
    ("known", "log", "expected"),
    [
        (KNOWN, TWIN, False),
        (KNOWN, console("y.log"), True),
        (KNOWN, console("y.log", began=98, ended=300), True),
        (KNOWN, console("y.log", began=97, ended=300), False),
        (KNOWN, console("y.log", began=-300, ended=2), True),
        (KNOWN, console("y.log", 40, began=1, ended=20, ending=CRASH), True),
        (KNOWN, console("y.log", began=1, ending=CRASH), False),
        (KNOWN, recording(entries(60), "y.log"), True),
        (recording(entries(60), "x.log"), TWIN, True),
        (console("x.log", kind=EVENTS), TWIN, True),
        (console("x.log", began_at=THEN, superseded=True), TWIN, True),
        (console("x.log", 40, began=5), TWIN, True),
        (console("x.log", first=30), TWIN, True),
    ],
    ids=[
        *("side by side", "a copy", "after it", "a little before its end", "before it"),
        *("an earlier failure", "a later failure", "no start", "the known one has none"),
        *("another kind", "the known one has moved on", "it fell short", "it resumed"),
    ],
)
def test_a_log_that_ran_beside_the_runs_own_is_another_runs(known, log, expected):
    logs = [recording((), kind=JSONL), known]
    assert Fingerprint(ROOT / "a", SAVED, logs=logs).admits(log) is expected


@pytest.mark.parametrize(
    ("last", "at", "fields", "expected"),
    [
        (30, 100, {}, True),
        (20, 100, {}, False),
        (20, 100, {"ending": CRASH}, True),
        (20, 90, {}, True),
        (20, 110, {}, False),
        (30, 110, {}, True),
        (30, 110, {"kind": JSONL}, False),
        (30, 110, {"clock": bar({30: 9})}, False),
    ],
    ids=[
        *("copied, with telling losses", "with too few", "with an ending", "older", "newer"),
        *("newer but buffered", "no console", "with a bar"),
    ],
)
def test_a_log_that_stops_short_must_be_able_to_be_an_earlier_attempt(last, at, fields, expected):
    short = recording(entries(last), at=THEN + at, **fields)
    assert Fingerprint(ROOT / "a", SAVED).admits(short) is expected
