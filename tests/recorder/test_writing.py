"""The recorder's own parts, with no Trainer."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter, deque
from enum import Enum
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.builders import wait_for
from tsmon.recorder import control, faults, journal
from tsmon.recorder.control import Control
from tsmon.recorder.journal import Journal
from tsmon.recorder.phases import PhaseTracker
from tsmon.recorder.rank_files import RankFiles
from tsmon.recorder.setup_record import arguments_of
from tsmon.recorder.usage import Meter


@pytest.fixture(autouse=True)
def nothing_said_yet(monkeypatch):
    monkeypatch.setattr(faults, "_said", set())


def journal_at(path, actions=(), make_folder=lambda folder: None):
    return Journal(str(path), lambda folder: make_folder(folder) or 0o600, actions)


def written(path):
    return [json.loads(line)["step"] for line in path.read_text().splitlines()]


def test_a_full_disk_gives_one_warning_and_loses_no_byte(tmp_path, monkeypatch, capfd):
    room, refusals = [30], []

    def write(descriptor, data):
        if not room[0]:
            refusals.append(descriptor)
            raise OSError(errno.ENOSPC, "No space left on device")
        count = os.write(descriptor, data[: room[0]])
        room[0] -= count
        return count

    monkeypatch.setattr(journal, "os", SimpleNamespace(**(vars(os) | {"write": write})))
    book = journal_at(tmp_path / "file")
    for step in range(3):
        book.write("nan", step=step)
    wait_for(lambda: len(refusals) > 1)
    room[0] = 10_000
    book.close()
    wait_for(lambda: (tmp_path / "file").read_text().count("\n") == 3)
    assert written(tmp_path / "file") == [0, 1, 2]
    assert capfd.readouterr().err.count("/file: No space left on device. Training goes on.") == 1


def test_a_stalled_mount_holds_up_neither_a_step_nor_the_end(tmp_path, monkeypatch, capfd):
    mount = threading.Event()

    def make_folder(folder):
        mount.wait()

    monkeypatch.setattr(journal, "_STALL_SECONDS", -1)
    monkeypatch.setattr(journal, "_FLUSH_SECONDS", 0)
    book = journal_at(tmp_path / "file", make_folder=make_folder)
    for step in range(3):
        book.write("nan", step=step)
    book.close()
    assert capfd.readouterr().err.count("/file does not answer") == 1
    mount.set()
    wait_for(lambda: (tmp_path / "file").exists() and len(written(tmp_path / "file")) == 3)


def test_only_a_request_to_this_very_start_is_taken(tmp_path):
    for name in ("earlier.stop", "now.save"):
        (tmp_path / name).touch()
    book = journal_at(tmp_path / "now.jsonl", ("save", "stop"))
    book.write("start")
    wait_for(lambda: book.requests)
    book.close()
    assert list(book.requests) == ["save"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["earlier.stop", "now.jsonl"]


class Store(Counter):
    def add(self, key, amount):
        self[key] += amount
        return self[key]

    def __bool__(self):
        return True


def controls(monkeypatch, present, ranks, requests, refusals):
    store = Store()
    monkeypatch.setattr(control, "_default_store", lambda: store)
    monkeypatch.setattr(control, "_trainings", iter([0] * present))
    queues = [requests, *(deque() for _ in range(present - 1))]
    return [Control(ranks, queue, lambda *said: refusals.append(said)) for queue in queues]


@pytest.mark.parametrize("order", [1, -1], ids=["first rank ahead", "first rank behind"])
def test_all_ranks_act_at_the_same_step(monkeypatch, order):
    ranks = controls(monkeypatch, 3, 3, deque(["save", "save", "stop"]), [])
    acts = [{rank.action_after(step) for rank in ranks[::order]} for step in range(1, 8)]
    assert acts == [{None}, {"save"}, {None}, {"save"}, {None}, {"stop"}, {None}]


def test_a_request_is_refused_if_a_rank_lacks_the_recorder(monkeypatch):
    refusals = []
    (first,) = controls(monkeypatch, 1, 2, deque(["save"]), refusals)
    assert [first.action_after(step) for step in (1, 2)] == [None, None]
    assert refusals == [("save", "only 1 of its 2 ranks run under --control")]


def test_each_gap_between_events_is_put_down_to_its_use(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("time.perf_counter", lambda: clock.now)
    progress, phases = PhaseTracker(), []
    for seconds, event, due in [
        (100, "on_step_begin", ""),
        (4, "on_pre_optimizer_step", ""),
        (1, "on_step_end", "evaluate save"),
        (30, "on_evaluate", "save"),
        (7, "on_save", ""),
        (2, "on_step_begin", ""),
    ]:
        clock.now += seconds
        flags = SimpleNamespace(should_evaluate="evaluate" in due, should_save="save" in due)
        progress.move(event, 1, flags, clock.now)
        phases.append(progress.phase)
    spent = {"data": 2, "compute": 4, "optimizer": 1, "evaluating": 30, "saving": 7, "other": 0}
    assert progress.fields()["seconds"] == spent
    assert phases == ["training", "training", "evaluating", "saving", "training", "training"]


def test_no_secret_among_the_arguments_is_recorded():
    given = SimpleNamespace(seed=1, hub_token="hf_secret", deepspeed={"password": "secret"})
    assert arguments_of(given)["seed"] == 1
    assert "secret" not in json.dumps(arguments_of(given))


@pytest.mark.parametrize("is_in_use", [False, True])
def test_cuda_is_asked_only_once_the_job_has_used_it(monkeypatch, is_in_use):
    cuda = SimpleNamespace(is_initialized=lambda: is_in_use)
    if is_in_use:
        cuda.current_device, cuda.get_device_properties = lambda: 1, lambda _: None
        cuda.max_memory_allocated = {1: 5000}.get
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    assert Meter().sample().get("peak_gpu_bytes") == (5000 if is_in_use else None)


def tsmon_run(*command, **variables):
    words = [sys.executable, "-m", "tsmon", "run", "--", *command]
    return subprocess.run(words, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -PIPE $$"], -signal.SIGPIPE),
        (["no-such-command"], 127),
        ([os.devnull], 126),
        ([], 2),
    ],
)
def test_the_command_keeps_its_status_and_signals(command, status):
    result = tsmon_run(*command)
    assert result.returncode == status
    assert "Traceback" not in result.stderr


def test_the_jobs_own_sitecustomize_and_path_stay_as_they_were(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'theirs'")
    program = (
        "import sys, sitecustomize; print(sitecustomize.mark, sys.path, 'tsmon' in sys.modules)"
    )
    variables = {"PYTHONPATH": str(tmp_path)}
    plain = subprocess.check_output([sys.executable, "-c", program], env=os.environ | variables)
    assert tsmon_run(sys.executable, "-c", program, **variables).stdout == plain.decode()


def test_a_trainer_that_cannot_be_hooked_gives_one_warning(tmp_path):
    (tmp_path / "transformers").mkdir()
    (tmp_path / "transformers" / "__init__.py").touch()
    (tmp_path / "transformers" / "trainer.py").write_text("print('imported')")
    result = tsmon_run(
        sys.executable, "-c", "import transformers.trainer", PYTHONPATH=str(tmp_path)
    )
    assert (result.returncode, result.stdout) == (0, "imported\n")
    assert result.stderr.count("tsmon: cannot record this Trainer") == 1


def test_an_option_that_bypasses_the_recorder_is_named():
    result = tsmon_run(sys.executable, "-I", "-c", "pass")
    assert (result.returncode, "will not be recorded" in result.stderr) == (0, True)


def test_a_file_that_the_user_has_deleted_is_not_made_again(tmp_path):
    book = journal_at(tmp_path / "file")
    book.write("nan", step=1)
    book.close()
    wait_for((tmp_path / "file").exists)
    (tmp_path / "file").unlink()
    book.write("nan", step=2)
    book.close()
    wait_for(lambda: faults._said or (tmp_path / "file").exists())
    assert not (tmp_path / "file").exists()


def test_a_recording_is_masked_and_no_more_open_than_its_output_folder(tmp_path):
    (tmp_path / "out").mkdir(0o700)
    token = f"hf_{'a1' * 17}"
    book = RankFiles(str(tmp_path / "out"), 0, "record", is_trial=False).journal
    book.write("setup", model={"names": [f"https://me:{token}@x.example"]}, folder=tmp_path / token)
    book.close()
    [path] = wait_for(lambda: list(tmp_path.glob("out/_tsmon/*")))
    assert token not in wait_for(path.read_text)
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_all_ranks_abort_when_the_first_has_found_nan_weights(monkeypatch):
    refusals = []
    ranks = controls(monkeypatch, 2, 2, deque(["save", "stop"]), refusals)
    acts = [
        {rank.action_after(step, is_ruined=rank is ranks[0]) for rank in ranks}
        for step in (1, 2, 3)
    ]
    assert acts == [{None}, {None}, {control.ABORT}]
    assert refusals == [("save", "its weights are NaN")]


def test_a_stop_with_no_save_is_refused_under_the_name_of_its_request(monkeypatch):
    refusals = []
    (first,) = controls(monkeypatch, 1, 2, deque(["stop"]), refusals)
    assert first.action_after(1, is_ruined=True) is None
    assert [request for request, _ in refusals] == ["stop"]


def test_values_without_a_json_form_are_written_plainly_or_not_at_all(tmp_path):
    class Strategy(str, Enum):  # noqa: UP042
        STEPS = "steps"

    book, folder = journal_at(tmp_path / "file"), "/out/password=hunter2"
    fields = {
        "strategy": Strategy.STEPS,
        "names": {"v", "q"},
        "rate": np.float32(0.5),
        "other": book,
    }
    book.write(
        "setup",
        {"output_dir": folder},
        **fields,
        copies=(folder, {"path": Path(folder), (1, 2): 3}),
    )
    book.close()
    record = json.loads(
        wait_for(lambda: (tmp_path / "file").exists() and (tmp_path / "file").read_text())
    )
    assert record.pop("time") == pytest.approx(time.time(), abs=600)
    assert record == {
        "type": "setup",
        "output_dir": folder,
        "strategy": "steps",
        "names": ["q", "v"],
        "rate": 0.5,
        "other": None,
        "copies": ["/out/password=***", {"path": "/out/password=***"}],
    }


def test_a_rank_counts_its_events_since_the_end_of_a_step_but_not_its_logs():
    progress, counts = PhaseTracker(), []
    flags = SimpleNamespace(should_evaluate=False, should_save=False)
    for event in ("on_step_begin", "on_substep_end", "on_log", "on_step_end", "on_save"):
        progress.move(event, 1, flags, 0)
        counts.append(progress.fields()["events"])
    assert counts == [1, 2, 2, 0, 1]
