"""How a job is named, and what tells it from others."""

import pytest

from tests.support.builders import THEN
from tsmon.model.evidence import Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.run_id import RunId

PROCESS = Process("host", 42, THEN)
SLURM = SlurmJob("7", "7", "sft", "RUNNING", THEN)


@pytest.mark.parametrize(
    ("process", "slurm", "name", "run_id"),
    [
        (PROCESS, None, "train.py (pid 42)", RunId.of_process(42)),
        (None, SLURM, SLURM.title, SLURM.run_id),
        (PROCESS, SLURM, "train.py (pid 42)", SLURM.run_id),
    ],
)
def test_the_process_gives_the_name_and_slurm_the_id(process, slurm, name, run_id):
    first, second = (Job("train.py", THEN, process, slurm, trainings_done=done) for done in (0, 1))
    assert (first.name, first.id) == (name, run_id)
    assert (second.name, second.id.path) == (f"{name} #2", run_id.path / "2")


@pytest.mark.parametrize(("is_proven", "prefix"), [(True, ""), (False, "probably ")])
def test_a_job_that_only_matches_its_folder_is_called_probable(is_proven, prefix):
    assert Job("train.py", THEN, PROCESS, is_proven=is_proven).text == f"{prefix}train.py (pid 42)"


@pytest.mark.parametrize(("stated", "steps"), [(10, 10), (0.1, None)])
def test_a_share_of_the_run_is_no_number_of_logging_steps(stated, steps):
    assert Job("train.py", THEN, arguments={"logging_steps": stated}).logging_steps == steps
