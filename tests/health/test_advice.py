"""Advice names only the causes that the data leaves open."""

import pytest

from tests.support.builders import NAN, in_memory
from tests.support.edges import either_side, finding, line_from, logs
from tsmon.health.training import lacks_its_start

FLAT = [2.0] * 60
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
    found = finding("diverging-loss", logs(loss=DIVERGING, learning_rate=rates), 10_000)
    assert ("`warmup_steps=1000`" in found.advice) == expected


@either_side("max_steps", {3000: False, 3010: True})
def test_but_not_if_it_takes_a_tenth_of_the_run_already(max_steps, expected):
    found = finding("diverging-loss", logs(loss=DIVERGING), max_steps, warmup_steps=300)
    assert ("warmup" in found.advice) == expected


def test_a_fault_during_the_warmup_names_the_rate_that_was_too_much():
    history = logs(loss=DIVERGING, learning_rate=line_from(0.01, 0.6, 60))
    advice = finding("diverging-loss", history, warmup_steps=1000).advice
    assert "during the warmup, at a learning rate of 0.41" in advice
    assert "longer" not in advice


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
