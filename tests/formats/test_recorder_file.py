"""What each kind of line in a recording says of its rank."""

import json
from dataclasses import replace

import pytest

from tests.support.consoles import OOM, traceback
from tests.support.parsing import parse
from tests.support.recordings import GPU
from tsmon.formats.recorder_file import Address, RecorderParser, address_in
from tsmon.model.curves import NanSteps
from tsmon.model.evidence import Process
from tsmon.model.evidence.inspection import Inspection
from tsmon.model.evidence.machine import CPU, Gpu
from tsmon.model.evidence.ranks import Frame, Rank, Reply, time_series
from tsmon.recorder.names import TIME_USES
from tsmon.storage.errors import FormatError

START = {"type": "start", "time": 100, "version": 1, "rank": 2, "ranks": 4, "control": False}
START |= {"host": "node-2", "pid": 7}
ADDRESS = {"output_dir": "/a/./b/", "real_output_dir": "/c", "host": "n1", "time": 5, "trial": True}
SECONDS = {use: index for index, use in enumerate(TIME_USES)}


def parsed(*records, **start):
    lines = [START | start, *({"time": 110} | record for record in records)]
    return parse(RecorderParser, "".join(f"{json.dumps(line)}\n" for line in lines))


def rank_after(*records):
    parser = parsed(*records)
    assert parser.problem is None
    return parser.recordings()[0].ranks[0]


def usage(time, cpu_seconds=0, **fields):
    return {"type": "usage", "time": time, "cpu_seconds": cpu_seconds} | fields


def progress(step):
    times = {"moved_at": 108, "phase_at": 104, "seconds": SECONDS}
    return {"type": "progress", "step": step, "events": 3, "phase": "saving"} | times


@pytest.mark.parametrize("is_trial", [True, False])
def test_the_address_of_a_run(is_trial):
    line = json.dumps(ADDRESS | {"trial": is_trial}).encode()
    assert address_in(line) == Address("/a/b", "/c", "n1", 5, is_trial)


@pytest.mark.parametrize("folder", ["a/b", "/a\0", None])
def test_an_address_needs_a_folder_that_could_exist(folder):
    with pytest.raises(FormatError, match="first line is damaged"):
        address_in(json.dumps(ADDRESS | {"real_output_dir": folder}).encode())


@pytest.mark.parametrize(
    ("fields", "facts"),
    [
        ({}, {}),
        ({"checks_weights": False, "slurm_job": None}, {}),
        ({"checks_weights": True, "slurm_job": "41"}, {"checks_weights": True, "slurm_id": "41"}),
    ],
)
def test_the_first_line_names_the_rank_and_its_process(fields, facts):
    rank = parsed(**fields).rank
    times = {"heard_at": 100, "moved_at": 100, "phase_at": 100}
    expected = Rank(2, 4, Process("node-2", 7, 100), **times, **facts)
    assert rank == replace(expected, usage=rank.usage, time_spent=rank.time_spent)


def test_progress_gives_the_step_the_phase_and_the_times():
    rank = rank_after(progress(9))
    assert (rank.step, rank.events, rank.phase) == (9, 3, "saving")
    assert (rank.phase_at, rank.moved_at, rank.heard_at) == (104, 108, 110)
    spent = {name: values.tolist() for name, values in rank.time_spent.figures.items()}
    assert spent == {time_series(use): [seconds] for use, seconds in SECONDS.items()}


def test_an_entry_moves_the_step_and_the_clock():
    setup = {"type": "setup", "step": 5, "max_steps": 90, "arguments": {}, "model": {}}
    entry = {"type": "entry", "entry": {"step": 10, "loss": 1.0}}
    (recording,) = parsed(setup, entry).recordings()
    assert (recording.resumed_at, recording.reported_step, recording.max_steps) == (5, 10, 90)
    assert (recording.clock.steps.tolist(), recording.clock.seconds.tolist()) == ([10], [110])


def test_the_cpu_is_that_since_the_sample_before():
    rank = rank_after(usage(110, 30), usage(114, 36), usage(114, 37), usage(118, 38))
    assert rank.usage.figures[CPU][1:].tolist() == [150, 25]


def test_a_gpu_keeps_only_its_name_when_the_driver_stops_answering():
    sample = usage(110, gpu=GPU | {"index": 3, "uuid": "GPU-abc"})
    answered, silent = rank_after(sample), rank_after(sample, usage(113))
    assert (answered.gpu, answered.gpu_uuid) == (Gpu(**GPU | {"index": 3}), "GPU-abc")
    assert (silent.gpu, silent.gpu_uuid) == (Gpu(3, "H100"), "GPU-abc")
    bare = rank_after(usage(110, gpu={"index": 3}))
    assert (bare.gpu, bare.gpu_uuid) == (Gpu(3), "")


def test_nan_in_the_loss_and_in_the_weights():
    rank = rank_after({"type": "nan", "step": 7}, {"type": "nan_weights", "step": 8})
    assert (rank.nans, rank.nan_weights_step) == (NanSteps.with_another(None, 7), 8)


def test_a_stack_has_its_frames_without_secrets():
    frames = [[" a.py ", 3.0, "token='s3cret'"], ["b.py", 4, "step"]]
    rank = rank_after({"type": "stack", "frames": frames})
    assert repr(rank.stack) == repr((Frame("a.py", 3, "token='***'"), Frame("b.py", 4, "step")))


@pytest.mark.parametrize(
    ("fields", "reply"),
    [
        ({"step": 9}, Reply("stop", 9)),
        ({"step": 9, "saved": True}, Reply("stop", 9)),
        ({"step": 9, "saved": False}, Reply("stop", 9, has_saved=False)),
        ({"refusal": "no control"}, Reply("stop", refusal="no control")),
    ],
)
def test_an_answer_to_a_request(fields, reply):
    assert rank_after({"type": "answer", "action": "stop"} | fields).last_reply == reply


@pytest.mark.parametrize("is_estimated", [True, False])
def test_the_counts_of_the_first_steps(is_estimated):
    counts = {"rows": 8, "first_unused_tensor": "head", "is_change_estimated": is_estimated}
    skipped = {"no-eos": "no tokenizer", "frozen": "sharded weights"}
    line = {"type": "inside", "tokens": None, "skipped": skipped} | counts
    expected = Inspection(**counts, skipped=tuple(skipped.items()))
    assert repr(rank_after(line).inspection) == repr(expected)


def test_a_traceback_is_kept_without_secrets_and_was_never_caught():
    text = traceback(f"{OOM} token='s3cret'", ["reward.py:score"])
    (recording,) = parsed({"type": "end", "how": "raised", "traceback": text}).recordings()
    assert recording.ranks[0].traceback == text.replace("s3cret", "***")
    assert (recording.ending.cause, recording.ending.maybe_caught) == (f"{OOM} token='***'", False)


@pytest.mark.parametrize(
    "record",
    [progress(-1), usage(110, "x"), {"type": "nan_weights"}, {"type": "inside", "rows": "x"}],
    ids=["step", "seconds", "no step", "count"],
)
def test_a_line_with_a_wrong_value_is_damaged(record):
    assert "line 2 is damaged" in parsed(record).problem


def test_a_traceback_may_quote_a_file_name_that_is_no_text():
    end = {"type": "end", "how": "raised", "traceback": traceback("OSError: \udcff")}
    assert parsed(end).recordings()[0].ending.cause == "OSError: ?"
