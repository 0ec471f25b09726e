import pytest

from tests.support.builders import NAN
from tests.support.edges import either_side, finding, level, logs

NORMAL = [1.0] * 30


@either_side("bad", {5: None, 6: "error"})
def test_six_logs_in_a_row_fire(bad, expected):
    assert level("nan-grad", logs(1, grad_norm=NORMAL + [NAN] * bad)) == expected


@either_side("every", {9: None, 10: "error"})
def test_three_logs_fire_if_they_span_20_steps(every, expected):
    assert level("nan-grad", logs(every, grad_norm=NORMAL + [NAN] * 3)) == expected


def test_two_logs_never_fire():
    assert level("nan-grad", logs(500, grad_norm=[*NORMAL, NAN, NAN])) is None


@either_side("steps", {25: None, 26: "error"})
def test_the_first_20_steps_do_not_count(steps, expected):
    assert level("nan-grad", logs(1, grad_norm=[NAN] * steps)) == expected


@either_side("bad", {20: None, 21: "warning"})
def test_a_stretch_that_passed_counts_if_it_spanned_20_steps(bad, expected):
    assert level("nan-grad", logs(1, grad_norm=NORMAL + [NAN] * bad + NORMAL)) == expected


@pytest.mark.parametrize("mark", [2**0.5, 3**0.5])
@either_side("off", {9e-7: "error", 1.1e-6: None})
def test_deepspeeds_mark_must_be_exact(mark, off, expected):
    assert level("nan-grad", logs(grad_norm=NORMAL + [mark + off] * 6)) == expected


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"fp16": True}, "Train in bf16 or fp32"),
        ({"fp16": False}, "Likely causes are too high a learning rate"),
        ({}, "Likely causes are fp16 overflow"),
    ],
)
def test_fp16_is_suspected_unless_it_is_known_to_be_off(arguments, advice):
    assert finding("nan-grad", logs(grad_norm=[NAN] * 9), **arguments).advice.startswith(advice)
