import os
import pickle
import shutil
import zipfile
from argparse import Namespace

import pytest

from tests.support.builders import SAMPLES, entries, read_one, save
from tsmon.formats.checkpoint.training_args import read_training_args

TOKEN = "hf_" + "s3cret" * 6


def write_arguments(path, thing):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("training_args/data.pkl", pickle.dumps(thing, protocol=2))


def test_a_real_file_is_read_without_torch():
    path = SAMPLES / "linear_warmup/checkpoint-100/training_args.bin"
    arguments = read_training_args(path.read_bytes())
    assert (arguments["lr_scheduler_type"], arguments["save_steps"], arguments["fp16"]) == (
        "linear",
        100,
        False,
    )


@pytest.mark.parametrize(
    ("name", "value"), [("COSINE", "cosine"), ("REDUCE_ON_PLATEAU", "reduce_lr_on_plateau")]
)
def test_an_enum_that_was_pickled_by_its_name(tmp_path, name, value):
    class Member:
        def __reduce__(self):
            return getattr, (Namespace, name)

    write_arguments(path := tmp_path / "training_args.bin", Namespace(lr_scheduler_type=Member()))
    assert read_training_args(path.read_bytes())["lr_scheduler_type"] == value


def test_nothing_in_the_pickle_is_executed(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    write_arguments(
        path := tmp_path / "training_args.bin", Namespace(learning_rate=0.5, optim=Trap())
    )
    assert read_training_args(path.read_bytes())["learning_rate"] == 0.5
    assert not (tmp_path / "sprung").exists()


def test_no_secret_leaves_the_reader(tmp_path):
    secrets = Namespace(
        hub_token=TOKEN, api_key=TOKEN, output_dir=f"s3://user:{TOKEN}@bucket", optim=TOKEN, seed=3
    )
    write_arguments(save(tmp_path, entries(100)) / "training_args.bin", secrets)
    arguments = read_one(tmp_path).run.arguments
    assert arguments["seed"] == 3
    assert "s3cret" not in repr(arguments)


def test_a_file_that_cannot_be_read_costs_only_the_arguments(tmp_path):
    checkpoint = save(tmp_path, entries(100))
    (checkpoint / "training_args.bin").write_bytes(b"PK\x03\x04 cut")
    (checkpoint / "adapter_config.json").write_text(
        '{"r": 8, "base_model_name_or_path": "org/model"}'
    )
    run = read_one(tmp_path).run
    assert (run.step, run.arguments["lora_r"], run.arguments["model"]) == (100, 8, "org/model")
    assert [problem.path.name for problem in run.problems] == ["training_args.bin"]


def test_events_give_the_arguments_before_any_checkpoint(tmp_path):
    shutil.copytree(SAMPLES / "linear_warmup/runs", tmp_path / "runs")
    assert read_one(tmp_path).run.arguments["lr_scheduler_type"] == "linear"
