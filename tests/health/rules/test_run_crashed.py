import pytest

from tests.support.builders import read_one, rules
from tests.support.consoles import (
    ELASTIC,
    IN_EVALUATION,
    IN_TORCHRUN,
    OOM,
    Training,
    cancelled,
    traceback,
)
from tsmon.health.cures import CURES

CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"
ASSERT = traceback("RuntimeError: CUDA error: device-side assert triggered")
WORKER = "RuntimeError: DataLoader worker (pid 9)"
# For each cause, endings and the words of its advice.
CASES = [
    (cancelled("JOB REQUEUE"), "Nothing is broken"),
    (cancelled("TIME LIMIT"), "The job ran out of time"),
    ("=>> PBS: job killed: walltime 3601 exceeded limit 3600\n", "The job ran out of time"),
    (cancelled("PREEMPTION"), "lost its node"),
    (traceback(f"{ELASTIC}.api.SignalException: Process 2 got signal: 1", IN_TORCHRUN), "tmux"),
    (cancelled("SIGNAL Terminated"), "told to end"),
    (
        traceback(f"{WORKER} is killed by signal: Bus error.")
        + CAUSED
        + traceback(f"{WORKER} exited unexpectedly"),
        "/dev/shm",
    ),
    (traceback("RuntimeError: unable to write to file </torch_1_2>: No space left"), "/dev/shm"),
    (traceback(OOM, IN_EVALUATION), "per_device_eval_batch_size"),
    (traceback(OOM), "Lower the batch size"),
    (traceback("RuntimeError: CUDA error: out of memory"), "Lower the batch size"),
    ("slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.\n", "host's memory"),
    (traceback("RuntimeError: DefaultCPUAllocator: can't allocate memory", IN_EVALUATION), "RAM"),
    ("Killed\n", "dmesg"),
    (traceback(f"{WORKER} is killed by signal: Killed."), "dmesg"),
    (traceback(f"{WORKER} is killed by signal: Segmentation fault."), "dataloader_num_workers=0"),
    (f"k.cu:1: Assertion `probability tensor contains `nan`` failed.\n{ASSERT}", "NaN"),
    (f"k.cu:1: Assertion `srcIndex < srcSelectDimSize` failed.\n{ASSERT}", "token id"),
    ("\n[Rank 1] Watchdog caught collective operation timeout: WorkNCCL\n", "ddp_timeout"),
    (traceback("RuntimeError: Connection closed by peer"), "that rank's log"),
    (traceback("Exception: Current loss scale already at minimum - cannot decrease"), "bf16"),
    (traceback("OSError: [Errno 122] Disk quota exceeded"), "quota"),
    (traceback("RuntimeError: [enforce fail] . unexpected pos 64 vs 0"), "disk"),
    ("Segmentation fault (core dumped)\n", "PYTHONFAULTHANDLER"),
    (traceback("RuntimeError: Some tensors share memory"), "Read the end of the log"),
]


def crash_after(folder, ending):
    (folder / "train.log").write_text(Training().run(55).text() + ending)
    return rules(read_one(folder))["run-crashed"]


@pytest.mark.parametrize(("ending", "advice"), CASES, ids=[advice for _, advice in CASES])
def test_the_advice_follows_the_cause(tmp_path, ending, advice):
    assert advice in crash_after(tmp_path, ending).advice


def test_every_cure_is_reached(tmp_path):
    given = {crash_after(tmp_path, ending).advice for ending, _ in CASES}
    assert given > {cure.advice for cure in CURES}


def test_a_job_that_was_ended_from_outside_is_not_said_to_have_crashed(tmp_path):
    assert crash_after(tmp_path, cancelled("TIME LIMIT")).message.startswith("Ended at step 55")
    assert crash_after(tmp_path, traceback(OOM)).message.startswith("Crashed at step 55")


@pytest.mark.parametrize(("until", "state"), [(55, "crashed"), (200, "finished")])
def test_a_summary_after_a_preemption_is_no_finish(tmp_path, until, state):
    training = Training().run(until).error(cancelled("PREEMPTION")).finish()
    (tmp_path / "train.log").write_text(training.text())
    assert read_one(tmp_path).status.state == state


def test_sigterm_is_a_stop(tmp_path):
    (tmp_path / "train.log").write_text(Training().run(55).text() + "Terminated\n")
    assert "SIGTERM" in rules(read_one(tmp_path))["run-stopped"].message
