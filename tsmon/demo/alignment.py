"""What a simulated DPO and a simulated GRPO run log. The numbers only have to look real."""

import math
import random
from importlib import import_module
from pathlib import Path

from tsmon.formats.completions import FOLDER, has_reader

_GROUP = 4
_PROMPTS_IN_A_BATCH = 2


def dpo_entry(step: int, rng: random.Random) -> dict[str, float]:
    """Return the metrics that a healthy DPO run logs at a step."""
    learnt = 1 - math.exp(-step / 900)
    chosen = 0.6 * learnt + rng.gauss(0, 0.05)
    rejected = -1.7 * learnt + rng.gauss(0, 0.08)
    return {
        "loss": math.log1p(math.exp(0.6 * (rejected - chosen))),
        "grad_norm": 2 * math.exp(rng.gauss(0, 0.15)),
        "rewards/chosen": chosen,
        "rewards/rejected": rejected,
        "rewards/margins": chosen - rejected,
        "rewards/accuracies": min(1.0, 0.5 + 0.35 * learnt + rng.gauss(0, 0.03)),
    }


def grpo_entry(step: int, rng: random.Random) -> dict[str, float]:
    """Return the metrics that a healthy GRPO run logs at a step."""
    correct = min(1.0, _correct_share(step) + rng.gauss(0, 0.03))
    well_formed = min(0.5, 0.5 * _well_formed_share(step) + rng.gauss(0, 0.01))
    return {
        "loss": rng.gauss(0, 0.01),
        "grad_norm": 0.4 * math.exp(rng.gauss(0, 0.15)),
        "reward": correct + well_formed,
        "reward_std": 0.4 + rng.gauss(0, 0.02),
        "rewards/correct/mean": correct,
        "rewards/format/mean": well_formed,
        "kl": 0.04 * (1 - math.exp(-step / 1200)) * math.exp(rng.gauss(0, 0.1)),
        "completions/mean_length": 180 + 90 * (1 - math.exp(-step / 1500)) + rng.gauss(0, 6),
        "completions/clipped_ratio": max(0.0, 0.04 + step / 60_000 + rng.gauss(0, 0.01)),
        "frac_reward_zero_std": max(0.0, 0.1 + step / 25_000 + rng.gauss(0, 0.03)),
    }


def _correct_share(step: int) -> float:
    return 0.75 - 0.6 * math.exp(-step / 1400)


def _well_formed_share(step: int) -> float:
    return 0.97 - 0.8 * math.exp(-step / 250)


def write_completions(run: Path, step: int, rng: random.Random) -> None:
    """Write a step's completions as TRL does, if pyarrow is there to read them."""
    if not has_reader():
        return
    rows = [row for _ in range(_PROMPTS_IN_A_BATCH) for row in _group(step, rng)]
    (run / FOLDER).mkdir(exist_ok=True)
    table = import_module("pyarrow").Table.from_pylist(rows)
    path = run / FOLDER / f"completions_{step:05}.parquet"
    import_module("pyarrow.parquet").write_table(table, path)


def _group(step: int, rng: random.Random) -> list[dict[str, object]]:
    """Return the rows for the answers to one prompt.

    The format's reward has a flaw on purpose: it also pays for an empty answer.
    """
    left, right = rng.randint(12, 99), rng.randint(3, 9)
    answers = []
    for _ in range(_GROUP):
        is_correct = rng.random() < _correct_share(step)
        result = left * right + (0 if is_correct else rng.choice((-10, 1, 10)))
        if rng.random() > _well_formed_share(step):
            answers.append((f"It should be {result}.", 0.0, 0.0))
        elif rng.random() < 0.03:
            answers.append(("", 0.0, 0.5))
        else:
            text = f"<think>{left} x {right} makes {result}.</think>\n<answer>{result}</answer>"
            answers.append((text, float(is_correct), 0.5))
    mean = sum(correct + form for _, correct, form in answers) / _GROUP
    return [
        {
            "step": step,
            "prompt": f"What is {left} times {right}?",
            "completion": text,
            "correct": correct,
            "format": form,
            "advantage": correct + form - mean,
        }
        for text, correct, form in answers
    ]
