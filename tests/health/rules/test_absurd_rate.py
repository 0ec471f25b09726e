from tests.support.builders import in_memory
from tests.support.edges import either_side, level, line_from, logs


def at_rate(rate, loss=(2,) * 40, every=10, first=None):
    return logs(every, first, loss=loss, learning_rate=[rate] * len(loss))


@either_side("rate", {0: None, 4.9e-9: "warning", 5e-9: None, 0.099: None, 0.1: "warning"})
def test_the_range_in_which_models_learn(rate, expected):
    assert level("absurd-rate", at_rate(rate)) == expected


@either_side("rate", {1e-10: None, 0.5: None})
def test_a_loss_that_falls_clears_any_rate(rate, expected):
    assert level("absurd-rate", at_rate(rate, line_from(2, 1, 40))) == expected


@either_side("count", {9: None, 10: "warning"})
def test_a_stated_rate_needs_only_ten_logs(count, expected):
    history = at_rate(1e-10, [2] * count, every=1)
    assert level("absurd-rate", history, learning_rate=1e-10) == expected


def test_a_warmup_may_begin_that_low():
    history = logs(1, loss=[2] * 300, learning_rate=line_from(1e-12, 1e-9, 300))
    assert level("absurd-rate", history, learning_rate=1e-6) is None


def test_so_may_a_decay_end():
    assert level("absurd-rate", at_rate(1e-10, first=600)) is None


@either_side("optim", {"sgd": None, "adamw_torch": "warning"})
def test_sgd_takes_high_rates(optim, expected):
    assert level("absurd-rate", at_rate(0.5), optim=optim) == expected


def test_it_explains_a_flat_loss():
    assert [flag.rule for flag in in_memory(at_rate(1e-10)).flags] == ["absurd-rate"]


@either_side("later", {3.9: None, 4.1: "warning"})
def test_a_loss_that_has_doubled_ends_the_wait(later, expected):
    assert level("absurd-rate", at_rate(5, [2] + [later] * 9, every=1)) == expected


def test_a_blown_up_loss_that_falls_again_excuses_only_a_tiny_rate():
    loss = [2, *line_from(90, 9, 39)]
    assert [level("absurd-rate", at_rate(rate, loss)) for rate in (5, 1e-10)] == ["warning", None]
