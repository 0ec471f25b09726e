"""A rule on curves that tells causes apart gives the advice for the cause that it has seen."""

import pytest

from tests.support.builders import NAN
from tests.support.edges import finding, line_from, logs, policy_logs

NORMAL = [1.0] * 40
ZEROS = NORMAL + [0] * 6
DECAY = [100.0 - index for index in range(30)]
LLAMA = {"architecture": "LlamaForCausalLM", "vocab_size": 32_000}
HUGE_NORMS = logs(grad_norm=[1e7] * 40, loss=[2] * 2 + [1] * 38)
FALLING_REWARD = [0.3] * 30 + [0] * 30
NO_GRADIENT = {"grad_norm": [0] * 40}
A_NAN, MASKED_LABELS = "a batch with a non-finite loss", "labels that are not -100"


def cause(history, phrase, **arguments):
    """A run's logs and arguments, with a phrase of the advice that they call for."""
    return history, arguments, phrase


CAUSES = {
    "absurd-loss": {
        "falling": cause(logs(loss=line_from(5000, 2000, 40)), "`reduction`", **LLAMA),
        "level": cause(logs(loss=[5000] * 40), "weights were loaded", **LLAMA),
    },
    "cut-completions": {
        "grown": cause(
            policy_logs(completions__clipped_ratio=[0] * 40 + [1] * 20), "penalise length"
        ),
        "all along": cause(policy_logs(completions__clipped_ratio=[1] * 60), "end-of-sequence"),
    },
    "diverging-loss": {
        "a rise": cause(logs(loss=NORMAL + [5] * 20), "probably too high"),
        "after a save": cause(logs(loss=NORMAL + [5] * 20), "missing-key", save_steps=20),
        "after a restart": cause(
            logs(loss=NORMAL + [5] * 20, learning_rate=line_from(1e-4, 1e-6, 40) + [1e-4] * 20),
            "Restart at a lower rate",
        ),
    },
    "eval-regression": {
        "a score": cause(logs(eval_wer=[20, 50, 50]), "Use the checkpoint of step 10"),
        "under a falling loss": cause(
            logs(eval_wer=[20, 50, 50], eval_loss=[3, 2, 1]),
            "faults in decoding",
        ),
    },
    "exploding-grad": {
        "a rise": cause(logs(grad_norm=NORMAL + [1000] * 10), "probably too high"),
        "huge in fp16": cause(HUGE_NORMS, "loss scale", fp16=True),
        "huge in an unknown precision": cause(HUGE_NORMS, "loss scale"),
        "huge without fp16": cause(HUGE_NORMS, "each layer's", fp16=False),
        "huge with a flat loss": cause(logs(grad_norm=[1e7] * 40, loss=NORMAL), "each layer's"),
    },
    "exploding-kl": {
        "a rise": cause(policy_logs(kl=[0.02] * 40 + [80] * 20), "higher KL weight"),
        "from the start": cause(policy_logs(kl=[80] * 20), "reference model"),
        "spikes": cause(policy_logs(kl=([0.02] * 20 + [1000]) * 3), "rare tokens"),
    },
    "frozen-eval": {
        "the same loss": cause(logs(eval_loss=[2.5] * 3), "the one being trained"),
        "one class": cause(logs(eval_accuracy=[0.6] * 4), "predicted classes"),
        "a relapse to one class": cause(
            logs(loss=[0.68] * 5, eval_accuracy=[0.8] + [0.6] * 4),
            "probably too high",
        ),
    },
    "loss-spike": {
        "one": cause(logs(loss=[*NORMAL, 5, 1]), "A bad batch"),
        "two": cause(logs(loss=[*NORMAL, 5, 1] * 2), "Bad batches"),
        "still high": cause(logs(loss=[*NORMAL, 5, 5]), "resume from before the spike"),
        "slow to pass": cause(logs(loss=[*NORMAL, 5, 5, 5, 1]), "took 3 logs to recover"),
        "after a restart": cause(
            logs(loss=[*NORMAL, 5, 1], learning_rate=line_from(1e-4, 1e-6, 40) + [1e-4] * 2),
            "learning rate jumped",
        ),
    },
    "nan-eval": {
        "once finite": cause(logs(eval_loss=[1, NAN]), "try fp32"),
        "never finite": cause(logs(eval_loss=[NAN, NAN]), "lost all their labels"),
        "a score": cause(logs(eval_pearson=[0.5, NAN, NAN]), "a correlation is NaN"),
    },
    "nan-loss": {
        "the reward": cause(policy_logs(reward=[0.1, NAN] * 5), "reward functions"),
        "the KL": cause(policy_logs(kl=[0.1, NAN] * 5), "update is probably unstable"),
    },
    "negative-loss": {
        "a classifier": cause(
            logs(loss=[0.7] * 40 + [-9] * 10),
            "look for -100",
            problem_type="multi_label_classification",
        ),
        "another loss": cause(logs(loss=line_from(1, -100, 60)), "no lower bound"),
    },
    "not-learning": {
        "flat": cause(logs(loss=[5] * 40, grad_norm=NORMAL), "labels match their inputs."),
        "flat with no grad norm": cause(logs(loss=[5] * 40), "parameters are trainable"),
        "risen": cause(logs(loss=[4] * 2 + [5] * 540), "by an evaluation"),
        "a flat reward": cause(policy_logs(reward=[0.5] * 60), "get a higher reward"),
        "unscored answers": cause(
            logs(loss=[0.693] * 40, margin=[0] * 40, **{"logps/chosen": [0] * 40}),
            "`max_length`",
        ),
    },
    "overfitting": {
        "all gets worse": cause(logs(100, eval_loss=[2, 1, 2, 2, 2]), "regularisation"),
        "the score still rises": cause(
            logs(100, eval_loss=[2, 1, 1.5, 1.6], eval_f1=[0.5, 0.6, 0.7, 0.8]),
            "overconfident",
        ),
    },
    "reward-collapse": {
        "the total": cause(policy_logs(reward=FALLING_REWARD), "higher KL weight"),
        "one function": cause(
            policy_logs(rewards__correct__mean=FALLING_REWARD), "`reward_weights`"
        ),
    },
    "stalled-lr": {
        "always 0": cause(logs(learning_rate=[0] * 30), "Check `learning_rate`"),
        "run out": cause(logs(learning_rate=DECAY + [0] * 4), "too few steps"),
        "stuck": cause(logs(learning_rate=DECAY + [70] * 10), "being stepped"),
        "stuck under NaN gradients": cause(
            logs(learning_rate=DECAY + [70] * 10, grad_norm=[1] * 30 + [NAN] * 10),
            "loss scaler",
        ),
    },
    "stuck-score": {
        "all errors": cause(logs(200, eval_wer=[1] * 3), "sampling rate"),
        "nothing found": cause(logs(200, eval_f1=[0] * 3), "rare classes"),
        "the accuracy climbs": cause(
            logs(200, eval_f1=[0] * 3, eval_accuracy=[0.4, 0.6, 0.7]), "`compute_metrics`"
        ),
    },
    "zero-grad": {
        "from the start": cause(logs(loss=NORMAL, **NO_GRADIENT), "probably frozen"),
        "in mid-run": cause(logs(loss=[1] * 46, grad_norm=ZEROS), "probably saturated"),
        "a policy": cause(policy_logs(**NO_GRADIENT), "probably frozen"),
        "cut completions": cause(
            policy_logs(completions__clipped_ratio=[1] * 40, **NO_GRADIENT),
            "`mask_truncated_completions`",
        ),
    },
    "zero-loss": {
        "no grad norm": cause(logs(loss=ZEROS), A_NAN),
        "a NaN grad norm": cause(logs(loss=ZEROS, grad_norm=NORMAL + [NAN] * 6), A_NAN),
        "a NaN eval loss": cause(logs(loss=ZEROS, eval_loss=NORMAL + [NAN] * 6), A_NAN),
        "in fp16": cause(logs(loss=ZEROS), "Train in bf16", fp16=True),
        "DeepSpeed's mark": cause(logs(loss=ZEROS, grad_norm=[0.3] * 40 + [1] * 6), "ZeRO-3"),
        "a grad norm of 0": cause(logs(loss=ZEROS, grad_norm=ZEROS), MASKED_LABELS),
        "scattered": cause(logs(loss=[1, 0, 1] * 3, grad_norm=[1, 0, 1] * 3), MASKED_LABELS),
        "a tiny grad norm": cause(logs(loss=ZEROS, grad_norm=NORMAL + [1e-7] * 6), "leaks into"),
        "easy pairs": cause(logs(loss=[0.5] * 5 + [0.01] * 35, margin=NORMAL), "a shortcut"),
    },
}


@pytest.mark.parametrize(
    ("rule", "history", "arguments", "phrase"),
    [
        pytest.param(rule, *case, id=f"{rule}, {name}")
        for rule, cases in CAUSES.items()
        for name, case in cases.items()
    ],
)
def test_the_advice_fits_the_cause(rule, history, arguments, phrase):
    assert phrase in finding(rule, history, **arguments).advice
