"""Advice names only the causes that the data leaves open."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import NAN, in_memory, write_state
from tests.support.edges import either_side, finding, line_from, logs
from tests.support.following import following
from tsmon.health.siblings import with_sibling_advice
from tsmon.health.training import lacks_its_start

FLAT = [2.0] * 60
LEARNING = line_from(2, 1, 60)
DIVERGING = [1.0] * 40 + [5.0] * 20


@pytest.mark.parametrize(
    ("rate", "words"),
    [
        (1e-6, ", 1e-6, is probably too low"),
        (1.1e-6, "may be too low."),
        (1e-5, "may be too low."),
        (1.1e-5, "too low or too high"),
        (2.9e-4, "too low or too high"),
        (3e-4, "may be too high"),
        (0.0099, "may be too high"),
        (0.01, ", 0.01, is probably too high"),
    ],
)
def test_the_size_of_the_rate_says_which_way_to_move_it(rate, words):
    assert words in finding("not-learning", logs(loss=FLAT, learning_rate=[rate] * 60)).advice


@either_side("rate", {4e-7: "may be too low.", 6e-7: "too low or too high"})
def test_training_on_pairs_uses_rates_twenty_times_as_low(rate, expected):
    history = logs(loss=FLAT, learning_rate=[rate] * 60, margin=FLAT)
    assert expected in finding("not-learning", history).advice


@either_side("warmup", {20: False, 21: True})
def test_a_longer_warmup_is_advised_for_a_fault_within_two(warmup, expected):
    rates = line_from(0, 1e-4, warmup) + [1e-4] * (60 - warmup)
    found = finding("diverging-loss", logs(loss=DIVERGING, learning_rate=rates))
    assert ("warmup" in found.advice) == expected


@either_side("before", {0.51e-3: False, 0.49e-3: True})
def test_a_restart_at_least_doubles_the_rate(before, expected):
    rates = line_from(1e-3, before, 38) + [1e-3] * 22
    found = finding("diverging-loss", logs(loss=DIVERGING, learning_rate=rates))
    assert ("restart" in found.advice) == expected


@either_side("later", {0.5e-4: "probably too high", 0.49e-4: "an unlikely cause"})
def test_a_rate_that_had_halved_is_not_blamed(later, expected):
    history = logs(loss=DIVERGING, learning_rate=line_from(1e-4, later, 30) + [later] * 30)
    assert expected in finding("diverging-loss", history).advice


@either_side("clipping", {1.0: False, 0.0: True})
def test_clipping_is_advised_only_if_it_is_off(clipping, expected):
    found = finding("diverging-loss", logs(loss=DIVERGING), max_grad_norm=clipping)
    assert ("max_grad_norm" in found.advice) == expected


def test_bf16_and_a_decayed_rate_leave_only_the_batch():
    history = logs(loss=[*FLAT[1:], NAN], learning_rate=line_from(1e-4, 1e-5, 60))
    assert finding("nan-loss", history, bf16=True).advice.startswith("The likely cause is a batch")


@either_side("restart", {33: False, 34: True})
def test_a_restart_shortly_before_a_blow_up_is_its_cause(restart, expected):
    rates = line_from(1e-3, 0, restart) + line_from(1e-3, 9e-4, 60 - restart)
    found = finding("diverging-loss", logs(loss=DIVERGING, learning_rate=rates))
    assert ("after the learning rate jumped from 0 to 0.001" in found.message) == expected
    assert ("restart" in found.advice) == expected


def test_so_it_is_of_a_second_blow_up_within_one_rise():
    loss = [1] * 20 + [2] * 40 + [20] * 10 + [2] * 20
    rates = line_from(1e-3, 0, 58) + line_from(1e-3, 9e-4, 32)
    found = finding("diverging-loss", logs(loss=loss, learning_rate=rates))
    assert "It was worst near step 630, at 20, after the learning rate jumped" in found.message


def test_an_earlier_and_larger_rise_is_named_too():
    found = finding("diverging-loss", logs(loss=[1] * 20 + [9] * 20 + [1] * 20 + [4] * 20))
    assert found.message == (
        "Loss rose from 1 to 4 since step 610. It was worst in a rise from step 210 to 400, at 9."
    )


@either_side("first", {30: False, 40: True})
def test_a_log_lacks_its_start_if_over_three_entries_fit_before_it(first, expected):
    assert lacks_its_start(in_memory(logs(first=first, loss=FLAT)).run.curves) == expected


@either_side("first", {50: False, 60: True})
def test_and_a_twentieth_of_the_run(first, expected):
    assert lacks_its_start(in_memory(logs(first=first, loss=[2] * 100)).run.curves) == expected


def test_the_epochs_tell_where_the_steps_are_only_counted():
    assert lacks_its_start(in_memory(logs(loss=FLAT, epoch=line_from(1, 2, 60))).run.curves)


def at_rate(rate, loss, **arguments):
    history = logs(loss=loss, learning_rate=[rate] * len(loss))
    return in_memory(history, name=f"lr{rate}", learning_rate=rate, **arguments)


def advice_among(report, *siblings):
    advised, *others = with_sibling_advice([report, *siblings])
    assert all(one is other for one, other in zip(others, siblings, strict=True))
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
def test_a_sibling_that_learns_settles_it(loss, rates, words):
    assert words in advice_among(at_rate(1e-4, loss), *(at_rate(one, LEARNING) for one in rates))


def test_only_a_true_sibling_does():
    elsewhere = at_rate(1e-3, LEARNING)
    elsewhere = elsewhere._replace(run=replace(elsewhere.run, path=Path("/other/run")))
    others = [elsewhere, at_rate(1e-3, LEARNING, lora_r=8), at_rate(1e-3, FLAT[:9])]
    assert "learns well" not in advice_among(at_rate(1e-4, FLAT), *others)


def test_a_sibling_must_have_got_as_far_as_the_fault():
    assert "learns well" not in advice_among(at_rate(1e-4, DIVERGING), at_rate(1e-5, LEARNING[:40]))


@either_side("first", {2.2: True, 2.3: False})
def test_without_arguments_siblings_start_alike(tsmon, tmp_path, first, expected):
    for name, rate, loss in (("low", 1e-5, FLAT), ("high", 1e-3, line_from(first, 1, 60))):
        write_state(
            tmp_path / name / "trainer_state.json", logs(loss=loss, learning_rate=[rate] * 60)
        )
    (found,) = tsmon("check", tmp_path, "--json").runs["low"]["findings"]
    assert ("too low: high learns well" in found["advice"]) == expected


def test_the_monitor_gives_the_same_advice(tmp_path):
    for name, rate, loss in (("low", 1e-5, FLAT), ("high", 1e-3, LEARNING)):
        history = logs(loss=loss, learning_rate=[rate] * 60)
        write_state(tmp_path / name / "trainer_state.json", history)
    with following(tmp_path) as follower:
        follower.until_run("low", lambda low: any("high learns" in f.advice for f in low.flags))
