import numpy as np
import pytest

from tests.support.builders import read_one, rules
from tests.support.edges import either_side, findings_with, line_from, policy_logs, write_timed
from tests.support.findings import facts_of, numbers_in
from tests.support.stated_reports import ALIVE
from tsmon.model.run import Timeline


@pytest.fixture
def is_slow(tmp_path):
    """Whether a run with these seconds between its logs is flagged at its latest."""

    def judge(gaps):
        report = read_one(tmp_path, now=write_timed(tmp_path, gaps))
        assert (report.status.state, report.run.problems) == ("running", ())
        return "slowdown" in rules(report)

    return judge


@either_side("gap", {59: False, 61: True})
def test_a_step_must_take_twice_as_long(is_slow, gap, expected):
    assert is_slow([30] * 20 + [gap] * 5) == expected


@either_side("slow", {4: False, 5: True})
def test_it_takes_five_slow_laps(is_slow, slow, expected):
    assert is_slow([30] * 20 + [90] * slow) == expected


@either_side("usual", {5: False, 6: True})
def test_it_takes_five_laps_before_those(is_slow, usual, expected):
    # Laps are counted back from the latest log, and the first gap is not reached.
    assert is_slow([30] * usual + [90] * 5) == expected


@either_side("slow", {38: False, 39: True})
def test_five_laps_of_frequent_logs_take_two_minutes(is_slow, slow, expected):
    # The earliest of the five is slow enough once 21 of its 24 seconds are.
    assert is_slow([1] * 300 + [3] * slow) == expected


@either_side("slow", {6: False, 7: True})
def test_a_long_run_has_500_laps(is_slow, slow, expected):
    # A lap is 81 seconds, so five of them take 405.
    assert is_slow([20] * 2000 + [60] * slow) == expected


def test_a_run_that_has_stopped_is_no_longer_slow(tmp_path):
    end = write_timed(tmp_path, [30] * 20 + [90] * 5)
    assert list(rules(read_one(tmp_path, now=end + 9000))) == ["run-stopped"]


@either_side("last", {62: False, 70: True})
def test_a_creep_is_set_against_the_first_eighth(is_slow, last, expected):
    assert is_slow(line_from(30, last, 80)) == expected


def test_a_fast_start_alone_is_no_creep(is_slow):
    assert not is_slow([30] * 12 + [90] * 68)


def at_step_900(gaps, history=None):
    """Of a run with these seconds between its logs, which are ten steps apart."""
    seconds = np.cumsum([0.0, *gaps])
    timeline = Timeline(10 * np.arange(len(seconds)), seconds, from_saves=False, longest_gap=99)
    return findings_with(ALIVE, history=history, timeline=timeline, step=900)["slowdown"]


def test_a_sudden_slowdown_gives_its_step_and_both_paces():
    assert facts_of(at_step_900([30] * 20 + [90] * 5)) == ("warning", None, 200, 900, "9 200 3")


def test_a_creep_gives_the_first_and_the_latest_pace():
    found = at_step_900([30] * 20 + [50] * 20 + [70] * 20 + [100] * 20)
    assert ("gradually" in found.message, numbers_in(found.message)) == (True, "3 10")


def test_longer_completions_make_it_a_note():
    history = policy_logs(completion_length=line_from(100, 400, 24))
    found = at_step_900([30] * 20 + [90] * 5, history)
    assert (found.severity, "completions" in found.advice) == ("note", True)


def test_a_sudden_slowdown_points_to_the_machine_and_a_creep_to_the_job():
    assert "another job on the GPU" in at_step_900([30] * 20 + [90] * 5).advice
    assert "grows with each step" in at_step_900(line_from(30, 100, 80)).advice
