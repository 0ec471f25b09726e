from dataclasses import replace

import pytest

from tests.support.builders import rules
from tests.support.stated_reports import JOB, SLURM_JOB, run_at
from tsmon.health.judge import judge

HOPELESS = replace(SLURM_JOB, state="PENDING", reason="DependencyNeverSatisfied")


@pytest.mark.parametrize(
    ("step", "job", "seconds", "phrase"),
    [
        (0, HOPELESS, 0, "5_2 will never start"),
        (0, replace(HOPELESS, reason="Priority"), 9000, None),
        (0, SLURM_JOB, 7199, None),
        (0, SLURM_JOB, 9000, "5_2 has run for 2h30"),
        (100, SLURM_JOB, 9000, None),
    ],
    ids=["hopeless", "waits its turn", "loading", "no step", "silent after steps"],
)
def test_a_job_is_stalled_if_it_cannot_start_or_shows_no_step(step, job, seconds, phrase):
    run = run_at(step, job, JOB, wrote_at=SLURM_JOB.started_at)
    found = rules(judge(run, SLURM_JOB.started_at + seconds)).get("job-stalled")
    assert (phrase in found.message) if phrase else found is None
