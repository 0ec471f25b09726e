from tests.support.edges import either_side, finding, level, line_from, logs
from tests.support.findings import numbers_in


def rising(count):
    return logs(learning_rate=line_from(1e-6, 1e-5, count))


@either_side("warmup", {1000: None, 1001: "note", 0.1: None})
def test_the_warmup_must_outlast_the_run(warmup, expected):
    assert level("long-warmup", rising(5), warmup_steps=warmup) == expected


@either_side("count", {2: None, 3: "note"})
def test_it_takes_three_logs(count, expected):
    assert level("long-warmup", rising(count), warmup_steps=5000) == expected


@either_side("count", {97: None, 98: "note"})
def test_without_the_arguments_the_rate_must_rise_to_the_end(count, expected):
    assert level("long-warmup", rising(count)) == expected


def test_a_schedule_that_ignores_the_warmup_has_none():
    assert level("long-warmup", logs(learning_rate=[1e-5] * 9), warmup_steps=5000) is None


def test_the_share_that_is_reached_is_named():
    assert "only 25% of" in finding("long-warmup", rising(5), warmup_steps=4000.0).message


@either_side("max_steps", {1000: "50", 8: "1"})
def test_a_twentieth_of_the_run_is_advised(max_steps, expected):
    history = logs(1, learning_rate=line_from(1e-6, 1e-5, 5))
    found = finding("long-warmup", history, max_steps, warmup_steps=4000)
    assert numbers_in(found.advice) == expected
