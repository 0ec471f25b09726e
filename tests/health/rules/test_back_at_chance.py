from math import log

from tests.support.builders import in_memory
from tests.support.edges import either_side, finding, level, line_from, logs, noisy

UNIFORM = log(40_000)
LEARNT = [UNIFORM] * 5 + [8] * 35


def loss_level(loss, **arguments):
    return level("back-at-chance", logs(loss=loss), **arguments or {"vocab_size": 40_000})


@either_side("factor", {0.969: None, 0.971: "warning", 1.029: "warning", 1.031: None})
def test_chance_level_is_within_3_percent(factor, expected):
    assert loss_level(LEARNT + [factor * UNIFORM] * 10) == expected


@either_side("back", {5: None, 6: "warning"})
def test_it_takes_six_logs(back, expected):
    assert loss_level(LEARNT + [UNIFORM] * back) == expected


@either_side("back", {9: None, 10: "warning"})
def test_or_two_blocks_of_noisy_ones(back, expected):
    assert loss_level(LEARNT + noisy([UNIFORM] * back, 1)) == expected


@either_side("factor", {0.951: None, 0.949: "warning"})
def test_the_loss_must_have_left_it_by_5_percent(factor, expected):
    assert loss_level([factor * UNIFORM] * 10 + [UNIFORM] * 50) == expected


@either_side("noise", {0.06: "warning", 0.07: None})
def test_and_by_three_times_its_noise(noise, expected):
    head = {"architecture": "BertForSequenceClassification", "num_labels": 2}
    assert loss_level(noisy([0.5] * 40, noise) + [0.693] * 10, **head) == expected


@either_side("factor", {1.004: "warning", 1.006: None})
def test_an_unknown_vocabulary_may_be_a_common_one(factor, expected):
    assert loss_level([8] * 40 + [factor * log(50_257)] * 10, seed=1) == expected


def test_a_slow_return_is_dated_from_where_it_set_out():
    history = logs(loss=LEARNT + line_from(8, UNIFORM, 40) + [UNIFORM] * 10)
    assert finding("back-at-chance", history, vocab_size=40_000).first_step == 510


def test_an_early_return_is_one_flag_and_not_a_loss_that_never_moved():
    report = in_memory(logs(loss=[9] * 10 + [UNIFORM] * 80), vocab_size=40_000)
    assert [flag.rule for flag in report.flags] == ["back-at-chance"]
