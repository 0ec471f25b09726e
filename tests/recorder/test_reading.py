"""What tsmon makes of a recording, with nothing but its files."""

import time

import pytest

from tests.support.builders import THEN, entries, read_one, rules, save, steps, write_console
from tests.support.recordings import GPU, IN_BACKWARD, IN_THE_LOADER, SITE, STORED, RankFile
from tsmon.health.standstill import whereabouts
from tsmon.health.time_shares import step_shares
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.restarts import attempts_of
from tsmon.output.diagnosis import progress

OOM = (
    'Traceback (most recent call last):\n  File "train.py", line 3, in <module>\n    train()\n'
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
)


def ago(seconds):
    return time.time() - seconds


def test_a_job_on_another_node_shows_like_a_local_one(tmp_path, tsmon):
    began = ago(95)
    for rank in (0, 1):
        RankFile(tmp_path / "far", began, rank, 2).train(95, gpu=GPU | {"index": rank})
    run = tsmon("list", tmp_path, "--json").runs["far"]
    assert (run["state"], run["step"], run["max_steps"]) == ("running", 95, 1000)
    assert (run["host"], run["steps_per_second"], run["findings"]) == ("node-2", 1, [])
    assert run["gpus"] == [GPU, GPU | {"index": 1}]
    assert run["process"] == {
        "pid": 7,
        "ranks": 2,
        "cpu_percent": 200,
        "memory_bytes": 2 * 10**9,
        "certain": True,
    }


@pytest.mark.parametrize(("unheard", "state"), [(100, "running"), (130, "stopped")])
def test_a_heartbeat_that_ends_is_a_stop(tmp_path, unheard, state):
    RankFile(tmp_path, ago(95 + unheard)).train(95)
    report = read_one(tmp_path)
    assert report.status.state == state
    if state == "stopped":
        assert "its heartbeat is gone" in rules(report)["run-stopped"].message


def test_an_evaluation_is_named_and_is_no_silence(tmp_path):
    file = RankFile(tmp_path, ago(140)).train(100).enter("evaluating").stand(40)
    report = read_one(tmp_path, now=file.now)
    assert "evaluating, 40 s" in progress(report, file.now)
    assert report.findings == ()


@pytest.mark.parametrize(("still", "rule"), [(60, "run-silent"), (1000, "run-hung")])
def test_the_rank_that_the_others_wait_for_is_named(tmp_path, still, rule):
    began = ago(100 + still)
    for rank in range(3):
        frames, events = (IN_THE_LOADER, 0) if rank == 1 else (IN_BACKWARD, 1)
        RankFile(tmp_path, began, rank, 3).train(100).stand(still, frames, events)
    where = "The others wait for rank 1, which is in its data loader, at data.py:12 in __getitem__."
    assert rules(read_one(tmp_path))[rule].message.endswith(where)


def test_no_rank_is_blamed_if_all_stand_alike(tmp_path):
    began = ago(1100)
    for rank in range(2):
        RankFile(tmp_path, began, rank, 2).train(100).stand(1000, IN_BACKWARD, 1)
    assert "Rank 0 waits for other ranks" in rules(read_one(tmp_path))["run-hung"].message


def test_a_rank_that_fell_silent_is_the_one_that_is_awaited(tmp_path):
    began = ago(1100)
    RankFile(tmp_path, began, 0, 2).train(100).stand(1000, IN_BACKWARD, 1)
    RankFile(tmp_path, began, 1, 2).train(91)
    assert "rank 1, which does not answer" in rules(read_one(tmp_path))["run-hung"].message


def test_a_wait_for_a_worker_is_not_put_down_to_a_line_of_the_script(tmp_path):
    frames = [*IN_THE_LOADER[:3], [f"{SITE}/torch/utils/data/dataloader.py", 1, "_try_get_data"]]
    RankFile(tmp_path, ago(1100)).train(100).stand(1000, frames)
    assert (
        "It waits for a worker of its data loader" in rules(read_one(tmp_path))["run-hung"].message
    )


@pytest.mark.parametrize(
    ("nans", "severity", "onset"),
    [({15}, "warning", 15), (range(97, 101), "warning", 97), ({15, *range(96, 101)}, "error", 96)],
)
def test_a_nan_on_any_rank_is_flagged_though_the_log_hides_it(tmp_path, nans, severity, onset):
    began = ago(100)
    RankFile(tmp_path, began, 0, 2).train(100)
    RankFile(tmp_path, began, 1, 2).train(100, nans=nans)
    finding = rules(read_one(tmp_path))["nan-loss"]
    assert (finding.severity, finding.first_step) == (severity, onset)


def test_a_checkpoint_from_the_step_before_the_first_nan_is_not_called_healthy(tmp_path):
    began = ago(100)
    for step in (30, 60):
        save(tmp_path, entries(step), at=began + step)
    RankFile(tmp_path, began).train(100, nans=range(61, 101))
    assert rules(read_one(tmp_path))["nan-loss"].checkpoint_before.name == "checkpoint-30"


@pytest.mark.parametrize(("share", "said"), [(0.39, None), (0.41, "41% of each step")])
def test_the_slowest_loader_gives_the_share_of_starving(tmp_path, share, said):
    began = ago(100)
    RankFile(tmp_path, began, 0, 2).train(100)
    RankFile(tmp_path, began, 1, 2).train(100, data=share)
    finding = rules(read_one(tmp_path)).get("gpu-starved")
    assert (finding and finding.message[:16]) == said


def test_the_exception_of_another_rank_is_the_crash(tmp_path):
    began = ago(150)
    RankFile(tmp_path, began, 0, 2).train(95)
    RankFile(tmp_path, began, 1, 2).train(95).write("end", how="raised", traceback=OOM)
    report = read_one(tmp_path)
    assert report.status.state == "crashed"
    assert "memory" in rules(report)["run-crashed"].message


def test_a_requested_stop_is_no_finish_though_the_trainer_sums_up(tmp_path):
    file = RankFile(tmp_path, ago(200), control=True).train(100)
    save(tmp_path, entries(100), at=file.now)
    file.write("entry", entry={"train_runtime": 100.0, "train_loss": 2.0, "step": 100})
    file.write("end", how="stopped")
    report = read_one(tmp_path)
    assert (report.status.state, list(rules(report))) == ("stopped", ["run-stopped"])
    assert (report.findings[0].severity, "by request" in report.findings[0].message) == (
        "note",
        True,
    )


def test_a_resume_cuts_the_history_before_it_has_logged(tmp_path):
    began = ago(500)
    save(tmp_path, entries(50), at=began + 50)
    RankFile(tmp_path, began).train(90).write("end", how="raised", traceback=OOM)
    RankFile(tmp_path, ago(5), step=50).train(55)
    report = read_one(tmp_path)
    assert (report.status.state, report.run.step) == ("running", 55)
    assert steps(report) == [10, 20, 30, 40, 50]


def test_a_recording_and_its_console_are_one_start(tmp_path):
    file = RankFile(tmp_path, ago(100)).train(100)
    write_console(tmp_path, entries(100), at=file.now)
    report = read_one(tmp_path)
    assert len(attempts_of(report)) == 1
    assert report.run.metrics["loss"].values.tolist() == [one["loss"] for one in entries(100)]


def test_an_old_recording_says_nothing_of_a_later_start_without_one(tmp_path):
    RankFile(tmp_path, ago(900), control=True).train(50).write("end", how="stopped")
    save(tmp_path, entries(200), at=ago(5))
    assert read_one(tmp_path).status.state == "running"


DAMAGE = {
    "not JSON": (b"\x00\xff garbage\n", "line 5 is damaged"),
    "a list": (b"[1]\n", "line 5 is damaged"),
    "a wrong field": (b'{"type": "nan", "time": 1, "step": "x"}\n', "line 5 is damaged"),
    "no time": (b'{"type": "nan", "time": NaN, "step": 3}\n', "line 5 is damaged"),
    "milliseconds": (b'{"type": "nan", "time": 1700000003000, "step": 3}\n', "line 5 is damaged"),
    "an unknown type": (b'{"type": "weather", "time": 1700000003}\n', None),
    "empty lines": (b"\r\n\n", None),
}


@pytest.mark.parametrize(("inserted", "said"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_line_is_named_and_the_rest_is_read(tmp_path, inserted, said):
    path = RankFile(tmp_path, THEN).train(30).path
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([*lines[:4], inserted, *lines[4:]]))
    report = read_one(tmp_path)
    assert steps(report) == [10, 20, 30]
    found = [(one.path, one.message[:17]) for one in report.run.problems]
    assert found == ([(path, said)] if said else [])


def test_a_cut_last_line_is_named(tmp_path):
    path = RankFile(tmp_path, THEN).train(30).path
    path.write_bytes(path.read_bytes()[:-9])
    report = read_one(tmp_path)
    assert steps(report) == [10, 20, 30]
    assert "is cut short" in report.run.problems[0].message


def test_a_later_version_is_named_and_read_as_far_as_it_can_be(tmp_path):
    RankFile(tmp_path, THEN, version=2).train(30)
    report = read_one(tmp_path)
    assert steps(report) == [10, 20, 30]
    assert "version 2" in report.run.problems[0].message


def test_a_stored_recording_of_version_1_opens_whole():
    report = read_one(STORED)
    run, ranks = report.run, report.run.find(Ranks)
    assert (report.status.state, run.step, run.max_steps, run.problems) == ("stopped", 47, 1000, ())
    assert (run.host, run.arguments["logging_steps"], len(ranks.ranks)) == ("node-2", 10, 2)
    assert steps(report) == steps(report, "grad_norm") == [10, 20, 30, 40]
    assert run.metrics["grad_norm"].values[-1] == 0.5838873982429504
    assert rules(report)["nan-loss"].first_step == 15
    assert "by request" in rules(report)["run-stopped"].message
    assert (ranks.first.replies, ranks.first.last_reply.step) == (2, 47)
    assert step_shares(ranks.first).keys() == {"data", "compute", "optimizer", "other"}


def test_the_stacks_of_a_stored_recording_name_its_sleeping_loader(tmp_path):
    (tmp_path / "_tsmon").mkdir()
    for stored in STORED.glob("_tsmon/*"):
        before, stack, after = stored.read_text().rpartition('{"type": "stack"')
        (tmp_path / "_tsmon" / stored.name).write_text(before + stack + after.splitlines()[0])
    where = "rank 1, which is in its data loader, at train.py:36 in __getitem__"
    assert where in whereabouts(read_one(tmp_path).run)


def test_a_gpu_that_one_sample_lacks_keeps_its_series(tmp_path):
    RankFile(tmp_path, 1e9).train(30, gpu=GPU).train(33)
    assert read_one(tmp_path).run.find(Ranks).first.usage.gpu_indexes == [0]
