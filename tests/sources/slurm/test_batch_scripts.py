"""What is read of a batch script, which is never run."""

from pathlib import Path

import pytest

from tests.support.builders import THEN
from tsmon.formats.launch.slurm_files import Streams, file_names
from tsmon.formats.launch.slurm_tables import SlurmRow
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.sources.slurm.plans import Planner
from tsmon.storage.store import Store

TASK = SlurmJob("5_2", "9", "sft", "RUNNING", 2 * THEN, 2 * THEN, nodes="gpu[03-04,07],cpu1")
TRAINS = "python train.py --output_dir"


def plan(folder, script, command="{}/job.sbatch small", train="from trl import SFTTrainer", **row):
    for home in (folder, folder / "src"):
        home.mkdir(exist_ok=True)
        (home / "train.py").write_text(train)
    (folder / "job.sbatch").write_bytes(f"#!/bin/bash\n{script}\n".encode())
    row = SlurmRow(TASK, folder, command.format(folder), **row)
    return Planner(Store(), None).plan(row, 2 * THEN)


@pytest.mark.parametrize(
    ("script", "output_dir"),
    [
        (f"{TRAINS} out/$1-$SLURM_ARRAY_TASK_ID", "out/small-2"),
        (f'export OUT="out/${{2:-base}}"\r\nsrun -N2 {TRAINS} \\\r\n  "$OUT"\r', "out/base"),
        ("cd src && torchrun --nproc-per-node 8 train.py --output_dir=out", "src/out"),
        (f"srun bash -c '{TRAINS} out'", "out"),
        (f"# {TRAINS} old\necho {TRAINS} said\n{TRAINS} out", "out"),
        (f"{TRAINS} out/$(touch made)", None),
        (f"{TRAINS} $FROM_EXPORT", None),
        (f"for n in 1 2; do {TRAINS} out/$n; done", None),
        (f"if true; then OUT=a; fi; {TRAINS} $OUT", None),
        (f"cd $ELSEWHERE; {TRAINS} out", None),
        (f"{TRAINS} first\n{TRAINS} second", None),
    ],
)
def test_the_output_folder_is_known_only_where_the_text_fixes_it(tmp_path, script, output_dir):
    found = plan(tmp_path, script)
    assert found.uses_trainer
    assert found.output_dir == (output_dir and tmp_path / output_dir)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("line", "name"),
    [("sbatch -J x job.sbatch big", "big"), ("sbatch job.sbatch", "base"), ("", None)],
)
def test_only_the_submit_line_tells_the_arguments_that_squeue_leaves_out(tmp_path, line, name):
    found = plan(tmp_path, f"{TRAINS} ${{1:-base}}", "{}/job.sbatch", submit_line=line)
    assert found.output_dir == (name and tmp_path / name)


@pytest.mark.parametrize(
    ("script", "train"),
    [
        ("unsloth train --output-dir out", ""),
        ("trl distillation --output_dir out", ""),
        (f"{TRAINS} out", "import sentence_transformers as st\nst.SentenceTransformerTrainer()"),
    ],
)
def test_the_trainers_of_other_libraries_are_known(tmp_path, script, train):
    found = plan(tmp_path, script, train=train)
    assert (found.uses_trainer, found.output_dir) == (True, tmp_path / "out")


def test_a_tilde_in_the_output_folder_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert plan(tmp_path, f"{TRAINS}=~/out").output_dir == tmp_path / "home/out"


def test_a_console_that_the_script_redirects_is_read_too(tmp_path):
    found = plan(tmp_path, "python train.py 2>&1 | tee -a logs/$SLURM_JOB_ID.txt")
    assert found.logs == (tmp_path / "slurm-5_2.out", tmp_path / "logs/9.txt")


def test_the_files_of_a_forgotten_job_follow_from_its_line_and_its_script(tmp_path):
    script = "#SBATCH --output=a.out\n#SBATCH -e '%x.err' # -e no"
    line = "/usr/bin/sbatch -o %j.out job.sbatch"
    found = plan(tmp_path, script, "", submit_line=line, is_from_accounts=True)
    assert found.logs == (tmp_path / "9.out", tmp_path / "sft.err")


@pytest.mark.parametrize(
    ("train", "arguments"),
    [
        ('TrainingArguments("out")', {"save_steps": 500}),
        ('TrainingArguments("out", save_strategy="no")', {"save_strategy": "no"}),
        ('TrainingArguments("out", **settings)', {}),
    ],
)
def test_the_first_save_is_known_before_any_checkpoint(tmp_path, train, arguments):
    train = f"from transformers import TrainingArguments\n{train}"
    assert plan(tmp_path, "python train.py", train=train).arguments == arguments


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("", "slurm-5_2.out"),
        ("/project/slurm-9.out", "/project/slurm-5_2.out"),
        ("%j-%r-%b.out", "9-0-2.out"),
        ("%x-%j-%N.out", "sft-9-gpu03.out"),
        ("/logs/%u/%A_%3a-100%%", "/logs/me/5_002-100%"),
    ],
)
def test_a_pattern_is_filled_in_as_slurm_does(pattern, name):
    assert list(map(Path, file_names(Streams(pattern, pattern), TASK, "me"))) == [Path(name)]
