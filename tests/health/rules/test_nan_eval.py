from tests.support.builders import NAN
from tests.support.edges import either_side, finding, level, logs


def test_one_nan_eval_loss_fires_and_is_a_note_once_it_has_passed():
    assert level("nan-eval", logs(eval_loss=[1, NAN])) == "warning"
    assert level("nan-eval", logs(eval_loss=[1, NAN, 0.9])) == "note"


@either_side("bad", {1: None, 2: "warning"})
def test_a_score_must_be_nan_twice(bad, expected):
    assert level("nan-eval", logs(eval_pearson=[0.5] + [NAN] * bad)) == expected


def test_a_nan_eval_loss_explains_a_nan_score():
    history = logs(eval_loss=[NAN, NAN], eval_pearson=[NAN, NAN])
    assert finding("nan-eval", history).metric == "eval_loss"


def test_only_the_main_score_is_judged():
    assert finding("nan-eval", logs(eval_f1=[NAN] * 2, eval_recall=[0.5] * 2)).metric == "eval_f1"
