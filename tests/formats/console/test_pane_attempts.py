"""Which entries of a pane count, and for which call of `train()`."""

import pytest

from tests.support.consoles import bar, traceback
from tsmon.formats.console.pane import PaneParser
from tsmon.formats.console.pane_text import Transcript

SUMMARY = "{'train_runtime': 3.5, 'train_samples_per_second': 67.7, 'epoch': 0.2}"
EVALUATION = "{'eval_loss': 1.5, 'epoch': 0.1}"
MISMATCH = "tokenization mismatch: 60 vs. 61"


def entry(step, more=""):
    return f"{{'loss': {100 - step}, {more}'epoch': {step / 100}}}"


def copy_of(step):
    return entry(step, "'speed': 7, ")


def parser_after(*copies, logging_steps=10, **options):
    """The pane is cleared before the job begins."""
    parser = PaneParser(Transcript([], 0), logging_steps, **options)
    for copy in ([], *copies):
        parser.take(copy, 1e9)
        parser.recordings("pane")
    return parser


def read(*copies, **options):
    return parser_after(*copies, **options).recordings("pane")


def losses_of(recordings):
    return [recording.history["loss"].values.tolist() for recording in recordings]


LINES = {
    "an epoch goes back": ([entry(20), entry(30), entry(10)], [[80, 70], [90]]),
    "two in the next": ([entry(20), SUMMARY, entry(10), entry(20)], [[80], [90, 80]]),
    "the same after a summary": ([entry(20), SUMMARY, entry(20)], [[80], [80]]),
    "an evaluation after a summary": ([entry(20), SUMMARY, EVALUATION, entry(30)], [[80], [70]]),
    "the next one's first is doubled": ([entry(20), SUMMARY, entry(10), entry(10)], [[80], [90]]),
    "a prefix and other text": ([f"a: {entry(10)} x", f"b: {entry(10)} y"], [[90]]),
    "a logger's late copies": ([entry(10), entry(20), copy_of(10)], [[90, 80]]),
}


@pytest.mark.parametrize(("lines", "expected"), LINES.values(), ids=LINES)
def test_each_entry_counts_once_for_its_attempt(lines, expected):
    assert losses_of(read(lines)) == expected


def test_a_summary_that_two_nodes_print_counts_once():
    (recording,) = read([entry(20), SUMMARY, SUMMARY])
    assert recording.history.summaries.tolist() == [False, True]


@pytest.mark.parametrize(
    ("lines", "metrics"),
    [
        ([entry(10, "'grad_norm': 2, "), copy_of(10)], {"grad_norm": [0], "speed": [0]}),
        ([entry(10), EVALUATION, copy_of(10)], {"eval_loss": [1]}),
    ],
    ids=["at once", "after an evaluation"],
)
def test_a_loggers_copy_adds_its_metrics_to_the_entry_just_before(lines, metrics):
    (recording,) = read(lines)
    rows = {name: series.rows.tolist() for name, series in recording.history.items()}
    assert rows == {"loss": [0], **metrics}


DEAD = "{'loss': 0.0, 'epoch': 0.1}"
COPIES = {
    "scrolled away": ([entry(10), "a", "b"], [entry(20), entry(30)], [90, 80, 70]),
    "wrapped anew": (
        ["a", "b", entry(10), entry(20)],
        [entry(10), entry(20), entry(30)],
        [90, 80, 70],
    ),
    "equal entries wrapped anew": (["a", DEAD, DEAD], [DEAD, DEAD, "b"], [0, 0]),
    "an equal entry more": (["a", DEAD, "b"], ["a", DEAD, DEAD, "b"], [0, 0]),
    "equal entries that stay": (["a", DEAD, DEAD], ["a", DEAD, DEAD, "b"], [0, 0]),
    "overwritten": (["a", entry(10), "b"], ["a", entry(20), "b"], [90, 80]),
}


@pytest.mark.parametrize(("first", "second", "losses"), COPIES.values(), ids=COPIES)
def test_a_later_copy_adds_only_the_entries_that_the_first_lacked(first, second, losses):
    assert losses_of(read(first, second)) == [losses]


def test_a_warning_in_the_pane_is_the_first_attempts_only_while_that_lasts():
    first = [MISMATCH, bar(50, 100)]
    second = [*first, bar(1, 100)]
    old, new = read(first, second, [*second, MISMATCH])
    assert ([warning.before_training for warning in old.warnings], new.warnings) == ([1], ())


def test_only_the_text_after_the_last_entry_tells_of_an_ending():
    crash = traceback("OSError: \udcff").splitlines()
    assert read([entry(10), *crash, entry(20)])[0].ending is None
    assert read([entry(10), *crash])[0].ending.cause == "OSError: ?"
    assert read(["Killed"])[0].ending.cause == "Killed"


def test_a_loop_before_training_leaves_no_step_behind():
    lines = [bar(0, 9), bar(5, 9), "{'eval_loss': 1.5, 'epoch': 0.0}", bar(9, 9), bar(3, 100)]
    (recording,) = read(lines)
    assert (recording.first_bar_step, recording.reported_step, recording.max_steps) == (0, 3, 100)


def test_a_pane_whose_entries_go_to_a_file_gives_only_its_bar():
    (recording,) = read([entry(10), bar(12, 100)], with_entries=False)
    assert (recording.history.size, recording.reported_step) == (0, 12)


def test_an_entry_with_no_bar_below_it_yet_is_at_the_last_bar():
    (recording,) = read([bar(3, 100)], [bar(10, 100)], [entry(10)], logging_steps=None)
    assert recording.history.steps.tolist() == [10]


def test_a_stated_step_is_known_without_a_bar():
    (recording,) = read([entry(10, "'step': 35, ")])
    assert (recording.history.last_step, recording.history.has_guessed_steps) == (35, False)


def test_a_stated_total_holds_against_the_bar_and_later_entries():
    stated = entry(10, "'global_step/max_steps': '10/438', ")
    (recording,) = read([stated, entry(20), bar(21, 100)])
    assert (recording.max_steps, list(recording.history)) == (438, ["loss"])


@pytest.mark.parametrize(("is_prompt", "steps"), [(True, [10, 20, 30]), (False, [5, 10, 15])])
def test_entries_that_are_held_back_may_be_far_behind_the_bar(is_prompt, steps):
    lines = [bar(8, 100), entry(10), entry(20), entry(30), bar(35, 100)]
    (recording,) = read(lines, logging_steps=5, is_prompt=is_prompt)
    assert recording.history.steps.tolist() == steps


@pytest.mark.parametrize("logging_steps", [10, None], ids=["known", "guessed"])
def test_a_bar_that_moves_on_makes_no_new_history(logging_steps):
    parser = parser_after([entry(10), bar(12, 900)], logging_steps=logging_steps)
    (before,) = parser.recordings("pane")
    parser.take([entry(10), bar(14, 900)], 1e9)
    assert parser.recordings("pane")[0].history is before.history


def test_a_guess_is_given_up_once_the_next_entry_would_be_overdue():
    copies = [[entry(10), bar(step, 900)] for step in (19, 21)]
    guesses = [read(*copies[:count], logging_steps=None)[0].history.last_step for count in (1, 2)]
    assert guesses == [10, 15]


def test_a_summary_takes_the_step_of_the_bar_that_is_drawn_after_it():
    lines = [entry(10), entry(20), bar(20, 23)]
    (recording,) = read(lines, [*lines[:2], SUMMARY], [*lines[:2], SUMMARY, bar(23, 23)])
    assert recording.history.steps.tolist() == [10, 20, 23]
