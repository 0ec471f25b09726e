"""The step of each entry, and whether it is a guess, from all the evidence together."""

import numpy as np
import pytest

from tests.support.step_evidence import (
    bounds,
    console_of,
    evaluations,
    losses,
    summary,
    with_rates,
)
from tsmon.formats.steps.evidence import NO_BAR, Save, StatedArguments, summary_steps
from tsmon.formats.steps.infer import evidence_of_bounds, infer_steps, placed_by_bar
from tsmon.formats.steps.rounding import lie_on_a_line, rounded_rates
from tsmon.formats.steps.spaced import sample

THREE = losses(0.1, 0.2, 0.3)
UNEVEN = losses(0.1, 0.13, 0.47, 0.5, 0.91)
UNEVEN_STEPS = [10, 13, 47, 50, 91]


def shown(history):
    """The steps, with `~` before each guess."""
    steps = zip(history.steps, history.guessed, strict=True)
    return " ".join(f"{'~' * bool(is_guess)}{step}" for step, is_guess in steps)


def inferred(entries, **facts):
    return shown(infer_steps(*console_of(entries, **facts)))


def in_a_pane(entries, earliest, latest, logging_steps=None):
    history, _ = console_of(entries)
    evidence = evidence_of_bounds(history, bounds(earliest, latest), None, logging_steps)
    return shown(infer_steps(history, evidence))


@pytest.mark.parametrize(("quiet_until", "position"), [(0, 23), (30, 30)])
def test_in_a_pane_only_the_summary_has_a_bar_of_its_own(quiet_until, position):
    history, _ = console_of(losses(0.1) + evaluations(0.1) + summary(0.23))
    around = bounds([0, 0, 0], [12, 12, 23], quiet_until)
    evidence = evidence_of_bounds(history, around, 90, logging_steps=10)
    assert evidence.trained.tolist() == [True, False, False]
    assert evidence.bars.tolist() == [NO_BAR, NO_BAR, 23]
    assert evidence.exact.tolist() == [False, False, True]
    assert (evidence.position, evidence.total) == (position, 90)
    assert evidence.stated == StatedArguments(logging_steps=10)
    assert evidence.bounds is around


def test_a_summary_in_a_pane_with_no_bar_is_not_at_step_0():
    history, _ = console_of(summary(0.23))
    assert evidence_of_bounds(history, bounds([0], [0]), None, None).exact.tolist() == [False]


@pytest.mark.parametrize(("is_prompt", "steps"), [(True, "~10 ~20 ~30"), (False, "5 10 15")])
def test_entries_reach_up_to_their_bar_unless_some_may_be_held_back(is_prompt, steps):
    history, _ = console_of(THREE)
    assert shown(placed_by_bar(history, 35, 5, is_prompt=is_prompt)) == steps


def test_exact_bars_need_no_grid():
    found = inferred(UNEVEN + evaluations(0.91), bars=[*UNEVEN_STEPS, NO_BAR], exact=range(5))
    assert found == "10 13 47 50 91 ~91"


@pytest.mark.parametrize(
    ("entries", "steps"),
    [
        (UNEVEN, "10 13 47 50 91"),
        (losses(*[0.0] * 5), "~10 ~13 ~47 ~50 ~91"),
        (losses(0.1, 0.13, 0.44, 0.5, 0.91), "~10 ~13 ~44 ~50 ~91"),
    ],
    ids=["the epochs agree", "no epochs", "an epoch disagrees"],
)
def test_entries_on_no_grid_are_at_the_redraws_if_their_epochs_allow(entries, steps):
    facts = {
        "redraws": UNEVEN_STEPS,
        "has_head": True,
        "position": 91,
        "first_position": 1,
        "total": 20_000,
    }
    assert inferred(entries, **facts) == steps


@pytest.mark.parametrize(
    ("facts", "steps"),
    [
        ({"position": 182}, "~20 ~26 ~94 ~100 ~182"),
        ({"stated": {"steps_per_epoch": 300}}, "~30 ~39 ~141 ~150 ~273"),
    ],
    ids=["the last bar", "the length of an epoch"],
)
def test_with_no_grid_and_no_redraws_the_epochs_are_scaled(facts, steps):
    assert inferred(UNEVEN, total=3, **facts) == steps


@pytest.mark.parametrize(
    ("facts", "steps"),
    [
        ({}, "~1 ~2 ~3"),
        ({"total": 30}, "~1 ~2 ~3"),
        ({"position": 35, "total": 900}, "~10 ~20 ~30"),
        ({"stated": {"logging_steps": 10}}, "10 20 30"),
        ({"stated": {"steps_per_epoch": 100}}, "~10 ~20 ~30"),
        ({"stated": {"steps_per_epoch": 100}, "total": 33}, "~10 ~20 ~30"),
        ({"stated": {"logging_steps": 10, "steps_per_epoch": 200}}, "10 20 30"),
    ],
    ids=["nothing", "a total", "a bar", "a proof", "a hint", "a hint and a total", "both"],
)
def test_only_a_proof_makes_the_steps_known(facts, steps):
    assert inferred(THREE, **facts) == steps


@pytest.mark.parametrize(
    ("entries", "bars", "steps"),
    [
        (losses(0.0, 0.0, 0.0), [12, 19, 33], "12 19 33"),
        (losses(0.0, 0.0, 0.0), [12, 12, 33], "10 20 30"),
        (THREE, [12, 19, 33], "10 20 30"),
        (with_rates(1e-5, 2e-5, 3e-5), [12, 19, 33], "10 20 30"),
    ],
    ids=["no epochs", "a flush", "even epochs", "a straight schedule"],
)
def test_bars_on_both_sides_of_a_grid_refute_it_if_lines_may_be_lost(entries, bars, steps):
    found = inferred(entries, bars=bars, stated={"logging_steps": 10})
    assert found.replace("~", "") == steps


def test_a_line_that_was_lost_after_the_warmup_shows_in_the_rates():
    rates = [millionths * 1e-6 for millionths in (21, 42, 63, 84, 95, 91, 87, 83, 75, 71, 67)]
    found = inferred(with_rates(*rates), stated={"logging_steps": 10})
    assert found.replace("~", "") == "10 20 30 40 50 60 70 80 100 110 120"


def test_a_hint_that_leaves_several_spacings_gives_the_roundest():
    assert inferred(THREE, saves=(Save(25, entries=2),), total=900) == "~10 ~20 ~30"


def test_a_limit_that_only_the_total_sets_gives_no_scale():
    assert inferred(with_rates(1e-5, 2e-5, 3e-5), total=30) == "~1 ~2 ~3"


def test_what_two_streams_state_is_joined():
    joined = StatedArguments(total=90, epochs=2) | StatedArguments(total=5, logging_steps=10)
    assert joined == StatedArguments(total=90, epochs=2, logging_steps=10)


def test_an_exact_step_off_the_grid_refutes_it():
    steps = list(range(10, 201, 10))
    steps[1] = 19
    found = inferred(with_rates(*[1e-5] * 20), bars=steps, exact=range(19))
    assert found.split()[-2:] == ["190", "~200"]


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ((9.001, 8.001, 6.001, 1.001), True),
        ((9.001, 8.002, 6.001, 1.001), True),
        ((9.001, 8.003, 6.001, 1.001), False),
        ((9.001, 9.001, 9.001, 9.001), False),
        ((9.001, 8.001, 6.001), False),
    ],
    ids=["exactly", "but for rounding", "off it", "constant", "too few"],
)
def test_whether_rates_lie_on_a_line(rates, expected):
    steps = np.array([1, 2, 4, 9])[: len(rates)]
    assert lie_on_a_line(rounded_rates(np.array(rates)), steps) is expected


@pytest.mark.parametrize("steps", [0, 0.001, 1e30])
def test_a_summary_with_no_usable_speed_implies_no_steps(steps):
    assert summary_steps(console_of(summary(1.0, steps))[0]) is None


def test_a_sample_has_both_ends():
    assert sample(np.arange(15)) == [0, 2, 4, 6, 8, 10, 12, 14]


EVERY_TEN = {"stated": {"logging_steps": 10}}
WATCHED = {"has_head": True, "first_position": 1, **EVERY_TEN}
COARSE = losses(0.01) + evaluations(0.01) + losses(0.02)
EVALUATIONS = {
    "no redraw of its own": (COARSE, {"redraws": [10, 20], **WATCHED}, "10 10 20"),
    "one redraw": (COARSE, {"redraws": [10, 14, 20], **WATCHED}, "10 14 20"),
    "two redraws": (COARSE, {"redraws": [10, 13, 16, 20], **WATCHED}, "10 ~13 20"),
    "before the log begins": (
        COARSE,
        {"redraws": [20], "first_position": 15, "bars": [10, NO_BAR, 20], "exact": [0, 2]},
        "10 ~10 20",
    ),
    "two redraws and a fine epoch": (
        losses(0.101) + evaluations(0.1515) + losses(0.202),
        {"redraws": [10, 12, 15, 20], **WATCHED},
        "10 15 20",
    ),
    "at step 0": (evaluations(0.0) + COARSE[:1], {"redraws": [4, 10], **WATCHED}, "0 10"),
    "a bar beside it": (
        losses(0.1) + evaluations(0.15) + losses(0.2),
        {"bars": [10, 16, 20], **EVERY_TEN},
        "10 ~16 20",
    ),
}


@pytest.mark.parametrize(("entries", "facts", "steps"), EVALUATIONS.values(), ids=EVALUATIONS)
def test_an_evaluation_between_two_entries(entries, facts, steps):
    assert inferred(entries, **facts) == steps


@pytest.mark.parametrize(
    ("entries", "earliest", "latest", "steps"),
    [
        (COARSE, [9, 14, 19], [10, 14, 20], "10 14 20"),
        (losses(0.02) + evaluations(0.02) + losses(0.04), [9, 10, 19], [10, 19, 20], "10 ~10 20"),
        (losses(0.11) + evaluations(0.11) + losses(0.22), [0] * 3, [20] * 3, "10 10 20"),
        (losses(0.11) + evaluations(0.12) + losses(0.22), [0] * 3, [20] * 3, "10 ~11 20"),
    ],
    ids=["between equal bars", "a coarse epoch", "the entry's epoch", "a later epoch"],
)
def test_an_evaluation_in_a_pane(entries, earliest, latest, steps):
    assert in_a_pane(entries, earliest, latest, logging_steps=10) == steps
