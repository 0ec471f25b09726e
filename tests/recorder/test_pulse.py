"""A rank's heartbeat, on a clock that the test moves."""

import itertools
import sys
import threading
from types import SimpleNamespace as Fields

import pytest

from tests.support.recorded_trainer import MemoryJournal
from tsmon.recorder import pulse


@pytest.fixture
def beats(monkeypatch):
    """Return a function that gives what is written at each of some `(second, phase, moved_at)`."""
    clock, journal, progress = Fields(now=0), MemoryJournal("", None), {}
    files = Fields(journal=journal, keep_pointer_fresh=lambda: journal.write("pointer"))
    monkeypatch.setattr(pulse, "time", Fields(monotonic=lambda: clock.now, time=lambda: clock.now))
    monkeypatch.setattr(pulse, "Meter", lambda: Fields(sample=lambda: {"cpu_seconds": 7}))

    def run(ticks, *, is_first_rank=True):
        heart, written = (
            pulse.Pulse(files, Fields(fields=progress.copy), is_first_rank=is_first_rank),
            [],
        )
        for clock.now, progress["phase"], progress["moved_at"] in ticks:
            journal.queued = []
            heart._tick()
            written.append(journal.queued)
        return written

    return run


def kinds(written):
    return [" ".join(record["type"] for record in records) for records in written]


BEAT = "progress usage pointer"


def test_a_beat_holds_the_progress_and_the_usage(beats):
    progress = {"type": "progress", "phase": "saving", "moved_at": 99}
    usage = {"type": "usage", "cpu_seconds": 7}
    assert beats([(100, "saving", 99)]) == [[progress, usage, {"type": "pointer"}]]


def test_the_first_rank_beats_every_3_seconds_and_tells_of_a_new_phase_at_once(beats):
    phases = {100: "training", 101: "training", 102: "saving", 102.5: "saving", 103: "saving"}
    written = beats([(now, phase, now) for now, phase in phases.items()])
    assert kinds(written) == [BEAT, "", "progress", "", BEAT]


def test_another_rank_beats_every_15_seconds_whatever_its_phase(beats):
    ticks = [(100, "training", 100), (114, "saving", 114), (115, "saving", 115)]
    assert kinds(beats(ticks, is_first_rank=False)) == [BEAT, "", BEAT]


def test_the_stack_is_written_once_for_each_standstill_of_10_seconds(beats):
    moves = {109: 100, 112: 100, 115: 100, 130: 120}
    written = beats([(now, "training", moved_at) for now, moved_at in moves.items()])
    assert ["stack" in tick for tick in kinds(written)] == [False, True, False, True]


def test_a_stack_has_the_40_innermost_frames_and_the_innermost_last(beats):
    def nested(depth):
        return nested(depth - 1) if depth else beats([(100, "training", 0)])

    frames = nested(50)[0][1]["frames"]
    assert len(frames) == 40
    assert frames[0] == [__file__, nested.__code__.co_firstlineno + 1, "nested"]
    assert frames[-1][0] == pulse.__file__


def test_the_heartbeat_outlives_a_fault_and_ends_when_it_is_stopped(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", Fields(cuda=Fields(is_initialized=bool)))
    monkeypatch.setattr(pulse, "_TICK_SECONDS", 0)
    threads, ticks, third_tick = [], itertools.count(1), threading.Event()

    def fields():
        if next(ticks) == 3:
            threads.append(threading.current_thread())
            heart.stop()
            third_tick.set()
        raise ValueError("a fault")

    heart = pulse.Pulse(Fields(journal=None), Fields(fields=fields), is_first_rank=True)
    heart.start()
    assert third_tick.wait(30)
    threads[0].join(30)
    assert (threads[0].daemon, threads[0].is_alive(), next(ticks)) == (True, False, 4)
