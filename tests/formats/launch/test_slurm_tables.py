"""What the answers of `squeue` and `sacct` say of a job."""

import os
from pathlib import Path

import pytest

from tests.support.scripted_slurm import ENDS, STARTED, SUBMITTED, answer, listed
from tsmon.formats.launch.slurm_files import Streams, file_names
from tsmon.formats.launch.slurm_tables import SACCT, SQUEUE, SlurmRow, from_sacct, from_squeue
from tsmon.model.evidence.slurm import SlurmJob

FAILED = listed("7_2", "FAILED", JobID="9", exit_code="3:0", RestartCnt=1, STDERR="job.err")
FACTS = ("7_2", "9", "sft", "FAILED", SUBMITTED, STARTED, ENDS, 3600)


def queued(job):
    (row,) = from_squeue(answer(SQUEUE, [job]))
    return row


def accounted(job):
    (row,) = from_sacct(answer(SACCT, [job]))
    return row


def test_every_field_of_squeue_is_read():
    job = SlurmJob(*FACTS, nodes="n1", restarts=1, exit_status=3)
    files = "/no/project/job.sbatch", "job.out", "job.err"
    assert queued(FAILED) == SlurmRow(job, Path("/no/project"), *files)


def test_every_field_of_sacct_is_read():
    job, line = SlurmJob(*FACTS, nodes="n1", exit_status=3), "sbatch job.sbatch"
    row = SlurmRow(job, Path("/no/project"), submit_line=line, is_from_accounts=True)
    assert accounted(FAILED) == row


@pytest.mark.parametrize(("text", "status"), [("2:0", 2), ("0:9", 0), ("512", 2), ("N/A", 0)])
def test_the_exit_status_is_read_without_the_signal(text, status):
    assert queued(listed(exit_code=text)).job.exit_status == status


@pytest.mark.parametrize(
    ("errors", "command", "is_shell"),
    [("", "bash", True), ("job.err", "(null)", False), ("", "/home/job.sbatch", False)],
)
def test_a_listed_job_with_no_script_and_no_error_file_is_a_shell(errors, command, is_shell):
    assert queued(listed(STDERR=errors, Command=command)).job.is_shell is is_shell


@pytest.mark.parametrize(
    ("name", "line", "is_shell"),
    [
        ("bash", "", True),
        ("sft", "", False),
        ("bash", "sbatch job.sbatch", False),
        ("sft", "/usr/bin/salloc -N 1", True),
        ("sft", "srun -G 1 --pty zsh", True),
        ("sft", "srun python train.py", False),
        ("sft", "sbatch salloc.sh", False),
    ],
)
def test_the_submit_line_tells_a_shell_better_than_the_name(name, line, is_shell):
    assert accounted(listed(Name=name, SubmitLine=line)).job.is_shell is is_shell


@pytest.mark.parametrize(("user", "is_own"), [(os.getuid(), True), (os.getuid() + 1, False)])
def test_the_accounts_tell_who_has_cancelled(user, is_own):
    job = accounted(listed(state=f"CANCELLED by {user}")).job
    assert (job.state, job.is_own_cancel) == ("CANCELLED", is_own)


@pytest.mark.parametrize(
    ("job_id", "streams", "names"),
    [
        ("7_12", Streams(), ["slurm-7_12.out"]),
        ("7_12", Streams("/logs/slurm-9.out"), ["/logs/slurm-7_12.out"]),
        ("7_12", Streams("/logs/my-slurm-9.out"), ["/logs/my-slurm-9.out"]),
        ("7_12", Streams("%b-%r-%n-%t.out", "%j.err"), ["2-3-0-0.out", "9.err"]),
        ("9", Streams("/logs/slurm-9.out"), ["/logs/slurm-9.out"]),
    ],
)
def test_the_files_of_a_task_are_named_for_its_array(job_id, streams, names):
    job = SlurmJob(job_id, "9", "sft", "RUNNING", SUBMITTED, restarts=3)
    assert file_names(streams, job, "me") == names
