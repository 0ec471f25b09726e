"""What a metric's name means: its split, its role and its better direction."""

import re
from collections.abc import Collection
from enum import Enum
from functools import lru_cache
from typing import NamedTuple


class Role(Enum):
    """In the order of how much a metric of that role tells about a run."""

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
    role: Role
    is_eval: bool
    eval_set: str
    base: str
    """The name without its split and eval set."""
    direction: int
    """1 if higher is better, -1 if lower is, 0 if neither."""


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(patterns)})(?![a-z])")


EVAL_PREFIXES = ("eval_", "test_", "predict_", "eval/", "test/")
# The first match decides, so that `compute_loss_in_ms` is a timing and `reward_std` is no reward.
_KINDS = (
    (
        _words("runtime", "per_second", "time", "ms", "speed", "throughput", "memory", "mem"),
        Role.TIMING,
        0,
    ),
    (
        _words("tokens", "flos", "episode", "step", "steps", "support", "number", "count"),
        Role.COUNTER,
        0,
    ),
    (_words("learning_rate", "lr"), Role.LR, 0),
    (_words("grad_norm", "gradient_norm"), Role.GRAD_NORM, 0),
    (_words("std", "min", "max", "len", "length", "non_score_reward"), Role.OTHER, 0),
    (_words("loss"), Role.LOSS, -1),
    (re.compile(r"^(?:reward|objective/scores|objective/rlhf_reward)$"), Role.REWARD, 1),
    (_words("kl"), Role.KL, 0),
    (
        _words(
            "wer", "cer", "ter", "perplexity", "ppl", "r?mse", "mae", "mape", "error", "eer", "fid"
        ),
        Role.SCORE,
        -1,
    ),
    (
        _words(
            *(
                "acc",
                "accuracy",
                "accuracies",
                "f1",
                "precision",
                "recall",
                "(?:sacre)?bleu",
                "rouge[a-z]*",
                "meteor",
            ),
            *(
                "chrf",
                "auc",
                "auroc",
                "iou",
                "dice",
                "map",
                "mrr",
                "ndcg",
                "exact_match",
                "em",
                "mcc",
                "correlation",
            ),
            *("pearsonr?", "spearmanr?", "kappa", "r2", "score", "margins?", "cider"),
        ),
        Role.SCORE,
        1,
    ),
)


@lru_cache(maxsize=8192)
def meaning(name: str, eval_sets: tuple[str, ...] = ()) -> Meaning:
    split = next((prefix for prefix in EVAL_PREFIXES if name.startswith(prefix)), "")
    base = name.removeprefix(split)
    eval_set = next((found for found in eval_sets if split and base.startswith(f"{found}_")), "")
    base = base[len(eval_set) + 1 :] if eval_set else base
    lowered = base.lower()
    role, direction = next(
        ((r, d) for pattern, r, d in _KINDS if pattern.search(lowered)), (Role.OTHER, 0)
    )
    return Meaning(role, bool(split), eval_set, base, direction)


def find_eval_sets(names: Collection[str]) -> tuple[str, ...]:
    """The named eval sets, longest first. Names may hold underscores, so they are found from each set's runtime."""
    found = {match[1] for name in names if (match := re.fullmatch(r"eval_(.+)_runtime", name))}
    return tuple(sorted(found, key=lambda name: (-len(name), name)))


def usefulness(name: str, means: Meaning, reinforcement: bool) -> tuple[int, bool, int, str]:
    """A sort key that puts first what an engineer looks at first."""
    rank = list(Role).index(means.role) * 2
    if reinforcement and means.role is Role.LOSS:  # A policy loss hovers around 0 and says nothing.
        rank = list(Role).index(Role.LR) * 2 + 1
    elif reinforcement and means.role is Role.KL:
        rank = 1
    elif means.role is Role.LOSS and means.base != "loss":
        rank = list(Role).index(Role.OTHER) * 2 - 1
    headline = (
        0
        if "margin" in means.base
        else 1
        if "overall" in means.base
        else 1 + len(re.split("[_/]", means.base))
    )
    return rank, means.is_eval != (means.role is Role.SCORE), headline, name
