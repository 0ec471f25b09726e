"""What a rival that learns says of another's learning rate."""

import pytest

from tests.support.builders import in_memory, write_state
from tests.support.edges import either_side, line_from, logs
from tests.support.following import following
from tsmon.sweeps.rate_advice import with_rate_advice

FLAT = [2.0] * 60
LEARNING = line_from(2, 1, 60)
DIVERGING = [1.0] * 40 + [5.0] * 20


def at_rate(rate, loss, **arguments):
    history = logs(loss=loss, learning_rate=[rate] * len(loss))
    return in_memory(history, name=f"lr{rate}", learning_rate=rate, **arguments)


def advice_among(report, *rivals):
    advised, *others = with_rate_advice([report, *rivals])
    assert list(map(id, others)) == list(map(id, rivals))
    return advised.flags[0].advice


@pytest.mark.parametrize(
    ("loss", "rates", "words"),
    [
        (FLAT, [2e-4], "1e-4, is probably too low: lr0.0002 learns well at 2e-4."),
        (FLAT, [1.9e-4], "may be too low or too high"),
        (FLAT, [5e-5], "1e-4, is probably too high: lr5e-05 learns well at 5e-5."),
        (FLAT, [1e-5, 1e-3], "is an unlikely cause"),
        (DIVERGING, [1e-5], "is probably too high: lr1e-05"),
        (DIVERGING, [1e-3], "is an unlikely cause: lr0.001"),
    ],
)
def test_a_rival_that_learns_settles_it(loss, rates, words):
    assert words in advice_among(at_rate(1e-4, loss), *(at_rate(rate, LEARNING) for rate in rates))


def test_only_a_true_rival_does():
    others = [at_rate(1e-3, LEARNING, lora_r=8), at_rate(2e-3, FLAT[:9])]
    others.append(at_rate(3e-3, LEARNING, trainer="DPOConfig"))
    assert "learns well" not in advice_among(at_rate(1e-4, FLAT), *others)


def test_a_rival_must_have_got_as_far_as_the_fault():
    assert "learns well" not in advice_among(at_rate(1e-4, DIVERGING), at_rate(1e-5, LEARNING[:40]))


@either_side("first", {2.4: True, 2.6: False})
def test_without_arguments_rivals_start_alike(tsmon, tmp_path, first, expected):
    for name, rate, loss in (("low", 1e-5, FLAT), ("high", 1e-3, line_from(first, 1, 60))):
        write_state(
            tmp_path / name / "trainer_state.json", logs(loss=loss, learning_rate=[rate] * 60)
        )
    (found,) = tsmon("check", tmp_path, "--json").runs["low"]["findings"]
    assert ("~1e-5, is probably too low: high learns well" in found["advice"]) == expected


def test_the_monitor_gives_the_same_advice(tmp_path):
    for name, rate, loss in (("low", 1e-5, FLAT), ("high", 1e-3, LEARNING)):
        history = logs(loss=loss, learning_rate=[rate] * 60)
        write_state(tmp_path / name / "trainer_state.json", history)
    with following(tmp_path) as follower:
        follower.until_run("low", lambda low: any("high learns" in f.advice for f in low.flags))
