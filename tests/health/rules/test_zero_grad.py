from tests.support.edges import either_side, finding, level, logs

NORMAL = [1.0] * 30
DYING = NORMAL + [0] * 10


def norm_level(norms, every=1):
    return level("zero-grad", logs(every, grad_norm=norms, loss=[1] * len(norms)))


def policy_level(norms, spreadless=0.2):
    rewards = {"reward_std": [0.3] * len(norms), "frac_reward_zero_std": [spreadless] * len(norms)}
    return level("zero-grad", logs(grad_norm=norms, **rewards))


@either_side("norm", {1.1e-5: None, 0.9e-5: "error"})
def test_a_norm_five_orders_below_its_start_is_dead(norm, expected):
    assert norm_level(NORMAL + [norm] * 6) == expected


@either_side("high", {4: None, 5: "error"})
def test_the_start_is_the_median_of_ten_norms(high, expected):
    assert norm_level([100] * high + NORMAL + [1e-4] * 6) == expected


@either_side("dead", {5: None, 6: "error"})
def test_six_logs_in_a_row_fire(dead, expected):
    assert norm_level(NORMAL + [0] * dead) == expected


@either_side("every", {9: None, 10: "error"})
def test_three_logs_fire_if_they_span_20_steps(every, expected):
    assert norm_level(NORMAL + [0] * 3, every) == expected


@either_side("steps", {25: None, 26: "error"})
def test_the_first_20_steps_do_not_count(steps, expected):
    assert norm_level([0] * steps) == expected


@either_side("loss", {0.099: None, 0.101: "error"})
def test_a_loss_below_a_tenth_of_its_start_has_converged(loss, expected):
    assert level("zero-grad", logs(grad_norm=DYING, loss=NORMAL + [loss] * 10)) == expected


@either_side("loss", {0.02: None, 0.021: "error"})
def test_so_has_one_that_is_not_substantial(loss, expected):
    assert level("zero-grad", logs(grad_norm=DYING, loss=[loss] * 40)) == expected


@either_side("high", {2: "error", 3: None})
def test_the_start_is_the_median_of_five_losses(high, expected):
    history = logs(grad_norm=DYING, loss=[100] * high + [1] * (40 - high))
    assert level("zero-grad", history) == expected


@either_side("end", {0.91: "error", 0.89: None})
def test_a_loss_that_clearly_falls_shows_that_the_norm_is_not_the_true_one(end, expected):
    assert level("zero-grad", logs(grad_norm=DYING, loss=[1] * 35 + [end] * 5)) == expected


@either_side("dead", {9: None, 10: "error"})
def test_a_policy_gets_ten_logs(dead, expected):
    assert policy_level(NORMAL + [0] * dead) == expected


@either_side("dead", {48: None, 49: "error"})
def test_the_more_groups_lack_a_spread_the_more_zeros_it_takes(dead, expected):
    # 0.75 to the 49th is the first power below one in a million.
    assert policy_level(NORMAL + [0] * dead, spreadless=0.75) == expected


@either_side("dead", {19: None, 20: "error"})
def test_a_spread_without_that_share_takes_twenty(dead, expected):
    assert level("zero-grad", logs(grad_norm=[0] * dead, reward_std=[0.3] * dead)) == expected


def test_steps_without_a_spread_do_not_break_the_count():
    history = logs(grad_norm=[0] * 20, frac_reward_zero_std=[0, 1] * 10)
    assert level("zero-grad", history) == "error"
    assert policy_level([0] * 500, spreadless=1) is None


def test_a_policys_norm_must_be_exactly_zero():
    assert policy_level(NORMAL + [1e-9] * 10) is None


def test_a_gradient_that_died_in_mid_run_gets_advice_on_the_rate():
    found = finding("zero-grad", logs(grad_norm=DYING, loss=[1] * len(DYING)))
    assert found.guidance.rate_guess is not None
