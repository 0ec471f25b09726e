from tests.support.edges import either_side, level, logs


@either_side(
    "more", {"eval_num_tokens": "note", "eval_loss": None, "eval_f1": None, "eval_odd": None}
)
def test_any_result_is_enough(more, expected):
    history = logs(eval_runtime=[3], eval_samples_per_second=[9], **{more: [1]})
    assert level("empty-eval", history) == expected


def test_a_run_without_evaluations_has_no_empty_one():
    assert level("empty-eval", logs(loss=[2, 1], test_runtime=[3, 3])) is None
