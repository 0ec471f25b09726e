from dataclasses import replace

import numpy as np
import pytest

from tests.support.builders import THEN
from tests.support.edges import either_side, line_from, logs
from tests.support.live_runs import ALIVE, GB, of_a_job, of_a_machine
from tsmon.model.evidence.machine import FREE_MEMORY, MEMORY, STEP, Gpu, Samples, Usage


def leak(seconds):
    return seconds * 10**6


@pytest.mark.parametrize(
    ("count", "memory", "free", "level"),
    [
        (25, leak, 3.5 * GB, "warning"),
        (24, leak, 3.5 * GB, None),
        (25, leak, 3.7 * GB, None),
        (201, leak, 3.7 * GB, None),
        (202, leak, 3.7 * GB, "note"),
        (202, leak, 86 * GB, "note"),
        (202, leak, 87 * GB, None),
        (100, lambda seconds: GB * (1 - np.exp(-seconds / 60)), 0.001 * GB, None),
        (100, lambda seconds: GB * (seconds > 200), 0.001 * GB, None),
        (100, lambda seconds: leak(seconds) * (seconds % 15 > 0), 0.001 * GB, None),
    ],
)
def test_host_memory_filling(count, memory, free, level):
    found = of_a_machine(count, memory=memory, free=lambda _: free).get("memory-filling")
    assert (found and found.severity) == level


def test_memory_that_grows_while_loading_is_no_leak():
    assert of_a_machine(100, memory=leak, step=lambda seconds: 0 * seconds) == {}


def test_a_leak_says_when_the_card_will_be_full_and_a_level_full_card_is_quiet():
    gpu = Gpu(0, memory_used_bytes=79 * GB, memory_total_bytes=80 * GB)
    note = of_a_machine(100, (gpu,), card=leak)["memory-filling"]
    assert note.message == "The memory of GPU 0 grows by 60 MB a minute, and will be full in 16m."
    assert (note.severity, of_a_machine(100, (gpu,))) == ("note", {})


def logged(memory, name="memory(GiB)"):
    return of_a_job(history=logs(loss=line_from(2, 1, len(memory)), **{name: memory})).get(
        "memory-filling"
    )


@either_side("count", {23: None, 24: "note"})
def test_a_climb_in_the_entries_takes_24_logs(count, expected):
    found = logged(line_from(30, 60, count))
    assert (found and found.severity) == expected


@either_side("rise", {0.21: False, 0.23: True})
def test_it_must_grow_by_a_tenth_over_the_later_parts(rise, expected):
    # The parts begin at logs 20, 25, 30 and 35.
    assert bool(logged([33 + rise * (index - 20) for index in range(40)])) == expected


def test_a_peak_that_has_settled_and_free_memory_are_no_leak():
    assert logged(line_from(30, 60, 25) + [60] * 15) is None
    assert logged(line_from(30, 60, 40), "memory/free") is None


def test_a_logged_climb_is_of_no_interest_once_the_job_has_gone():
    history = logs(memory=line_from(30, 60, 40))
    assert "memory-filling" not in of_a_job(history=history, life=replace(ALIVE, alive=False))


def test_a_card_that_will_last_for_days_is_not_mentioned():
    gpu = Gpu(0, memory_used_bytes=GB, memory_total_bytes=800 * GB)
    assert of_a_machine(300, (gpu,), card=leak) == {}


def test_a_measured_leak_makes_the_note_on_the_logged_one_needless():
    seconds = 3.0 * np.arange(30)
    figures = {STEP: seconds, MEMORY: leak(seconds), FREE_MEMORY: np.full(30, 1e6)}
    usage = Usage(Samples(THEN + seconds, figures), 100.0, GB, 64 * GB, (), ())
    found = of_a_job(usage, history=logs(memory=line_from(30, 60, 40)))
    assert found["memory-filling"].severity == "warning"
