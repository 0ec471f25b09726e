from dataclasses import replace

import pytest

from tests.support.builders import THEN, in_memory, read_one, rules
from tests.support.consoles import (
    ELASTIC,
    IN_EVALUATION,
    IN_TORCHRUN,
    OOM,
    Training,
    cancelled,
    traceback,
)
from tests.support.edges import either_side, line_from, logs
from tests.support.live_runs import of_a_job
from tests.support.stated_reports import SLURM_JOB, run_at
from tsmon.health.crash_causes import CRASH_CAUSES, cause_of
from tsmon.health.judge import judge
from tsmon.model.evidence import Crash
from tsmon.model.recording import CONSOLE, Origin, Recording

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
    (cancelled("SIGNAL Terminated"), "cancelled the job"),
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
    (
        traceback("RuntimeError: it does not require grad and does not have a grad_fn"),
        "use_",
    ),
    (traceback("RuntimeError: Some tensors share memory"), "Read the end of the log"),
]


def crash_after(folder, ending):
    (folder / "train.log").write_text(Training().run(55).text() + ending)
    return rules(read_one(folder))["run-crashed"]


@pytest.mark.parametrize(("ending", "advice"), CASES, ids=[advice for _, advice in CASES])
def test_the_advice_follows_the_cause(tmp_path, ending, advice):
    assert advice in crash_after(tmp_path, ending).advice


def test_every_cause_is_reached(tmp_path):
    given = {crash_after(tmp_path, ending).advice for ending, _ in CASES}
    given.add(cause_of(Crash("", lacks_log_folder=True)).advice)
    assert len(given) == len(CRASH_CAUSES) + 1


@pytest.mark.parametrize(
    ("facts", "name"),
    [
        ({"slurm_state": "TIMEOUT"}, "a time limit"),
        ({"slurm_state": "DEADLINE"}, "a time limit"),
        ({"slurm_state": "PREEMPTED"}, "a preemption or a failed node"),
        ({"slurm_state": "NODE_FAIL"}, "a preemption or a failed node"),
        ({"slurm_state": "BOOT_FAIL"}, "a preemption or a failed node"),
        ({"slurm_state": "CANCELLED"}, "a cancellation"),
        ({"slurm_state": "OUT_OF_MEMORY"}, "host memory"),
        ({"slurm_state": "FAILED", "lacks_log_folder": True}, "a missing folder for Slurm's log"),
    ],
)
def test_slurms_causes_are_known_by_fields_and_not_by_words(facts, name):
    assert cause_of(Crash("Any words.", **facts)).name == name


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


def advice_on(error, history=None, **arguments):
    run = in_memory(history or logs(loss=[1] * 5), **arguments).run
    crash = error if isinstance(error, Crash) else Crash(error)
    return rules(judge(replace(run, evidence=(crash,)), THEN))["run-crashed"].advice


def test_a_smaller_batch_is_given_in_numbers():
    advice = advice_on(OOM, per_device_train_batch_size=16, gradient_accumulation_steps=4)
    assert "`per_device_train_batch_size=8` with `gradient_accumulation_steps=8`" in advice


@either_side("batch", {1: False, 2: True})
def test_a_batch_of_one_cannot_be_lowered(batch, expected):
    advice = advice_on(OOM, per_device_train_batch_size=batch, max_length=2048)
    assert ("batch size" in advice, "`max_length` (now 2048)" in advice) == (expected, not expected)
    in_evaluation = advice_on(Crash(OOM, in_evaluation=True), per_device_eval_batch_size=batch)
    assert ("per_device_eval_batch_size" in in_evaluation) == expected


@pytest.mark.parametrize(
    ("error", "done", "words"),
    [
        (OOM, {"gradient_checkpointing": True}, "checkpointing"),
        (OOM, {"fsdp": True}, "shard"),
        ("RuntimeError: probability tensor contains nan", {"bf16": True}, "bf16"),
        ("OSError: No space left on device", {"save_total_limit": 1}, "save_total_limit"),
    ],
)
def test_what_is_done_already_is_not_advised(error, done, words):
    assert words in advice_on(error, per_device_train_batch_size=1)
    assert words not in advice_on(error, per_device_train_batch_size=1, **done)


def test_memory_that_climbed_is_not_blamed_on_the_batch():
    advice = advice_on(OOM, logs(**{"memory(GiB)": line_from(15, 39, 40)}))
    assert advice.startswith("memory(GiB) has climbed steadily, from 15 at step 10 to 39 at")


@either_side("held", {"1023.00 MiB": False, "1.00 GiB": True})
def test_other_processes_on_the_card_are_named(held, expected):
    error = f"{OOM} Process 7 has {held} memory in use."
    assert ("Other processes" in advice_on(f"{error} So this process has 3 GiB")) == expected
    assert "Other processes" not in advice_on(error)  # In a container, that is the job itself.


ERROR = Crash("ValueError")
LOG = (Recording(CONSOLE, origin=Origin(last_bytes=(b"ValueError",))),)
FINISHED = {"finished": True, "has_saved_final": True}
CRASHES = {
    "at a step": (run_at(50, ERROR, SLURM_JOB), "error", "Crashed at step 50 of 1000:"),
    "before one": (run_at(0, ERROR), "error", "Crashed before its first step:"),
    "in a resume": (run_at(50, ERROR, starting=True), "error", "Crashed before its first step:"),
    "in Slurm's log": (run_at(0, ERROR, SLURM_JOB, recordings=LOG), "error", "Crashed before"),
    "with no log": (run_at(0, ERROR, SLURM_JOB), "error", "Crashed: "),
    "a requeue": (run_at(50, Crash("JOB REQUEUE")), "note", "Ended at step 50"),
    "afterwards": (run_at(1000, ERROR, **FINISHED), "warning", "the script then failed"),
    "in the last save": (run_at(1000, replace(ERROR, in_save=True), **FINISHED), "error", "saving"),
}


@pytest.mark.parametrize(("run", "severity", "phrase"), CRASHES.values(), ids=CRASHES)
def test_a_crash_says_how_far_the_run_had_come(run, severity, phrase):
    found = rules(judge(run, THEN))["run-crashed"]
    assert (found.severity, found.first_step, phrase in found.message) == (severity, run.step, True)


@pytest.mark.parametrize("fields", [FINISHED, {}], ids=["finished", "running"])
def test_an_exception_that_may_have_been_caught_is_no_crash_yet(fields):
    caught = replace(ERROR, maybe_caught=True, in_save=True)
    assert "run-crashed" not in rules(judge(run_at(100, caught, **fields), THEN))


@either_side("limit", {None: "set `save_total_limit`", 2: "lower `save_total_limit`"})
def test_a_full_disk_is_told_to_keep_fewer_checkpoints(limit, expected):
    assert expected in advice_on("OSError: No space left on device", save_total_limit=limit)


def test_a_live_job_that_has_only_just_printed_an_exception_has_not_failed():
    just_now = Recording(CONSOLE, origin=Origin(moved_at=THEN + 100), ending=ERROR)
    assert "run-crashed" not in of_a_job(ERROR, recordings=(just_now,))
