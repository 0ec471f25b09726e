"""The known causes of a crash, and what to do about each. To add a cause, add a row."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tsmon.health import gpu_memory
from tsmon.health.advice import argument, may_use_fp16
from tsmon.model.evidence import Crash
from tsmon.model.run import Run


class CrashCause(NamedTuple):
    """A cause of a crash, the signs by which it is known, and its advice."""

    name: str
    """For the manual."""
    pattern: str | None
    """Sought in the quoted line, and in the exceptions that led to it. None if no log shows it."""
    advice: str | Callable[[Run, Crash], str]
    """A function, where the advice depends on what the run has done already."""
    only_in_evaluation: bool = False
    is_imposed: bool = False
    """The job was ended from outside, and has not failed."""
    slurm_states: tuple[str, ...] = ()
    """The states of a Slurm job that mean this cause, whatever its log says."""

    def fits(self, crash: Crash) -> bool:
        """Return whether Slurm's state or the words of the job's log show this cause."""
        if self.only_in_evaluation and not crash.in_evaluation:
            return False
        if crash.slurm_state in self.slurm_states:
            return True
        text = "\n".join((crash.cause, *crash.other_errors))
        return self.pattern is not None and re.search(self.pattern, text) is not None

    def advice_for(self, run: Run, crash: Crash) -> str:
        """Return this cause's advice for one run's crash."""
        return self.advice if isinstance(self.advice, str) else self.advice(run, crash)


def _on_nan_probabilities(run: Run, crash: Crash) -> str:
    """Return the advice for a model that gave NaN while it was sampled."""
    bf16 = ", and bf16 in place of fp16" if may_use_fp16(run.curves) else ""
    return (
        "The model gave NaN or infinite probabilities while sampling. Resume from an earlier "
        f"checkpoint, with a lower {argument(run.curves, 'learning_rate')}{bf16}."
    )


def _on_a_full_disk(run: Run, crash: Crash) -> str:
    """Return the advice for a save that found no room."""
    limit, fewer = run.number("save_total_limit"), ""
    if not limit:
        fewer = "set `save_total_limit`, "
    elif limit > 1:
        fewer = f"lower {argument(run.curves, 'save_total_limit')}, "
    return (
        f"The disk or your quota is probably full. Free some space, {fewer}and remove the "
        "checkpoint that was cut short."
    )


_GPU_MEMORY = (
    r"(?:CUDA|HIP|XPU|NPU|MPS backend)(?: error:)? out of memory|torch\S*OutOfMemoryError"
    r"|CU(?:BLAS|DNN)_STATUS_ALLOC_FAILED|Cuda failure 2 |RESOURCE_EXHAUSTED"
)
_HOST_MEMORY = (
    r"oom[-_]kill|OOMKilled|Out ?[Oo]f ?[Mm]emory|MEMLIMIT|job killed: \w*mem|MemoryError"
    r"|DefaultCPUAllocator|Cannot allocate memory|bad_alloc"
)
_LESS_RAM = (
    "Ask for more RAM (Slurm's --mem), lower dataloader_num_workers, or stream the dataset. If "
    "memory grew all along, look for a list that keeps tensors."
)

REQUEUE = CrashCause(
    "a requeue",
    r"JOB REQUEUE|TERM_REQUEUE",
    "Nothing is broken: the scheduler will start the job again. Have the script resume from "
    "its last checkpoint, or it will train from step 0.",
    is_imposed=True,
)
_MISSING_LOG_FOLDER = CrashCause(
    "a missing folder for Slurm's log",
    None,
    "Slurm does not create the folder of --output. Create it, and submit the job again.",
)
CRASH_CAUSES = (
    REQUEUE,
    _MISSING_LOG_FOLDER,
    CrashCause(
        "a time limit",
        r"TIME LIMIT|TERM_RUNLIMIT|job killed: walltime",
        "The job ran out of time. Submit it again, or ask for a longer limit.",
        is_imposed=True,
        slurm_states=("TIMEOUT", "DEADLINE"),
    ),
    CrashCause(
        "a preemption or a failed node",
        r"PREEMPT|NODE FAILURE",
        "The job lost its node through no fault of its own. Submit it again.",
        is_imposed=True,
        slurm_states=("PREEMPTED", "NODE_FAIL", "BOOT_FAIL"),
    ),
    CrashCause(
        "a closed terminal",
        r"SIGHUP|\bHangup\b",
        "Its terminal was closed, which ends torchrun even under nohup. Start it in tmux or "
        "screen, or with setsid.",
        is_imposed=True,
    ),
    CrashCause(
        "a cancellation",
        r"\*\*\* (?:JOB|STEP) .*CANCELLED|SIGTERM|TERM_(?:OWNER|ADMIN)",
        "A person or a scheduler cancelled the job. If that was not you, look up the reason in "
        "the scheduler (`sacct` under Slurm).",
        is_imposed=True,
        slurm_states=("CANCELLED",),
    ),
    CrashCause(
        "shared memory",
        r"shared memory (?:limit|segment)|out of shared memory|/dev/shm|\(shm\)|</torch_\w+>"
        r"|Bus error|SIGBUS",
        "Shared memory has probably run out. Enlarge /dev/shm (Docker's --shm-size or --ipc=host), "
        "or lower dataloader_num_workers.",
    ),
    CrashCause(
        "GPU memory in an evaluation",
        _GPU_MEMORY,
        gpu_memory.advice_in_evaluation,
        only_in_evaluation=True,
    ),
    CrashCause("GPU memory in training", _GPU_MEMORY, gpu_memory.advice_in_training),
    CrashCause(
        "host memory",
        _HOST_MEMORY,
        f"The host's memory has run out, not the GPU's. {_LESS_RAM}",
        slurm_states=("OUT_OF_MEMORY",),
    ),
    CrashCause(
        "a SIGKILL",
        r"SIGKILL|\bKilled\b|exit (?:code|status) 137",
        f"The kernel's OOM killer does this when host memory runs out; check dmesg. {_LESS_RAM}",
    ),
    CrashCause(
        "a failed DataLoader worker",
        r"DataLoader (?:worker|timed out)",
        "A worker of the data loader has failed. Set dataloader_num_workers=0 to see the error in "
        "the main process, and check the dataset and the collator.",
    ),
    CrashCause(
        "NaN probabilities in sampling",
        r"probability tensor contains",
        _on_nan_probabilities,
    ),
    CrashCause(
        "a loss without a gradient",
        r"does not require grad and does not have a grad_fn",
        "No trainable parameter is linked to the loss. With an adapter and gradient checkpointing, "
        "call `model.enable_input_require_grads()`, or set `use_reentrant` to False in "
        "`gradient_checkpointing_kwargs`. Otherwise the whole model is frozen.",
    ),
    CrashCause(
        "a device-side assert",
        r"device-side assert|Assertion `.*(?:[Ii]ndex|n_classes)",
        "An index is probably out of range: a token id beyond the embeddings, a label beyond "
        "num_labels, or too long an input. Run with CUDA_LAUNCH_BLOCKING=1 to see where.",
    ),
    CrashCause(
        "a collective timeout",
        r"collective operation timeout|watchdog got stuck|Timed out waiting \d+ms|Socket Timeout"
        r"|DistStoreError|monitoredBarrier",
        "One rank timed out while it waited for another. Look for a rank that failed, skipped a "
        "step or has less data; if one is only slow, as in a long save, raise ddp_timeout.",
    ),
    CrashCause(
        "a lost rank",
        r"Connection (?:reset|closed) by (?:remote )?peer|remote process exited"
        r"|NCCL (?:error|comm)",
        "Another rank has died or cannot be reached. The cause is in that rank's log; "
        "NCCL_DEBUG=INFO gives details on the network.",
    ),
    CrashCause(
        "a loss scale at its minimum",
        r"[Ll]oss scale already at minimum|Minimum loss scale reached",
        "Every fp16 step has overflowed. Train in bf16 or fp32, or lower the learning rate.",
    ),
    CrashCause(
        "a full disk or quota",
        r"No space left|[Qq]uota ?[Ee]xceeded|file write failed|unexpected pos \d|StorageFull",
        _on_a_full_disk,
    ),
    CrashCause(
        "a fault in native code",
        r"Segmentation fault|SIGSEGV|SIGILL|Illegal instruction|Aborted|SIGABRT",
        "Native code has failed. Read the log's lines before this error, and run with "
        "PYTHONFAULTHANDLER=1 to see where Python was.",
    ),
)
"""The first that fits counts."""
_UNKNOWN = CrashCause("", None, "Read the end of the log, and fix the cause.")


def cause_of(crash: Crash) -> CrashCause:
    """Return the first known cause that fits a crash, or one with general advice."""
    if crash.lacks_log_folder:
        return _MISSING_LOG_FOLDER
    return next((cause for cause in CRASH_CAUSES if cause.fits(crash)), _UNKNOWN)
