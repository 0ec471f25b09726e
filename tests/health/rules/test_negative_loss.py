from tests.support.edges import either_side, level, line_from, logs, policy_logs

TAGS = {"problem_type": "multi_label_classification"}


@either_side("loss", {-1: None, -1.1: "warning"})
def test_a_cross_entropy_may_not_pass_minus_one(loss, expected):
    assert level("negative-loss", logs(loss=[0.7] * 40 + [loss] * 10), **TAGS) == expected


@either_side("low", {5: None, 10: "warning"})
def test_it_takes_two_blocks(low, expected):
    assert level("negative-loss", logs(loss=[0.7] * 40 + [-9] * low), **TAGS) == expected


@either_side("end", {-30: None, -31: "warning"})
def test_any_other_loss_must_pass_minus_thirty(end, expected):
    assert level("negative-loss", logs(loss=line_from(1, end, 50) + [end] * 10)) == expected


@either_side("start", {5.1: None, 4.9: "warning"})
def test_and_twenty_times_its_start(start, expected):
    assert level("negative-loss", logs(loss=line_from(start, -100, 50) + [-100] * 10)) == expected


def test_one_that_has_levelled_off_has_a_bound():
    assert level("negative-loss", logs(loss=line_from(1, -100, 20) + [-100] * 40)) is None


@either_side("first", {2: "warning", -2: None})
def test_a_language_model_may_be_unlearning(first, expected):
    assert level("negative-loss", logs(loss=[first] + [-5] * 40), task_type="CAUSAL_LM") == expected


def test_a_policys_loss_has_any_sign():
    assert level("negative-loss", policy_logs(loss=line_from(1, -500, 60))) is None
