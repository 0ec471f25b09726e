from tests.support.builders import with_evals
from tests.support.edges import either_side, level, line_from, logs

LORA = {"peft_type": "LORA", "task_type": "CAUSAL_LM"}
POOR = line_from(12, 7, 40)


def lora_level(history, accumulation=1):
    return level("untrained-start", history, gradient_accumulation_steps=accumulation, **LORA)


@either_side("first", {9.2: None, 9.4: "warning"})
def test_the_first_loss_is_nine_tenths_of_a_guess(first, expected):
    assert lora_level(logs(loss=[first] + [7] * 40)) == expected


@either_side("latest", {5.1: None, 5.2: "warning"})
def test_the_latest_is_still_half_of_it(latest, expected):
    assert lora_level(logs(loss=[12] + [latest] * 40)) == expected


@either_side("count", {19: None, 20: "warning"})
def test_it_gets_a_fair_chance(count, expected):
    assert lora_level(logs(loss=POOR[:count])) == expected


@either_side("accuracy", {0.049: "warning", 0.05: None})
def test_the_token_accuracy_tells_whether_the_loss_is_scaled(accuracy, expected):
    assert lora_level(logs(loss=POOR, mean_token_accuracy=[accuracy] * 40), 8) == expected


@either_side("evaluated", {(): None, (0.9,): None, (7,): "warning"})
def test_so_does_the_eval_loss(evaluated, expected):
    assert lora_level(with_evals(logs(loss=POOR), eval_loss=evaluated), 8) == expected


@either_side("model", {"org/big-7b-Instruct": "warning", "chat/bitnet": None, "gpt2": None})
def test_without_an_adapter_the_name_must_show_a_trained_model(model, expected):
    history = logs(loss=POOR, mean_token_accuracy=[0] * 40)
    assert level("untrained-start", history, model=model) == expected


def test_a_log_of_a_resume_does_not_show_the_start():
    assert lora_level(logs(first=500, loss=POOR)) is None


@either_side("low", {2: "warning", 3: None})
def test_the_latest_is_the_median_of_five(low, expected):
    assert lora_level(logs(loss=POOR + [2] * low)) == expected


def of_any_model(accuracy=0.0, end=12.5, every=5, count=10):
    history = logs(every, loss=[12.5] + [end] * (count - 1), token_acc=[accuracy] * count)
    return level("untrained-start", history, 100_000)


@either_side("accuracy", {0.0009: "warning", 0.001: None})
def test_a_model_that_gets_no_token_right_is_not_waited_for(accuracy, expected):
    assert of_any_model(accuracy) == expected


@either_side("end", {12.38: "warning", 12.37: None})
def test_unless_its_loss_has_fallen_by_a_hundredth(end, expected):
    assert of_any_model(end=end) == expected


@either_side("shape", {(1, 49): None, (1, 50): "warning", (6, 9): None, (6, 10): "warning"})
def test_that_takes_50_steps_and_ten_logs(shape, expected):
    assert of_any_model(every=shape[0], count=shape[1]) == expected


def test_a_model_that_predicts_no_tokens_has_no_such_chance_level():
    arguments = LORA | {"task_type": "SEQ_CLS", "gradient_accumulation_steps": 1}
    assert level("untrained-start", logs(loss=POOR), **arguments) is None


def test_a_run_with_no_ordinary_loss_is_not_judged():
    assert lora_level(logs(loss=[0] * 3, mean_token_accuracy=[0] * 3)) is None
