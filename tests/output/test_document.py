"""Each field of a run in the JSON of `list` and `check`."""

import json
import math
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.staged import attempts, finding, logged, staged
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.evidence import Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import Gpu, Samples, Usage
from tsmon.model.evidence.ranks import Rank, Ranks
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import Guidance
from tsmon.model.run import Problem
from tsmon.output.document import document, finding_fields

NOW = 10_000.0
JOB = Job("train.py", 0, Process("here", 7, 0), ranks=(8, 9), is_proven=False)
RECORDED, ALIVE = Ranks((Rank(ranks=4), Rank(1)), 0), Life(None, alive=True, seen=True)
WRITER = Process("there", 31, 0)


def test_a_run_has_every_field():
    gpu, before = Gpu(1, "A100", 90, 20, 80, 250.5, 61), Path("/runs/run/checkpoint-10")
    report = staged(
        logged(10, loss=[2, -math.inf], eval_loss=[1, 3]),
        JOB,
        Usage(Samples(), 150, 4096, gpus=(gpu,)),
        SlurmJob("81_2", "83", "train", "RUNNING", 0, ends_at=NOW + 90, nodes="n7"),
        attempts((5, 20, None)),
        findings=[finding("nan", guidance=Guidance(("Mend it.",)), checkpoint_before=before)],
        problems=[Problem(Path("/runs/run/a"), "is cut")],
        checkpoints=(Checkpoint(before, 10, 0, size=77),),
        arguments={"seed": 3},
        epoch=0.5,
        wrote_at=NOW - 12.34,
        ends_at=NOW + 56.78,
        steps_per_second=2.5,
    )
    found = json.loads(document([report], [Problem(Path("/gone"), "is missing")], NOW))
    assert found["problems"] == [{"path": "/gone", "message": "is missing"}]
    (run,) = found["runs"]
    assert run.pop("findings") == [
        {
            "rule": "nan",
            "severity": "error",
            "active": True,
            "metric": "loss",
            "first_step": 2,
            "last_step": 3,
            "message": "About nan.",
            "advice": "Mend it.",
            "caused_by": None,
            "checkpoint_before": str(before),
        }
    ]
    assert run == {
        "name": "run",
        "path": "/runs/run",
        "state": "running",
        "step": 20,
        "max_steps": 1000,
        "epoch": 0.5,
        "age_seconds": 12.3,
        "eta_seconds": 56.8,
        "latest": {"loss": "-Infinity", "eval_loss": 3},
        "best": {"metric": "eval_loss", "value": 1, "step": 10},
        "problems": [{"path": "/runs/run/a", "message": "is cut"}],
        "host": "n7",
        "steps_per_second": 2.5,
        "arguments": {"seed": 3},
        "process": {
            "pid": 7,
            "ranks": 2,
            "cpu_percent": 150,
            "memory_bytes": 4096,
            "certain": False,
        },
        "gpus": [
            {
                "index": 1,
                "name": "A100",
                "utilization_percent": 90,
                "memory_used_bytes": 20,
                "memory_total_bytes": 80,
                "power_watts": 250.5,
                "temperature_celsius": 61,
            }
        ],
        "job": {"id": "81_2", "state": "RUNNING", "seconds_left": 90, "reason": None},
        "steps_inferred": False,
        "attempts": [{"first_step": 5, "last_step": 20, "ending": None}],
        "size_bytes": 77,
    }


@pytest.mark.parametrize(
    ("evidence", "writer", "pid_and_ranks"),
    [
        pytest.param([replace(JOB, is_proven=True)], None, (7, 2), id="a job on this host"),
        pytest.param([replace(JOB, ended_at=5)], None, None, id="a job that has ended"),
        pytest.param([RECORDED, ALIVE], WRITER, (31, 4), id="a recorded job"),
        pytest.param([RECORDED], WRITER, None, id="a recorded job that is not known to live"),
        pytest.param([RECORDED, ALIVE], None, None, id="a recording that names no process"),
        pytest.param([ALIVE], WRITER, None, id="neither"),
    ],
)
def test_only_a_live_job_has_a_process(evidence, writer, pid_and_ranks):
    (run,) = json.loads(document([staged((), *evidence, process=writer)], [], NOW))["runs"]
    if pid_and_ranks is None:
        assert run["process"] is None
    else:
        assert tuple(run["process"].values()) == (*pid_and_ranks, None, None, True)
    unknown = ("age_seconds", "eta_seconds", "best", "job", "gpus")
    assert [run[field] for field in unknown] == [None, None, None, None, []]


def test_a_finding_with_no_checkpoint_before_it_has_null():
    assert finding_fields(finding("nan"))["checkpoint_before"] is None
