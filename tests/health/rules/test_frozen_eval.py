from tests.support.builders import entries, read_one, rules, save, with_evals, write_console
from tests.support.edges import either_side, finding, level, logs


@either_side("same", {2: None, 3: "warning"})
def test_three_identical_eval_losses_fire(same, expected):
    assert level("frozen-eval", logs(eval_loss=[3] + [2.5] * same)) == expected


@either_side("loss", {0.001: None, 0.0011: "warning"})
def test_a_converged_eval_loss_may_repeat(loss, expected):
    assert level("frozen-eval", logs(eval_loss=[loss] * 3)) == expected


@either_side("first", {800: "warning", 801: None})
def test_so_may_one_in_the_last_fifth_of_the_run(first, expected):
    assert level("frozen-eval", logs(first=first, eval_loss=[2.5] * 3)) == expected


def test_so_may_one_that_a_console_rounded(tmp_path):
    history = with_evals(entries(300), eval_loss=[2.5] * 3)
    write_console(tmp_path / "printed", history)
    save(tmp_path / "saved", history)
    assert "frozen-eval" not in rules(read_one(tmp_path / "printed"))
    assert "frozen-eval" in rules(read_one(tmp_path / "saved"))


def test_evaluations_at_one_step_count_once():
    assert level("frozen-eval", [{"eval_loss": 2.5, "step": 100}] * 3) is None


@either_side("same", {3: None, 4: "warning"})
def test_four_identical_accuracies_fire(same, expected):
    assert level("frozen-eval", logs(eval_accuracy=[0.88] * same)) == expected


@either_side("first", {0: "warning", 1: None})
def test_the_accuracy_before_training_may_differ(first, expected):
    assert level("frozen-eval", logs(first=first, eval_accuracy=[0.5] + [0.88] * 4)) == expected


@either_side("other", {0.88009: "warning", 0.88011: None})
def test_accuracies_are_identical_to_four_digits(other, expected):
    assert level("frozen-eval", logs(eval_accuracy=[0.88, other, 0.88, 0.88])) == expected


def test_an_accuracy_in_percent_has_its_complement_too():
    assert level("frozen-eval", logs(eval_accuracy=[88, 12, 88, 88])) == "warning"


@either_side("accuracy", {0.98: "warning", 0.981: None})
def test_an_accuracy_above_98_percent_is_at_its_ceiling(accuracy, expected):
    assert level("frozen-eval", logs(eval_accuracy=[accuracy] * 4)) == expected


@either_side("loss", {0.81: "warning", 0.79: None})
def test_an_eval_loss_that_fell_by_a_fifth_shows_learning(loss, expected):
    history = logs(eval_accuracy=[0.88] * 4, eval_loss=[1, 0.9, loss, 0.7])
    assert level("frozen-eval", history, 80) == expected


@either_side("low", {1: "warning", 2: None})
def test_that_fall_must_show_in_the_median_of_the_last_three(low, expected):
    history = logs(eval_accuracy=[0.88] * (4 + low), eval_loss=[1, 0.99, 0.98, 0.97] + [0.5] * low)
    assert level("frozen-eval", history, 80) == expected


def with_training_at(loss, **scores):
    return with_evals(logs(loss=[loss] * 60), **scores)


@either_side("loss", {0.6: None, 0.61: "warning"})
def test_a_flip_after_a_good_start_counts_if_the_loss_is_that_of_a_guess(loss, expected):
    # The entropy of 0.6 is 0.673.
    history = with_training_at(loss, eval_accuracy=[0.62, 0.6, 0.4, 0.6, 0.6])
    assert level("frozen-eval", history) == expected


@either_side("best", {0.64: None, 0.66: "warning"})
def test_so_does_an_accuracy_that_was_five_points_higher(best, expected):
    history = with_training_at(0.68, eval_accuracy=[best] + [0.6] * 4)
    assert level("frozen-eval", history) == expected


def test_a_noisy_eval_loss_does_not_hide_one_of_two_classes():
    history = with_training_at(0.68, eval_accuracy=[0.6] * 4, eval_loss=[1.2, 0.7, 0.9, 0.68])
    assert level("frozen-eval", history, 800, num_labels=2) == "warning"


@either_side("share", {1: "warning", 1 / 3: "warning", "weighted": "warning", 0.9: None})
def test_an_f1_can_show_one_class_whichever_it_is(share, expected):
    accuracies = [0.5, 0.3, 0.2]
    f1 = [2 * p / (1 + p) * (p if share == "weighted" else share) for p in accuracies]
    assert level("frozen-eval", logs(200, eval_accuracy=accuracies, eval_f1=f1)) == expected


@either_side("every", {166: None, 167: "warning"})
def test_that_waits_for_half_of_the_run(every, expected):
    history = logs(every, eval_accuracy=[0.6] * 3, eval_f1=[0.75] * 3)
    assert level("frozen-eval", history) == expected


def test_an_accuracy_of_0_is_that_of_no_class():
    assert level("frozen-eval", logs(eval_accuracy=[0] * 9)) is None


def at_one_accuracy(eval_loss, max_steps=1000):
    return level("frozen-eval", logs(eval_accuracy=[0.5] * 4, eval_loss=eval_loss), max_steps)


@either_side("last", {0.9951: "warning", 0.9949: None})
def test_an_eval_loss_on_its_way_down_is_a_slow_start(last, expected):
    assert at_one_accuracy([1, 0.999, 0.998, last]) == expected


def test_it_must_be_at_its_lowest():
    assert at_one_accuracy([1, 0.9, 0.96, 0.95]) == "warning"


@either_side("max_steps", {80: "warning", 81: None})
def test_a_start_ends_at_half_of_the_run(max_steps, expected):
    assert at_one_accuracy([1, 0.99, 0.98, 0.97], max_steps) == expected


def test_one_predicted_class_gets_advice_on_the_rate():
    found = finding("frozen-eval", logs(eval_accuracy=[0.6] * 4))
    assert found.guidance.rate_guess is not None


def test_a_relapse_to_one_class_is_no_slow_start():
    series = {"eval_accuracy": [0.8] + [0.6] * 4, "eval_loss": [0.8, 0.75, 0.72, 0.7, 0.68]}
    assert level("frozen-eval", logs(loss=[0.68] * 5, **series)) == "warning"
