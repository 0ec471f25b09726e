from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries, in_memory
from tsmon.health.status import status
from tsmon.model.evidence import Process
from tsmon.model.evidence.job import Job
from tsmon.runs.building.evidence import with_evidence


@pytest.mark.parametrize(("ended_at", "state"), [(None, "running"), (THEN, "stopped")])
def test_a_job_tells_the_state_before_the_probes_have_looked_at_it(ended_at, state):
    """If an ended one ran for a moment, a gate would take its old death for news."""
    process = Process("node-2", 7, THEN - 100, is_sighted=True)
    job = Job("train.py", THEN - 100, process, ended_at=ended_at)
    run = replace(in_memory(entries(100)).run, process=process, evidence=(job,), wrote_at=THEN)
    assert status(with_evidence(run, ()), THEN + 10).state == state
