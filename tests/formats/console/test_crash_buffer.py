"""What shows that training went on after a traceback or a scheduler's word."""

import pytest

from tests.support.consoles import cancelled, traceback
from tsmon.formats.console.crash_buffer import CrashBuffer
from tsmon.formats.console.tqdm import Bar

FATAL = traceback("ValueError: fatal")
CAUGHT = traceback("OSError: caught", ["reward.py:score"])
CANCEL = cancelled("TIME LIMIT")


def at(step, seconds=0):
    return Bar(step, 100, seconds, b"", 0)


def buffer_of(*texts):
    """Each text comes at a later step."""
    buffer = CrashBuffer()
    for step, text in enumerate(texts):
        buffer.begin(text.encode(), at(step))
    return buffer


@pytest.mark.parametrize(
    ("texts", "is_buffered", "after_entry", "after_summary"),
    [
        ([CAUGHT], False, False, True),
        ([CAUGHT], True, True, True),
        ([CAUGHT, FATAL], False, True, False),
        ([CAUGHT, CANCEL], False, True, True),
        ([FATAL, CANCEL], False, True, True),
    ],
    ids=["caught", "buffered", "through the Trainer", "cancelled", "both"],
)
def test_whether_an_ending_outlasts_an_entry_or_the_summary(
    texts, is_buffered, after_entry, after_summary
):
    first, second = buffer_of(*texts), buffer_of(*texts)
    first.see_entry(50, is_buffered=is_buffered)
    second.see_summary()
    assert (bool(first), bool(second)) == (after_entry, after_summary)


@pytest.mark.parametrize(
    ("text", "seconds", "stays"), [(CANCEL, 299, True), (CANCEL, 300, False), (FATAL, 1, False)]
)
def test_only_a_job_that_was_told_to_end_may_train_on_for_five_minutes(text, seconds, stays):
    buffer = buffer_of(text)
    buffer.see_bars([at(1), at(2, seconds)])
    assert bool(buffer) is stays


@pytest.mark.parametrize(
    ("texts", "bars", "went_on"),
    [
        ([CANCEL], [], False),
        ([FATAL], [at(0)], False),
        ([CANCEL, CAUGHT], [at(1)], True),
        ([CAUGHT, CANCEL], [at(2)], True),
    ],
)
def test_a_job_has_gone_on_after_a_cancel_if_its_bar_was_drawn_again(texts, bars, went_on):
    buffer = buffer_of(*texts)
    buffer.see_bars(bars)
    assert buffer.went_on_after_cancel is went_on


def test_the_text_after_a_caught_exception_is_kept_too():
    assert buffer_of(CAUGHT, FATAL).ending().cause == "ValueError: fatal"


def test_an_ending_is_read_as_its_text_comes_in():
    buffer = buffer_of(FATAL.partition("ValueError")[0])
    assert "cut short" in buffer.ending().cause
    buffer.unended = b"ValueError: fatal"
    assert buffer.ending().cause == "ValueError: fatal"


def test_of_a_long_passage_the_start_and_the_end_are_kept(monkeypatch):
    monkeypatch.setattr("tsmon.formats.console.crash_buffer._KEPT_BYTES", 5)
    buffer = buffer_of("start")
    buffer.add(b"a long middle, end", 0, 18)
    assert buffer.text == b"start, end"
