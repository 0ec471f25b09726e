"""From processes to jobs, and from what a job says to its settings."""

import os
import shlex
from pathlib import Path

import pytest

from tsmon.formats.launch.job_settings import from_config, from_script, from_words
from tsmon.machine import processes
from tsmon.machine.processes import ProcessTable, Python
from tsmon.sources.jobs.launch_config import JobFiles, launch_config_of
from tsmon.sources.jobs.launches import command_in, launches
from tsmon.storage.store import Store

SHELL = 99


def found(*rows):
    """Each row is a parent and a command line. The ids count from 1; SHELL is a child of 1."""
    pythons = [
        Python(pid, parent, float(pid), tuple(shlex.split(line)))
        for pid, (parent, line) in enumerate(rows, 1)
    ]
    groups = launches(pythons, {SHELL: 1}.get)
    return {launch.top.pid: [rank.pid for rank in launch.ranks] for launch in groups}


@pytest.mark.parametrize(
    "launcher",
    [
        "python /env/bin/torchrun --nproc_per_node 2 train.py",
        "python -m torch.distributed.run train.py",
        "python /env/bin/accelerate launch train.py",
        "python /env/bin/llamafactory-cli train a.yaml",
        "python /env/bin/swift sft",
        "python /env/bin/axolotl train a.yaml",
        "python /env/bin/trl sft",
    ],
)
def test_a_launcher_its_ranks_and_their_workers_are_one_job(launcher):
    rank = "python -u train.py"
    spawned = "python -c 'from multiprocessing.spawn import spawn_main'"
    assert found((0, launcher), (1, rank), (SHELL, rank), (2, rank), (3, spawned)) == {1: [2, 3]}


def test_the_helper_of_datasets_is_no_rank_of_a_framework():
    tracker = "python -c 'from multiprocess.resource_tracker import main'"
    assert found((0, "python /env/bin/llamafactory-cli train"), (1, tracker)) == {1: [1]}


def test_deepspeed_has_two_launchers():
    rows = [
        (0, "python /env/bin/deepspeed t.py"),
        (1, "python -u -m deepspeed.launcher.launch t.py"),
    ]
    assert found(*rows, (2, "python t.py --rank=0"), (2, "python t.py --rank=1")) == {1: [3, 4]}


def test_the_children_of_a_sweeps_driver_are_jobs_of_their_own():
    rows = (0, "python sweep.py"), (1, "python train.py 1"), (1, "python train.py 2")
    assert found(*rows) == {1: [1], 2: [2], 3: [3]}


def test_a_process_that_hides_its_words_is_no_error():
    assert found((0, ""), (0, "python"), (0, "python -X"), (0, "python -m")) == {
        pid: [pid] for pid in (1, 2, 3, 4)
    }


def test_processes_that_vanish_or_are_anothers_are_passed_over(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(processes, "all_pids", lambda: [2**22 + 1, os.getpid()])
        assert ProcessTable().pythons(0) == []
    own = os.getpid()
    monkeypatch.setattr(os, "getpid", lambda: 0)
    assert own in [python.pid for python in ProcessTable().pythons(0)]
    monkeypatch.setattr(os, "getuid", lambda uid=os.getuid(): uid + 1)  # noqa: B008
    assert own not in [python.pid for python in ProcessTable().pythons(0)]


def test_only_listed_names_are_kept_of_an_environment():
    assert "PATH" not in processes.environment(os.getpid())


def launch_config(folder, line, started_at=2e9):
    return launch_config_of(command_in(shlex.split(line)), JobFiles(Store(), folder, started_at))


@pytest.mark.parametrize(
    ("line", "trains"),
    [
        ("python /env/bin/llamafactory-cli train job.yaml", True),
        ("python /env/bin/llamafactory-cli chat job.yaml", False),
        ("python /env/bin/swift sft --config job.yaml", True),
        ("python /env/bin/swift infer --config job.yaml", False),
        ("python -m axolotl.cli.train job.yaml", True),
        ("python /env/bin/trl dpo --config=job.yaml", True),
    ],
)
def test_a_frameworks_command_trains_into_the_folder_of_its_config(tmp_path, line, trains):
    (tmp_path / "job.yaml").write_text("### output\noutput_dir: saves/a  # here\n", "utf-8-sig")
    stated = launch_config(tmp_path, line)
    assert (stated.uses_trainer, stated.output_dir) == (trains, tmp_path.resolve() / "saves/a")


def test_the_command_line_wins_and_a_file_that_was_edited_since_the_start_says_nothing(tmp_path):
    (tmp_path / "t.py").write_text("import transformers\nTrainingArguments('a', logging_steps=5)")
    assert launch_config(tmp_path, "python t.py").output_dir.name == "a"
    assert launch_config(tmp_path, "python t.py --output-dir /b").output_dir == Path("/b")
    edited = launch_config(tmp_path, "python t.py", started_at=1e9)
    assert (edited.uses_trainer, edited.output_dir, edited.arguments) == (True, None, {})


@pytest.mark.parametrize(
    ("script", "folder"),
    [
        ("TrainingArguments(output_dir='a')", "a"),
        ("OUT = 'a'\ntrl.SFTConfig(OUT)", "a"),
        ("TrainingArguments()", "trainer_output"),
        ("p.add_argument('-o', '--output_dir', default='a')\nTrainingArguments(x.output_dir)", "a"),
        ("TrainingArguments(**settings)", None),
        ("TrainingArguments(f'a/{seed}')", None),
        ("out = 'a'\nout += name\nTrainingArguments(out)", None),
        ("TrainingArguments('a')\nTrainingArguments('b')", None),
        ("print 'a'", None),
    ],
)
def test_the_output_folder_that_a_script_states(script, folder):
    assert from_script(script).settings.get("output_dir") == folder


def test_nothing_but_a_few_settings_is_kept():
    words = shlex.split("--hub_token abc --logging_steps 10 save_steps=2e2 --eval_steps hf_x")
    assert from_words(words) == {"logging_steps": 10, "save_steps": 200}
    assert from_config('{"token": "a", "training": {"output_dir": "b"}}') == {"output_dir": "b"}
    assert from_config("a: [") == from_config("!!python/object/apply:os.getpid []") == {}
