"""Which processes inside one Slurm job are taken for that job itself."""

from pathlib import Path

import pytest

from tests.support.builders import THEN
from tsmon.model.evidence import Process
from tsmon.model.evidence.job import Job, NoConsoleReason
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.reading import Place, Reading
from tsmon.runs.grouping.slurm import started_jobs

LOG = Path("/project/slurm-7.out")
SLURM = SlurmJob("7", "7", "sft", "RUNNING", THEN, THEN)
BATCH_JOB = Job("job.sh", THEN, slurm=SLURM, slurm_id="7", logs=(LOG,))
IN_THE_LOG = {"logs": (LOG,)}
UNDER_SRUN = {"no_console_reason": NoConsoleReason.NOWHERE}
IN_A, IN_B = {"output_dir": Path("/a")}, {"output_dir": Path("/b")}
PAIRS = {
    "two tasks of one srun": (UNDER_SRUN | IN_A, UNDER_SRUN | IN_A, True),
    "two sruns with their own folders": (UNDER_SRUN | IN_A, UNDER_SRUN | IN_B, False),
    "two commands in the background": (IN_THE_LOG, IN_THE_LOG, False),
    "a loop": (IN_THE_LOG | IN_A | {"ended_at": THEN + 9}, IN_THE_LOG | IN_B, True),
    "a server beside the training": (IN_THE_LOG | {"is_a_trainers": False}, IN_THE_LOG, True),
}


def process(pid, facts):
    facts = {"slurm_id": "7", "is_a_trainers": True} | facts
    job = Job("train.py", THEN + pid, Process("node", pid, THEN), **facts)
    path = Path("/proc", str(pid))
    return Reading(Place(path, path), job=job)


@pytest.mark.parametrize(("first", "second", "is_one_job"), PAIRS.values(), ids=PAIRS)
def test_trainings_side_by_side_stay_jobs_of_their_own(first, second, is_one_job):
    processes = [process(1, first), process(2, second)]
    left, started = started_jobs(processes, [BATCH_JOB])
    assert (left, len(started)) == (([], 1) if is_one_job else (processes, 0))
