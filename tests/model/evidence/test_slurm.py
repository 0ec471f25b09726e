"""What Slurm's state and reason mean for a job."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import THEN
from tsmon.model.evidence.slurm import SlurmJob

JOB = SlurmJob("5_[1-3]", "5", "sft", "RUNNING", THEN, started_at=THEN, ends_at=THEN + 60)
FACTS = [
    "is_queued",
    "is_running",
    "has_ended",
    "has_failed",
    "can_never_start",
    "needs_attention",
    "is_stuck",
]


@pytest.mark.parametrize(
    ("fields", "facts"),
    [
        ({"reason": "JobHeldUser InvalidQOS"}, "is_running"),
        ({"state": "PENDING", "reason": "Priority"}, "is_queued"),
        ({"state": "PENDING", "reason": "JobHeldUser"}, "is_queued is_stuck"),
        (
            {"state": "PENDING", "reason": "DependencyNeverSatisfied"},
            "is_queued can_never_start needs_attention is_stuck",
        ),
        ({"state": "TIMEOUT"}, "has_ended has_failed needs_attention"),
        ({"state": "COMPLETED"}, "has_ended"),
        ({"state": "UNKNOWN"}, "has_ended"),
        ({"state": "CANCELLED", "is_own_cancel": True}, "has_ended"),
        ({"state": "CANCELLED", "started_at": None}, "has_ended"),
        ({"state": "TIMEOUT", "is_shell": True}, "has_ended"),
    ],
    ids=str,
)
def test_only_a_failure_or_a_hopeless_wait_needs_attention(fields, facts):
    job = replace(JOB, **fields)
    assert [fact for fact in FACTS if getattr(job, fact)] == facts.split()


def test_a_job_is_described_by_what_is_known_of_it():
    assert (JOB.array, JOB.run_id.path, JOB.title) == ("5", Path("/slurm/5_"), "sft (job 5_[1-3])")
    assert JOB.text == "5_[1-3] sft, RUNNING"
    assert replace(JOB, nodes="n1", reason="Prolog").text == f"{JOB.text} on n1 (Prolog)"


def test_only_a_running_job_with_a_limit_has_time_left():
    assert (JOB.seconds_left(THEN + 9.8), JOB.seconds_left(THEN + 70)) == (50, 0)
    assert replace(JOB, ends_at=None).seconds_left(THEN) is None
    assert replace(JOB, state="FAILED").seconds_left(THEN) is None
