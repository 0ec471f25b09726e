"""The few runs that a log is compared with, among many."""

import pytest

from tests.support.builders import entries
from tests.support.readings import ROOT, recording
from tsmon.model.recording import STATE
from tsmon.runs.grouping.fingerprint import Fingerprint
from tsmon.runs.grouping.index import RunIndex


def run(name, history, max_steps=1000):
    state = recording(history, name, kind=STATE, max_steps=max_steps)
    return Fingerprint(ROOT / name, state, [state.last_step])


RUNS = [run(f"seed{seed}", entries(60, seed=seed)) for seed in range(9)]
RUNS += [run("short", entries(40)), run("empty", [])]
RUNS.append(run("parting", [*entries(40), *entries(60, first=50, seed=99)]))


def names(runs):
    return [found.path.name for found in runs]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (recording(entries(50)), [["seed0", "short"]]),
        (recording(entries(10)), [["seed0", "short", "parting"], ["seed0", "short", "parting"]]),
        (recording(entries(20)), [["seed0", "short", "parting"]]),
        (recording(entries(50, first=30)), [[], ["seed0", "short"]]),
        (recording(entries(20, seed=1), guessed=True), [["seed1"], ["seed1"]]),
        (recording(), [[], []]),
    ],
    ids=["a start", "one entry", "a short one", "a resume", "guessed steps", "no entry"],
)
def test_only_runs_with_a_logs_first_losses_are_candidates(log, expected):
    assert list(map(names, RunIndex(RUNS, logs=20).candidates(log))) == expected


@pytest.mark.parametrize(("first", "expected"), [(70, ["a"]), (80, [])])
def test_a_resume_has_the_runs_total_and_begins_one_interval_after_a_save(first, expected):
    runs = [run("a", entries(60)), run("b", entries(60), 2000), run("c", entries(60), None)]
    resumed = recording(entries(90, first=first), max_steps=1000)
    assert names(RunIndex(runs, logs=1).resumed_by(resumed)) == expected


def test_of_several_runs_that_a_log_may_resume_the_rate_tells():
    runs = [run("a", entries(60)), run("b", entries(60, learning_rate=lambda *_: 1))]
    resumed = recording(entries(90, first=70), max_steps=1000)
    assert names(RunIndex(runs, logs=1).resumed_by(resumed)) == ["a"]
