"""What a drawing of a bar says, and which bar is the training bar."""

import pytest

from tsmon.formats.console.tqdm import Bar, TrainingBar, last_bar, training_bars

DRAWING = b"40%|#| 120/300 [1:02:03<00:12,  1.50it/s]"
BAR = Bar(120, 300, 3723, b"00:12,  1.50it/s", start=5)


@pytest.mark.parametrize(
    ("text", "bars"),
    [
        (DRAWING, [BAR]),
        (DRAWING.replace(b"1:02", b"02"), [BAR._replace(seconds=123)]),
        (b"x" * 9000 + DRAWING, [BAR._replace(start=9005)]),
        (b"Map: " + DRAWING, []),
        (DRAWING + b"\x1b[A", []),
        (DRAWING.replace(b"%", b""), []),
        (DRAWING.replace(b"#", b"#" * 9000), []),
        (b"40%|", []),
    ],
    ids=["hours", "minutes", "late", "described", "nested", "no share", "too wide", "cut"],
)
def test_only_a_plain_bar_is_read(text, bars):
    assert list(training_bars(text, -9, len(text))) == bars
    assert last_bar(text, -9, len(text)) == next(iter(bars), None)


def followed(total, seconds, steps=(), redraws=()):
    progress = TrainingBar()
    progress.see(Bar(step, total, seconds, b"", 0) for step in steps)
    for step in redraws:
        progress.see_redraw(Bar(step, total, seconds, b"", 0))
    return progress


@pytest.mark.parametrize(
    ("inner", "outer", "expected"),
    [
        (followed(8, 1, redraws=[8]), followed(500, 60, [50]), True),
        (followed(8, 1, redraws=[4, 8]), followed(500, 60, [50]), False),
        (followed(8, 1, redraws=[8]), followed(500, 60, [0, 50]), False),
        (followed(8, 99, redraws=[8]), followed(500, 60, [50]), False),
        (followed(8, 1), followed(500, 60, [50]), False),
    ],
    ids=["an evaluation", "two entries", "a later bar", "older than the other", "no bar"],
)
def test_a_log_may_begin_in_an_evaluations_bar(inner, outer, expected):
    assert inner.lies_within(outer) is expected
