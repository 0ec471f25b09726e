from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.machine import Usage
from tsmon.model.report import State, Status
from tsmon.model.run import Run

PAGE = """
The job trains on the CPU although a GPU is free.

Why it matters: It is probably many times slower than it could be.

Fires on: A job that has made a step and has not opened CUDA, while a GPU of its host has no process
and next to nothing in its memory.

Stays quiet on: A job that is still loading, and a host whose GPUs are all taken.

What to do: Print `torch.cuda.is_available()` in the job's environment. Look for `use_cpu`, an empty
`CUDA_VISIBLE_DEVICES`, and a build of torch without CUDA.
"""


@run_rule("gpu-unused", "note", PAGE)
def gpu_unused(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a job that trains on the CPU while a GPU is free."""
    usage = run.find(Usage)
    if usage is None or not usage.spare_gpus:
        return
    if status.state is not State.RUNNING or run.starting or not run.step:
        return
    spare = usage.spare_gpus[0]
    message = f"The job trains on the CPU, while GPU {spare.index} is free."
    advice = "Look for `use_cpu`, an empty `CUDA_VISIBLE_DEVICES`, or a torch built without CUDA."
    yield Detection.at(run.step, message, advice)
