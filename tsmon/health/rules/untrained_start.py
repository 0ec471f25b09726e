import re
from collections.abc import Iterator

from tsmon.health import task
from tsmon.health.rule import Detection, curve_rule
from tsmon.health.stats import median
from tsmon.health.stretch import Duration, Stretch
from tsmon.health.training import RUINED, has_had_its_chance, lacks_its_start, ordinary_loss
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.text.numbers import number

# The first log is a mean over steps that have already learnt a little.
NEAR_CHANCE = 0.9
# Unmasked padding also starts a sound model at chance level, but its loss soon falls far below this
# share of it. A random model learns little more than how common each token is.
STILL_HIGH = 0.5
LATEST_LOGS = 5
# A pretrained model gets a third of all tokens right at once.
FEW_RIGHT = 0.05
# Even a model from scratch soon gets the commonest token right, and its loss falls as it does.
NONE_RIGHT = 0.001
LEAST_FALL = 0.01
WITHOUT_A_TOKEN = Duration(logs=10, or_steps=100)
LEAST_STEPS = 50

_TUNED_NAME = re.compile(r"(?<![a-z])(?:instruct|chat|it)(?![a-z])", re.IGNORECASE)

PAGE = f"""
A pretrained language model started no better than random guessing, and is still poor.

Why it matters: The run is training a random model, or feeding it tokens that it does not know.

Fires on: A model that must be pretrained, but whose first loss is at least {NEAR_CHANCE:.0%} of
chance level, ln(vocabulary size). Its last {LATEST_LOGS} losses must still be above
{STILL_HIGH:.0%} of chance level after a fair chance. A model must be pretrained if it has an
adapter, or `instruct`, `chat` or `it` in its name. An unknown vocabulary size counts as
{min(task.COMMON_VOCABULARIES):,}. Any model with such a loss is flagged after only {LEAST_STEPS}
steps if it gets no token right. That means a token accuracy below {NONE_RIGHT:.1%} from the start,
for {WITHOUT_A_TOKEN}, and a loss that has not fallen by {LEAST_FALL:.0%}.

Stays quiet on: Training from scratch; a first token accuracy of {FEW_RIGHT:.0%} or more; a loss
that may be multiplied by `gradient_accumulation_steps`, unless the token accuracy or the eval loss
is as poor.

What to do: Look for "newly initialized" among the warnings at the start, and check that the
tokenizer is the model's own. If you have added many new tokens, this start is normal.
"""


@curve_rule("untrained-start", "warning", PAGE, spoils=True, follows=(*RUINED, "absurd-loss"))
def untrained_start(curves: Curves) -> Iterator[Detection]:
    """Flag a language model whose loss began as high as a guess's, and is still high."""
    if not task.predicts_tokens(curves):
        return
    loss = ordinary_loss(curves)
    if not loss or lacks_its_start(curves):
        return
    chance = task.vocabulary(curves) or task.Chance(min(task.COMMON_VOCABULARIES))
    first, latest = float(loss.values[0]), median(loss.values[-LATEST_LOGS:])
    if first < NEAR_CHANCE * chance.loss or latest <= STILL_HIGH * chance.loss:
        return
    is_due = _is_pretrained(curves) and has_had_its_chance(curves)
    if not (is_due and _is_truly_high(curves, chance)) and not _gets_no_token_right(curves, loss):
        return
    whole = Stretch.to_the_end(loss)
    message = (
        f"Loss started at {number(first, 3)}, no better than random guessing, and is still "
        f"{number(whole.level, 3)}. A pretrained model starts far lower."
    )
    advice = (
        'The pretrained weights were probably not loaded: look for "newly initialized" among the '
        "warnings at the start. Also check that the tokenizer is the model's own."
    )
    yield Detection.over(whole, message, advice)


def _is_pretrained(curves: Curves) -> bool:
    """Return whether the arguments show that the model is meant to be pretrained."""
    name = str(curves.arguments.get("model", "")).rstrip("/").rpartition("/")[2]
    return "peft_type" in curves.arguments or bool(_TUNED_NAME.search(name))


def _gets_no_token_right(curves: Curves, loss: Series) -> bool:
    """Return whether the model has predicted next to no token, and shows no sign of learning."""
    accuracy = task.token_accuracy(curves)
    if accuracy is None or accuracy.values.max() >= NONE_RIGHT or loss.steps[-1] < LEAST_STEPS:
        return False
    has_fallen = median(loss.values[-LATEST_LOGS:]) < (1 - LEAST_FALL) * loss.values[0]
    return Stretch.to_the_end(accuracy).lasts(WITHOUT_A_TOKEN) and not has_fallen


def _is_truly_high(curves: Curves, chance: task.Chance) -> bool:
    """Return whether something shows that the loss is not merely scaled by accumulation."""
    accuracy = task.token_accuracy(curves)
    if accuracy:
        return bool(accuracy.values[0] < FEW_RIGHT)
    if curves.eval_loss:
        return curves.eval_loss.last > STILL_HIGH * chance.loss
    return curves.number("gradient_accumulation_steps") == 1
