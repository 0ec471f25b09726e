from tests.support.edges import either_side, finding, level, logs


@either_side("rate", {(3, 2, 3): None, (4, 3, 2, 3): "note"})
def test_it_takes_four_logs(rate, expected):
    assert level("lr-jump", logs(learning_rate=rate)) == expected


@either_side("after", {101.9: None, 102.1: "note"})
def test_a_rise_after_a_decay_must_be_2_percent(after, expected):
    assert level("lr-jump", logs(learning_rate=[102, 101, 100, after])) == expected


@either_side("fall", {3.9: None, 4.1: "note"})
def test_a_fall_must_be_four_times_as_steep_as_the_decay(fall, expected):
    assert level("lr-jump", logs(learning_rate=[102, 101, 100, 100 - fall, 99 - fall])) == expected


@either_side("schedule", {"cosine": "note", "cosine_with_restarts": None})
def test_some_schedules_jump_by_design(schedule, expected):
    history = logs(learning_rate=[4, 3, 2, 4])
    assert level("lr-jump", history, lr_scheduler_type=schedule) == expected


def test_the_first_jump_is_named_and_the_others_counted():
    message = finding("lr-jump", logs(learning_rate=[4, 3, 2] * 3)).message
    assert message.endswith("from 2 to 4 at step 40, and 1 more time after that.")
