import pytest

from tsmon.model.metrics import Role, find_eval_sets, meaning

HIGHER, LOWER, NEITHER = 1, -1, 0


def role_and_direction(name):
    means = meaning(name)
    return means.role, means.direction


@pytest.mark.parametrize(
    ("name", "role", "direction"),
    [
        ("loss", Role.LOSS, LOWER),
        ("eval_wer", Role.SCORE, LOWER),
        ("eval_rougeLsum", Role.SCORE, HIGHER),
        ("eval_score", Role.SCORE, HIGHER),
        ("reward", Role.REWARD, HIGHER),
        ("objective/scores", Role.REWARD, HIGHER),
        ("rewards/chosen", Role.OTHER, NEITHER),
        ("objective/non_score_reward", Role.OTHER, NEITHER),
        ("objective/kl", Role.KL, NEITHER),
        ("learning_rate/full", Role.LR, NEITHER),
        ("grad_norm", Role.GRAD_NORM, NEITHER),
        ("total_flos", Role.COUNTER, NEITHER),
        ("eval_toxicity", Role.OTHER, NEITHER),
        ("eval_power", Role.OTHER, NEITHER),  # Only whole words count.
    ],
)
def test_a_name_gives_a_role_and_a_direction(name, role, direction):
    assert role_and_direction(name) == (role, direction)


@pytest.mark.parametrize(
    ("name", "role", "direction"),
    [
        ("eval_error_detection_f1", Role.SCORE, HIGHER),
        ("eval_f1_error_detection", Role.SCORE, HIGHER),
        ("eval_accuracy/error_correction", Role.SCORE, HIGHER),
        ("eval_error_detection_f1_score", Role.SCORE, HIGHER),
        ("eval_hearing_loss_accuracy", Role.SCORE, HIGHER),
        ("eval_ms_marco_ndcg@10", Role.SCORE, HIGHER),
        ("eval_step_accuracy", Role.SCORE, HIGHER),
        ("eval_TIME_f1", Role.SCORE, HIGHER),
        ("eval_TIME/recall", Role.SCORE, HIGHER),
        ("eval_max_accuracy", Role.SCORE, HIGHER),
        ("eval_speed_mae", Role.SCORE, LOWER),
        ("eval_map_error", Role.SCORE, LOWER),
        ("eval_time_series_loss", Role.LOSS, LOWER),
        ("dice_loss", Role.LOSS, LOWER),
        ("loss_std", Role.OTHER, NEITHER),
        ("compute_loss_in_ms", Role.TIMING, NEITHER),
        ("eval_steps_per_second", Role.TIMING, NEITHER),
        ("eval_error_count", Role.COUNTER, NEITHER),
    ],
)
def test_the_last_known_word_decides(name, role, direction):
    assert role_and_direction(name) == (role, direction)


@pytest.mark.parametrize(
    ("name", "role", "direction"),
    [
        ("eval_wer_score", Role.SCORE, LOWER),
        ("eval_loss_dice", Role.LOSS, LOWER),
        ("loss/kl", Role.LOSS, LOWER),
        ("loss_per_step", Role.LOSS, LOWER),
        ("time_per_step", Role.TIMING, NEITHER),
        ("time/compute_loss", Role.TIMING, NEITHER),
        ("memory/max_active (GiB)", Role.TIMING, NEITHER),
        ("num_steps_max", Role.COUNTER, NEITHER),
        ("lr_max", Role.LR, NEITHER),
        ("eval_std_accuracy", Role.OTHER, NEITHER),
    ],
)
def test_a_word_that_only_qualifies_an_earlier_one_does_not(name, role, direction):
    assert role_and_direction(name) == (role, direction)


def test_an_eval_set_is_found_by_its_runtime_and_the_longest_name_wins():
    sets = find_eval_sets(["eval_runtime", "eval_web_runtime", "eval_web_error_runtime"])
    assert sets == ("web_error", "web")
    means = meaning("eval_web_error_size", sets)
    assert (means.eval_set, means.base, means.role) == ("web_error", "size", Role.OTHER)


def test_a_training_metric_belongs_to_no_eval_set():
    means = meaning("web_loss", ("web",))
    assert (means.is_eval, means.eval_set, means.base) == (False, "", "web_loss")


@pytest.mark.parametrize(
    ("name", "direction"),
    [
        ("eval_dev_negative_mse", 1),
        ("eval_neg_mean_squared_error", 1),
        ("eval_false_negative_error", -1),
        ("eval_negative_f1", 1),
        ("eval_neg_loss", -1),
    ],
)
def test_a_negated_error_is_better_when_higher(name, direction):
    assert meaning(name).direction == direction
