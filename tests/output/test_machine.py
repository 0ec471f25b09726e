"""The lines on a job's process, its GPUs and where its ranks stand still."""

import math
from dataclasses import replace

import pytest

from tests.support.staged import staged
from tsmon.model.evidence import Life, Process
from tsmon.model.evidence.job import Job
from tsmon.model.evidence.machine import Gpu, Sample, Samples, Usage
from tsmon.model.evidence.ranks import PEAK_GPU_MEMORY, Frame, Rank, Ranks, time_series
from tsmon.output.machine import machine_lines
from tsmon.output.stacks import stack_lines
from tsmon.text.lines import plain

JOB = Job("train.py", 0, Process("here", 7, 0), ranks=(8, 9))
NAMED = "train.py (pid 7) on here · 2 ranks"
USAGE = Usage(Samples(), 150.4, 4_000_000_000, why_no_gpu="No GPU.")


def lines_of(*evidence, **fields):
    return [plain(row).rstrip() for row in machine_lines(staged((), *evidence, **fields).run, 200)]


def recorded(*ranks):
    return Ranks(ranks, beat_at=0)


@pytest.mark.parametrize(
    ("evidence", "lines"),
    [
        ([USAGE], []),
        ([JOB], [NAMED]),
        ([JOB, USAGE], [f"{NAMED} · CPU 150% · memory 4 GB", "No GPU."]),
        ([JOB, replace(USAGE, cpu_percent=None)], [NAMED, "No GPU."]),
        ([JOB, replace(USAGE, memory_bytes=None)], [NAMED, "No GPU."]),
        ([replace(JOB, ended_at=5), USAGE], [f"{NAMED} · ended"]),
        ([recorded(Rank(ranks=4))], ["recorded on another host · 4 ranks"]),
        ([recorded(Rank(has_ended=True))], ["recorded on another host · 1 rank · ended"]),
        (
            [recorded(Rank()), Life(None, alive=False, seen=True)],
            ["recorded on another host · 1 rank · ended"],
        ),
    ],
)
def test_a_job_has_its_load_until_it_has_ended(evidence, lines):
    assert lines_of(*evidence) == lines


def test_a_link_that_is_no_proof_and_a_recorder_with_no_gpu_are_said():
    assert "probably" in lines_of(replace(JOB, is_proven=False))[0]
    first, second = lines_of(recorded(Rank()), Usage(Samples()), process=JOB.process)
    assert first == "recorded on here · 1 rank" and "NVIDIA driver" in second


def test_each_gpu_has_a_row_with_the_figures_that_are_known():
    gpus = (
        Gpu(0, "A100", 0, 0, 80e9, 250.4, 61),
        Gpu(3, memory_used_bytes=5),
        Gpu(4, None, 9, None, 8),
    )
    assert lines_of(JOB, replace(USAGE, gpus=gpus, memory_limit_bytes=64e9)) == [
        f"{NAMED} · CPU 150% · memory 4 GB of 64 GB",
        "GPU  NAME  LOAD        MEMORY  POWER  TEMP",
        "  0  A100    0%  0 B of 80 GB  250 W  61 C",
        "  3",
        "  4          9%",
    ]


def rank(number, peaks=(), **percents):
    spent = (
        Sample(time, {time_series(use): time * share for use, share in percents.items()})
        for time in (0, 1, 2)
    )
    usage = Samples().followed_by(*(Sample(0, {PEAK_GPU_MEMORY: peak}) for peak in peaks))
    return Rank(number, time_spent=Samples().followed_by(*spent), usage=usage)


def test_a_recorded_job_tells_where_a_step_goes_and_its_highest_peak():
    quick = rank(0, [math.nan, 2e9], data=10, compute=60, optimizer=25, other=5)
    slow = rank(1, [9e9, 3e9], data=50, compute=30, optimizer=15, other=5)
    shares, peak = lines_of(recorded(quick, slow))[1].split(" · ")
    assert shares.endswith("of rank 1 is 50% data, 30% compute, 15% optimizer, 5% other")
    assert peak == "peak GPU memory 9 GB"
    assert (
        "step is 10% data, 85% compute and optimizer, 5% other"
        in (lines_of(recorded(quick), arguments={"deepspeed": "ds.json"})[1])
    )


def test_ranks_with_one_stack_share_it_below_the_rank_that_they_wait_for():
    library = [Frame(f"/lib/site-packages/torch/{name}.py", 5, name) for name in "abc"]
    stack = (Frame("/home/me/data.py", 12, "load"), *library)
    waiting = [Rank(number, step=7, stack=stack) for number in range(10)]
    ranks = recorded(*waiting, Rank(10, step=6, heard_at=-999))
    assert [plain(row).rstrip() for row in stack_lines(ranks, 22, 6)] == [
        "rank 10, after step 6  the others wait for it",
        "  no answer",
        "ranks 0, 1, 2, 3, 4, 5, 6, 7 and 2 more, after step 7",
        "  e/data.py:12 in load",
        "  torch/c.py:5 in c",
    ]
    assert stack_lines(recorded(Rank(0), Rank(1)), 80, 6) == []
