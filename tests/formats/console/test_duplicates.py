"""Which entries repeat an earlier one, and which only look like it."""

import pytest

from tests.support.builders import NAN
from tsmon.formats.console.dicts import parse_entry, split_progress
from tsmon.formats.console.duplicates import Duplicates, Repetition

NEW, DUPLICATE, FULLER = Repetition.NONE, Repetition.DUPLICATE, Repetition.FULLER


def trainers(loss, epoch):
    return {"loss": loss, "grad_norm": 1.0, "epoch": epoch}


def loggers(loss, epoch):
    return {"loss": loss, "throughput": 9.0, "epoch": epoch}


FIRST, SECOND, THIRD = trainers(3.0, 0.1), trainers(2.0, 0.2), trainers(1.0, 0.3)
SEQUENCES = {
    "the same keys": ([FIRST, FIRST], [NEW, NEW]),
    "rounded to two places": ([trainers(3.0, 0.104), loggers(3.0, 0.1)], [NEW, FULLER]),
    "rounded to four digits": ([trainers(12.34, 0.1), loggers(12.3449, 0.1)], [NEW, FULLER]),
    "another fourth digit": ([trainers(12.34, 0.1), loggers(12.36, 0.1)], [NEW, NEW]),
    "both NaN": ([trainers(NAN, 0.1), loggers(NAN, 0.1)], [NEW, FULLER]),
    "NaN after a loss": ([FIRST, loggers(NAN, 0.1)], [NEW, NEW]),
    "a loss after NaN": ([trainers(NAN, 0.1), loggers(3.0, 0.1)], [NEW, NEW]),
    "another epoch": ([FIRST, loggers(3.0, 0.11)], [NEW, NEW]),
    "no loss": ([FIRST, {"reward": 1.0, "epoch": 0.1}], [NEW, NEW]),
    "a logger that falls behind": (
        [FIRST, loggers(3.0, 0.1), SECOND, THIRD, loggers(2.0, 0.2)],
        [NEW, FULLER, NEW, NEW, DUPLICATE],
    ),
    "one that was in step later": (
        [FIRST, SECOND, loggers(2.0, 0.2), THIRD, loggers(2.5, 0.305), loggers(0.5, 0.31)],
        [NEW, NEW, FULLER, NEW, DUPLICATE, NEW],
    ),
    "a late burst": (
        [FIRST, SECOND, THIRD, loggers(3.0, 0.1), loggers(2.0, 0.2), loggers(1.0, 0.3)],
        [NEW, NEW, NEW, DUPLICATE, DUPLICATE, FULLER],
    ),
    "a copy with no epoch": (
        [FIRST, loggers(3.0, 0.1), loggers(2.0, None)],
        [NEW, FULLER, NEW],
    ),
    "an entry with no epoch": (
        [FIRST, loggers(3.0, 0.1), trainers(2.0, None), loggers(1.0, 0.1)],
        [NEW, FULLER, NEW, NEW],
    ),
}


@pytest.mark.parametrize(("entries", "expected"), SEQUENCES.values(), ids=SEQUENCES)
def test_a_loggers_copy_is_told_by_its_loss_and_epoch(entries, expected):
    assert list(map(Duplicates().classify, entries)) == expected


@pytest.mark.parametrize("dead", [0.0, NAN, "nan"])
def test_equal_lines_of_a_dead_run_are_copies_only_if_a_real_loss_was_printed_twice(dead):
    duplicates, losses = Duplicates(), (dead, dead, 2.0, 2.0, dead)
    found = [duplicates.repeats_text(repr(loss).encode(), {"loss": loss}) for loss in losses]
    assert found == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("progress", "step", "total"),
    [
        ({}, None, None),
        ({"step": 7.0}, 7, None),
        ({"iteration": "7/90", "step": 3.0}, 7, 90),
        ({"elapsed_time": "1m"}, None, None),
    ],
)
def test_an_entrys_own_step_and_times_are_no_metrics(progress, step, total):
    assert split_progress(FIRST | progress) == (FIRST, step, total)


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        ("{'loss': 1, 'a': {'b': [2]}, 'epoch': 3}", {"loss": 1, "a": {"b": None}, "epoch": 3}),
        ("{'loss': 'mse', 'epoch': 3}", None),
        ("{'loss': 1, 'epoch': 3, 'a': [", None),
        ("[{'loss': 1, 'epoch': 3}]", None),
        (f"{{'loss': 1, 'epoch': 3, 'a': {'[' * 999}{']' * 999}}}", None),
    ],
    ids=["nested", "a text as the loss", "cut", "a list", "nested too deeply"],
)
def test_an_entry_is_a_whole_dict_with_the_trainers_numbers(text, entry):
    assert parse_entry(f"{text} more") == (entry and (entry, len(text)))
