from tests.support.builders import with_evals
from tests.support.edges import either_side, level, logs


def scaled_level(loss, eval_losses, count=4):
    history = with_evals(logs(loss=[loss] * 80), eval_loss=eval_losses)
    return level("scaled-loss", history, gradient_accumulation_steps=count)


@either_side("loss", {3.1: None, 3.3: "note", 4.9: "note", 5.1: None})
def test_the_ratio_is_within_a_quarter_of_the_count(loss, expected):
    assert scaled_level(loss, [1, 1]) == expected


@either_side("count", {1: None, 2: "note"})
def test_it_takes_two_evaluations(count, expected):
    assert scaled_level(4, [1] * count) == expected


@either_side("fitting", {5: None, 6: "note"})
def test_three_in_four_must_fit(fitting, expected):
    assert scaled_level(4, [1] * fitting + [3] * (8 - fitting)) == expected


def test_without_accumulation_equal_losses_are_normal():
    assert scaled_level(1, [1, 1], count=1) is None


@either_side("first", {2: "note", 2.1: None})
def test_the_losses_must_have_been_apart_from_the_start(first, expected):
    assert scaled_level(4, [first] + [1] * 7) == expected


@either_side("architecture", {"Wav2Vec2ForCTC": None, "WhisperForConditionalGeneration": "note"})
def test_masking_explains_it_in_a_ctc_model(architecture, expected):
    history = with_evals(logs(loss=[4] * 80), eval_loss=[1, 1], eval_wer=[0.3, 0.2])
    arguments = {"gradient_accumulation_steps": 4}
    assert level("scaled-loss", history, architecture=architecture, **arguments) == expected
    assert level("scaled-loss", history, **arguments) is None


def test_it_needs_an_eval_loss_from_after_the_first_step():
    history = logs(first=0, loss=[4] * 3, eval_loss=[4, 1, 1])
    assert level("scaled-loss", history, gradient_accumulation_steps=4) == "note"
    assert level("scaled-loss", logs(loss=[4] * 3), gradient_accumulation_steps=4) is None
