"""What a metric's name means: its split, its role and its better direction."""

import re
from collections.abc import Collection
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from tsmon.model.name_order import NameKey, name_key

EVAL_PREFIXES = ("eval_", "test_", "predict_", "eval/", "test/")


class Role(Enum):
    """What kind of quantity a metric is."""

    REWARD = "reward"
    LOSS = "loss"
    SCORE = "score"
    KL = "KL"
    GRAD_NORM = "gradient"
    LR = "learning rate"
    OTHER = "other"
    COUNTER = "counter"
    TIMING = "timing"


class Meaning(NamedTuple):
    """What a metric's name says of it."""

    role: Role
    is_eval: bool
    eval_set: str
    base: str
    """The name without its split and eval set."""
    direction: int
    """1 if higher is better, -1 if lower is, 0 if neither."""


class _Kind(Enum):
    """What one word of a name says that the metric is. The value is a pattern of such words."""

    TIMING = "runtime|per_second|time|timing|ms|speed|throughput|memory|mem"
    COUNTER = "tokens|flos|episode|steps?|support|number|count"
    LR = "learning_rate|lr"
    GRAD_NORM = "grad_norm|gradient_norm"
    LOSS = "loss"
    KL = "kl"
    # Error detection, correction and classification are tasks.
    ERROR = "wer|cer|ter|perplexity|ppl|r?mse|mae|mape|eer|fid|error(?!.(?:detect|correct|classif))"
    SCORE = (
        "acc|accuracy|accuracies|f1|precision|recall|(?:sacre)?bleu|rouge[a-z]*|meteor|chrf|auc|"
        "auroc|iou|dice|map|mrr|ndcg|exact_match|em|mcc|correlation|pearsonr?|spearmanr?|kappa|r2|"
        "margins?|cider"
    )
    SPREAD = "std"
    STATISTIC = "min|max|len|length|non_score_reward"
    ANY_SCORE = "score"
    PER_COUNT = "per_(?:steps?|episode|tokens)"


_ROLES = {
    _Kind.TIMING: Role.TIMING,
    _Kind.COUNTER: Role.COUNTER,
    _Kind.PER_COUNT: Role.COUNTER,
    _Kind.LR: Role.LR,
    _Kind.GRAD_NORM: Role.GRAD_NORM,
    _Kind.LOSS: Role.LOSS,
    _Kind.KL: Role.KL,
    _Kind.ERROR: Role.SCORE,
    _Kind.SCORE: Role.SCORE,
    _Kind.ANY_SCORE: Role.SCORE,
    _Kind.SPREAD: Role.OTHER,
    _Kind.STATISTIC: Role.OTHER,
}
_DIRECTIONS = {_Kind.LOSS: -1, _Kind.ERROR: -1, _Kind.SCORE: 1, _Kind.ANY_SCORE: 1}
_ANY_WORD = "|".join(f"(?P<{kind.name}>{kind.value})" for kind in _Kind)
_WORD = re.compile(rf"(?<![a-z])(?:{_ANY_WORD})(?![a-z])")
_NEGATED = re.compile(r"(?<![a-z])neg(?:ative)?[_/-](?:mean_[a-z]+_error|r?mse|mae|mape)(?![a-z])")
_ECHO_OF_THE_LOSS = re.compile(r"(?<![a-z])(?:perplexity|ppl|margins?|token_acc(?:uracy)?)$")
# These words say that a score covers all classes.
_AVERAGES = ("macro", "micro", "weighted", "avg", "average")
# Among scores of equal detail: F1 and WER are what people report, and precision is half a score.
_HEADLINE_SCORE = re.compile(r"(?<![a-z])(?:f1|wer(?![a-z]))")
_HALF_SCORE = re.compile(r"precision|recall")
# Only these whole names: `rewards/chosen` or one reward function's share is not the run's reward.
_REWARDS = ("reward", "objective/scores", "objective/rlhf_reward")


@lru_cache(maxsize=8192)
def meaning(name: str, eval_sets: tuple[str, ...] = ()) -> Meaning:
    """Return what a metric's name says, given the names of the run's eval sets."""
    split = next((prefix for prefix in EVAL_PREFIXES if name.startswith(prefix)), "")
    base = name.removeprefix(split)
    eval_set = ""
    if split:
        eval_set = next((found for found in eval_sets if base.startswith(f"{found}_")), "")
    if eval_set:
        base = base.removeprefix(f"{eval_set}_")

    role, direction = Role.OTHER, 0
    if base.lower() in _REWARDS:
        role, direction = Role.REWARD, 1
    elif kind := _deciding_kind(base):
        role, direction = _ROLES[kind], _DIRECTIONS.get(kind, 0)
    if direction < 0 and _NEGATED.search(base.lower()):  # As `negative_mse`, which is below 0.
        role, direction = Role.SCORE, 1
    return Meaning(role, bool(split), eval_set, base, direction)


def is_a_reward(name: str) -> bool:
    """Return whether a metric is the run's reward or a part of it. The parts have no role."""
    return meaning(name).role is Role.REWARD or "reward" in name.lower()


def echoes_the_loss(name: str) -> bool:
    """Return whether a score only restates what is trained for, and so measures no task.

    Perplexity is the loss itself. DPO's margins and a language model's token accuracy go on
    rising, or hold, while the model overfits.
    """
    return bool(_ECHO_OF_THE_LOSS.search(name.lower()))


def _deciding_kind(name: str) -> _Kind | None:
    """Return the kind of a name's last known word, since those before it name the task or data.

    So `error_detection_f1` is a score, and `compute_loss_in_ms` is a timing.
    """
    decided = None
    for word in _WORD.finditer(name.lower()):
        kind = _Kind[str(word.lastgroup)]
        if decided is None or not _only_qualifies(kind, decided, name):
            decided = kind
    return decided


def _only_qualifies(later: _Kind, earlier: _Kind, name: str) -> bool:
    """Return whether a later word of a name only says more about an earlier one."""
    if later in (_Kind.ANY_SCORE, _Kind.PER_COUNT):  # `wer_score`, `loss_per_step`
        return True
    if later in (_Kind.SPREAD, _Kind.STATISTIC):  # `memory/max_active`, but not `loss_std`
        return earlier in (_Kind.TIMING, _Kind.COUNTER, _Kind.LR, _Kind.GRAD_NORM)
    if earlier is _Kind.SPREAD:  # `std_accuracy` is no accuracy.
        return later in (_Kind.LOSS, _Kind.KL, _Kind.ERROR, _Kind.SCORE)
    if earlier is _Kind.LOSS and name.lower().startswith("loss"):
        return later in (_Kind.KL, _Kind.ERROR, _Kind.SCORE)  # `loss_dice` is a term of the loss.
    if earlier is _Kind.TIMING:  # `time/loss` is a timing; `TIME/f1` is an entity type's score.
        return name.startswith(("time/", "timing/", "memory/", "profiling/"))
    return False


def find_eval_sets(names: Collection[str]) -> tuple[str, ...]:
    """Return the names of the eval sets that these metrics belong to, the longest first.

    A set's name may hold underscores, so it is found from the runtime that each set logs.
    """
    matches = [re.fullmatch(r"eval_(.+)_runtime", name) for name in names]
    found = {match[1] for match in matches if match}
    return tuple(sorted(found, key=lambda name: (-len(name), name)))


class Usefulness(NamedTuple):
    """A sort key that puts first what an engineer looks at first."""

    group: int
    is_lesser_split: bool
    detail: int
    preference: int
    name: NameKey


# Roles, with two groups for metrics that matter more or less than their role says.
_GROUPS = (
    Role.REWARD,
    "a policy's KL",
    Role.LOSS,
    Role.SCORE,
    Role.KL,
    Role.GRAD_NORM,
    Role.LR,
    "a lesser loss",
    Role.OTHER,
    Role.COUNTER,
    Role.TIMING,
)


def usefulness(name: str, means: Meaning, *, reinforcement: bool) -> Usefulness:
    """Return a metric's sort key. In reinforcement learning, the loss matters less."""
    group: Role | str = means.role
    # A policy's loss hovers around 0 and says nothing, and one term of a loss says little.
    if means.role is Role.LOSS and (reinforcement or means.base != "loss"):
        group = "a lesser loss"
    elif means.role is Role.KL and reinforcement:
        group = "a policy's KL"

    # A score tells most in evaluation, and everything else in training.
    is_lesser_split = not means.is_eval if means.role is Role.SCORE else means.is_eval

    base = means.base.lower()
    place = _GROUPS.index(group)
    return Usefulness(place, is_lesser_split, _detail(base), _preference(base), name_key(name))


def _preference(base: str) -> int:
    """Return a score's place among those of equal detail, with 0 for the first."""
    if _HEADLINE_SCORE.search(base):
        return 0
    return 2 if _HALF_SCORE.search(base) else 1


def _detail(base: str) -> int:
    """Return how narrow a metric is, by the words of its name: per-class scores have more."""
    if "margin" in base:
        return 0
    if "overall" in base:
        return 1
    return 1 + sum(word not in _AVERAGES for word in re.split("[_/-]", base))
