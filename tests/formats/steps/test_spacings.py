"""Which values of `logging_steps`, from 1 to 100, each proof and each hint leaves."""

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
from tsmon.formats.steps import hints, proofs
from tsmon.formats.steps.evidence import NO_BAR, Save
from tsmon.formats.steps.grids import Grids
from tsmon.formats.steps.rounding import rounded_epochs
from tsmon.formats.steps.spaced import SpacedEntries

THREE = losses(0.1, 0.2, 0.3)
NINE = losses(*(tenths / 10 for tenths in range(1, 10)))
DECAY = with_rates(9e-5, 8e-5, 7e-5, 6e-5)
AROUND = bounds([8, 8, 27], [12, 40, 40])
REDRAWS = [10, 20, 30]


def span(lowest, highest):
    return list(range(lowest, highest + 1))


ALL = span(1, 100)


def left_by(measure, entries=THREE, first=1, **facts):
    """The first entry is at `first` times the spacing, or with 0 at step 1."""
    history, evidence = console_of(entries, **facts)
    rows = np.flatnonzero(evidence.trained) if evidence.trained.any() else np.arange(history.size)
    spaced = SpacedEntries(history, rows, rounded_epochs(history.epochs), evidence)
    firsts = np.full(len(ALL), float(first))
    grids = Grids(spaced.offsets(), np.array(ALL, float), firsts, firsts)
    return measure(spaced, grids).pruned().spacings.tolist()


def test_one_exact_step_fixes_the_spacing():
    assert left_by(proofs.by_exact_steps, bars=[NO_BAR, 20, 99], exact=[1]) == [10]


def test_exact_steps_that_disagree_leave_no_spacing():
    assert left_by(proofs.by_exact_steps, bars=[10, 20, 31], exact=[0, 2]) == []


def test_the_bar_was_drawn_again_at_each_logged_step_that_it_has_passed():
    found = left_by(proofs.by_redraws, redraws=REDRAWS, position=35, first_position=1)
    assert found == [10, 20, 30, *span(35, 100)]
    uneven = left_by(proofs.by_redraws, redraws=[10, 30], position=35, first_position=1)
    assert uneven == [30, *span(35, 100)]
    late = left_by(proofs.by_redraws, redraws=[40], position=45, first_position=35)
    assert [spacing for spacing in late if spacing < 15] == [5, 8, 10]


def test_the_entries_are_counted_against_the_redraws_only_if_none_is_missing():
    assert left_by(proofs.by_count, redraws=REDRAWS, has_head=True) == [10]
    assert left_by(proofs.by_count, redraws=[10, 20, 40], has_head=True) == []
    assert left_by(proofs.by_count, redraws=REDRAWS) == ALL
    assert left_by(proofs.by_count, has_head=True) == ALL


def test_other_lines_may_have_caused_redraws_but_no_entry_comes_after_the_last():
    assert left_by(proofs.by_count, redraws=[10, 15, 20, 30], has_head=True) == [10]
    assert left_by(proofs.by_count, redraws=[10, 15, 20, 29], has_head=True) == []


def test_an_evaluation_counts_as_a_redraw_unless_it_came_at_step_0():
    facts = {"entries": evaluations(0.0) + THREE, "redraws": REDRAWS, "has_head": True}
    assert left_by(proofs.by_count, **facts) == [20]
    assert left_by(proofs.by_count, **facts, has_redraw_at_0=True) == span(10, 20)


def test_flushed_entries_lie_between_the_bars_around_them():
    assert left_by(proofs.by_bars_around, bars=[20, 20, 60]) == span(4, 30)
    assert left_by(proofs.by_bars_around, bars=[20, 20, 21]) == span(4, 20)
    assert left_by(proofs.by_bars_around, bars=[20, 60, 61]) == span(12, 60)
    assert left_by(proofs.by_bars_around, bars=[20, 20, 60], redraws=[20]) == ALL


def test_entries_in_a_pane_lie_between_its_bars_which_may_lag_a_little():
    assert left_by(proofs.by_bounds, bounds=AROUND) == span(9, 13)
    assert left_by(proofs.by_bounds, bounds=bounds([0, 0, 0], [150, 150, 150])) == span(1, 51)
    assert left_by(proofs.by_bounds, bounds=bounds([0, 0, 0], [0, 0, 0])) == ALL
    assert left_by(proofs.by_bounds, evaluations(0.1, 0.2, 0.3), bounds=AROUND) == span(1, 13)


def test_without_lag_the_bars_of_a_pane_leave_less():
    assert left_by(hints.by_strict_bounds, bounds=AROUND) == span(9, 12)
    assert left_by(hints.by_strict_bounds, bounds=bounds([0, 0, 0], [20, 20, 40])) == span(1, 10)
    assert left_by(hints.by_strict_bounds, losses(0.1), 0, bounds=bounds([0], [12])) == span(1, 12)
    assert left_by(hints.by_strict_bounds, bounds=bounds([8, 8, 8], [40] * 3)) == span(8, 13)
    around_all = bounds([0, 8, 8, 27], [1, 12, 40, 40])
    assert left_by(hints.by_strict_bounds, evaluations(0.0) + THREE, bounds=around_all) == span(
        9, 12
    )


def test_no_epoch_is_off_the_line_by_more_than_a_step():
    assert left_by(proofs.with_even_epochs, losses(0.01, 0.2, 0.43, 0.6)) == span(1, 10)


def test_steps_are_in_proportion_to_epochs():
    assert left_by(proofs.by_epochs) == ALL
    assert left_by(proofs.by_epochs, first=2) == span(1, 3)
    assert left_by(proofs.by_epochs, THREE[:2], first=2) == [1]
    assert left_by(proofs.by_epochs, THREE[:1], first=2) == ALL
    assert left_by(proofs.by_epochs, losses(0.3, 0.2), first=2) == ALL


def test_nine_evenly_spaced_bars_are_exact_unless_one_follows_a_flush():
    bars = list(range(10, 91, 10))
    assert left_by(proofs.by_exact_bars, NINE, bars=bars) == [10]
    assert left_by(proofs.by_exact_bars, NINE[:8], bars=bars[:8]) == ALL
    assert left_by(proofs.by_exact_bars, evaluations(0.0) + NINE, bars=[10, *bars]) == ALL


def test_the_summary_is_at_the_last_bar_or_with_no_redraws_up_to_its_total():
    facts = {"entries": THREE + summary(0.35), "position": 35}
    assert left_by(proofs.by_last_bar, **facts, total=70, redraws=REDRAWS) == [10]
    assert left_by(proofs.by_last_bar, **facts, total=70) == span(10, 20)
    assert left_by(proofs.by_last_bar, **facts) == [10]


def test_the_next_entry_is_not_overdue():
    assert left_by(proofs.by_quiet, bounds=bounds([0] * 3, [80] * 3, 80)) == span(20, 100)


def test_a_stated_interval_holds_for_training_entries_that_do_not_come_by_epoch():
    stated = {"logging_steps": 10}
    assert left_by(proofs.by_logging_steps, stated=stated) == [10]
    assert left_by(proofs.by_logging_steps, stated={"logging_steps": 0.1}, total=95) == [10]
    assert left_by(proofs.by_logging_steps, stated={"logging_steps": 0.1}) == []
    assert left_by(proofs.by_logging_steps, losses(1.0, 2.0), stated=stated) == ALL
    by_epoch = evaluations(0.0) + losses(1.0, 2.0)
    assert left_by(proofs.by_logging_steps, by_epoch, stated=stated) == ALL
    assert left_by(proofs.by_logging_steps, evaluations(0.1, 0.2), stated=stated) == ALL


def test_the_length_of_an_epoch_gives_the_scale():
    assert left_by(hints.by_steps_per_epoch, stated={"steps_per_epoch": 100}) == [10]
    assert left_by(hints.by_number_of_epochs, total=300, stated={"epochs": 3}) == [10]


@pytest.mark.parametrize(("total", "spacings"), [(27, [9]), (29, [9, 10])])
def test_a_total_that_fits_no_spacing_may_be_a_step_off_in_each_epoch(total, spacings):
    found = left_by(
        hints.by_number_of_epochs, losses(1.0, 2.0, 3.0), total=total, stated={"epochs": 3}
    )
    assert found == spacings


def test_an_entry_at_step_1_gives_the_scale():
    assert left_by(hints.by_first_step, losses(0.001, 0.01, 0.02), first=0) == [10]


def test_the_summarys_speed_gives_the_scale():
    assert left_by(hints.by_speed, THREE + summary(0.35, steps=35)) == [10]


def test_a_straight_decay_ends_at_the_last_step():
    assert left_by(hints.by_decay, DECAY, total=100, stated={"max_steps": 200}) == [10]
    assert left_by(hints.by_decay, DECAY, stated={"max_steps": 200}) == [20]
    assert left_by(hints.by_decay, DECAY + summary(0.0, steps=300)) == [30]


def test_a_straight_warmup_begins_at_step_0_or_1():
    assert left_by(hints.by_warmup, with_rates(1e-5, 2e-5, 3e-5)) == ALL
    assert left_by(hints.by_warmup, with_rates(1e-5, 2e-5, 3e-5), first=2) == [1]
    assert left_by(hints.by_warmup, with_rates(9e-6, 19e-6, 29e-6)) == [10]


def test_the_last_entry_of_a_finished_training_is_near_the_bars_end():
    assert left_by(hints.by_last_entry, THREE + summary(0.35), position=35) == span(9, 17)
    assert left_by(hints.by_last_entry, THREE + summary(0.35)) == ALL
    assert left_by(hints.by_last_entry, position=35) == ALL


def test_a_flush_ends_within_a_spacing_of_its_bar_and_not_ahead_of_a_redraw():
    assert left_by(hints.by_flushes, bars=[20, 20, 40]) == span(10, 20)
    assert left_by(hints.by_flushes, bars=[20, 20, 40], redraws=[20]) == [10]


def test_entries_are_behind_the_last_bar_and_little_ahead_of_their_own():
    assert left_by(hints.by_position, position=35) == span(1, 11)
    assert left_by(hints.by_lagging_bars, bars=[10, 20, 30]) == span(10, 12)


def test_a_save_follows_the_entry_before_it_within_a_spacing():
    assert left_by(hints.by_saves, saves=(Save(5, entries=0), Save(25, entries=2))) == span(9, 12)
    assert left_by(hints.by_saves, saves=(Save(12, entries=1),)) == span(7, 12)


@pytest.mark.parametrize("name", [name for name in vars(hints) if name.startswith("by_")])
def test_a_hint_with_nothing_to_go_by_rules_nothing_out(name):
    assert left_by(getattr(hints, name)) == ALL
