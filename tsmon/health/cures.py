"""What to do about a crash, by its cause. To add a cause, add a row."""

import re
from typing import NamedTuple

from tsmon.model.evidence import Crash


class Cure(NamedTuple):
    cause: str
    """For the manual."""
    pattern: str
    """Sought in the quoted line, and in the exceptions that led to it."""
    advice: str
    only_in_evaluation: bool = False
    is_imposed: bool = False
    """The job was ended from outside, and has not failed."""


_GPU_MEMORY = (
    r"(?:CUDA|HIP|XPU|NPU|MPS backend)(?: error:)? out of memory|torch\S*OutOfMemoryError"
    r"|CU(?:BLAS|DNN)_STATUS_ALLOC_FAILED|Cuda failure 2 |RESOURCE_EXHAUSTED"
)
_HOST_MEMORY = (
    r"oom[-_]kill|OOMKilled|Out ?[Oo]f ?[Mm]emory|MEMLIMIT|job killed: \w*mem|MemoryError"
    r"|DefaultCPUAllocator|Cannot allocate memory|bad_alloc|\(OUT_OF_MEMORY\)"
)
_LESS_RAM = (
    "Ask for more RAM (Slurm's --mem), lower dataloader_num_workers, or stream the dataset. If "
    "memory grew all along, look for a list that keeps tensors."
)

CURES = (
    Cure(
        "a requeue",
        r"JOB REQUEUE|TERM_REQUEUE",
        "Nothing is broken: the scheduler will start the job again. Have the script resume from "
        "its last checkpoint, or it will train from step 0.",
        is_imposed=True,
    ),
    Cure(
        "a time limit",
        r"TIME LIMIT|TERM_RUNLIMIT|job killed: walltime|\((?:TIMEOUT|DEADLINE)\)",
        "The job ran out of time. Submit it again to resume, or ask for a longer limit.",
        is_imposed=True,
    ),
    Cure(
        "a preemption or a failed node",
        r"PREEMPT|NODE FAILURE|\((?:NODE|BOOT)_FAIL\)",
        "The job lost its node through no fault of its own. Submit it again to resume.",
        is_imposed=True,
    ),
    Cure(
        "a closed terminal",
        r"SIGHUP|\bHangup\b",
        "Its terminal was closed, which ends torchrun even under nohup. Start it in tmux or "
        "screen, or with setsid.",
        is_imposed=True,
    ),
    Cure(
        "a cancellation",
        r"\*\*\* (?:JOB|STEP) .*CANCELLED|SIGTERM|TERM_(?:OWNER|ADMIN)|\(CANCELLED\)",
        "It was told to end, by a person or a scheduler. If that was not you, ask the scheduler "
        "why, and resume.",
        is_imposed=True,
    ),
    Cure(
        "shared memory",
        r"shared memory (?:limit|segment)|out of shared memory|/dev/shm|\(shm\)|</torch_\w+>"
        r"|Bus error|SIGBUS",
        "Shared memory has probably run out. Enlarge /dev/shm (Docker's --shm-size or --ipc=host), "
        "or lower dataloader_num_workers.",
    ),
    Cure(
        "GPU memory in an evaluation",
        _GPU_MEMORY,
        "The evaluation has filled the GPU. Lower per_device_eval_batch_size, set "
        "eval_accumulation_steps, or shrink the logits with preprocess_logits_for_metrics.",
        only_in_evaluation=True,
    ),
    Cure(
        "GPU memory in training",
        _GPU_MEMORY,
        "Lower the batch size and raise the accumulation to match, or turn on gradient "
        "checkpointing.",
    ),
    Cure("host memory", _HOST_MEMORY, f"The host's memory has run out, not the GPU's. {_LESS_RAM}"),
    Cure(
        "a SIGKILL",
        r"SIGKILL|\bKilled\b|exit (?:code|status) 137",
        f"The kernel kills like this when host memory runs out; dmesg would say so. {_LESS_RAM}",
    ),
    Cure(
        "a loader's worker",
        r"DataLoader (?:worker|timed out)",
        "A worker of the data loader has failed. Set dataloader_num_workers=0 to see the error in "
        "the main process, and check the dataset and the collator.",
    ),
    Cure(
        "NaN probabilities in sampling",
        r"probability tensor contains",
        "The model gave NaN or infinite probabilities while sampling. Go back to a checkpoint from "
        "before that, with a lower learning rate and bf16 in place of fp16.",
    ),
    Cure(
        "a device-side assert",
        r"device-side assert|Assertion `.*(?:[Ii]ndex|n_classes)",
        "An index is probably out of range: a token id beyond the embeddings, a label beyond "
        "num_labels, or too long an input. Run with CUDA_LAUNCH_BLOCKING=1 to see where.",
    ),
    Cure(
        "a collective timeout",
        r"collective operation timeout|watchdog got stuck|Timed out waiting \d+ms|Socket Timeout"
        r"|DistStoreError|monitoredBarrier",
        "One rank waited in vain for another. Look for a rank that failed, skipped a step or has "
        "less data; if one is only slow, as in a long save, raise ddp_timeout.",
    ),
    Cure(
        "a lost rank",
        r"Connection (?:reset|closed) by (?:remote )?peer|remote process exited"
        r"|NCCL (?:error|comm)",
        "Another rank has died or cannot be reached. The cause is in that rank's log; "
        "NCCL_DEBUG=INFO tells more of the network.",
    ),
    Cure(
        "the loss scale",
        r"[Ll]oss scale already at minimum|Minimum loss scale reached",
        "Every fp16 step has overflowed. Train in bf16 or fp32, or lower the learning rate.",
    ),
    Cure(
        "a full disk or quota",
        r"No space left|[Qq]uota ?[Ee]xceeded|file write failed|unexpected pos \d|StorageFull",
        "The disk or your quota is probably full. Free some space, set save_total_limit, and "
        "remove the checkpoint that was cut short.",
    ),
    Cure(
        "a fault in native code",
        r"Segmentation fault|SIGSEGV|SIGILL|Illegal instruction|Aborted|SIGABRT",
        "Native code has failed. Read the lines above this one, and run with PYTHONFAULTHANDLER=1 "
        "to see where Python was.",
    ),
)
"""The first that fits counts."""
_UNKNOWN = Cure("", "", "Read the end of the log, and mend the cause.")


def cure_for(crash: Crash) -> Cure:
    text = "\n".join((crash.cause, *crash.other_errors))
    possible = (cure for cure in CURES if crash.in_evaluation or not cure.only_in_evaluation)
    return next((cure for cure in possible if re.search(cure.pattern, text)), _UNKNOWN)
