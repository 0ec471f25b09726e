"""What is made of the GPUs in a recording."""

import time

import pytest

from tests.support.builders import read_one, rules
from tests.support.recordings import GPU, RankFile
from tsmon.model.evidence.machine import Usage
from tsmon.output.machine import machine_lines


def machine_text(folder):
    lines = machine_lines(read_one(folder).run, 300)
    return " ".join(span.text for line in lines for span in line)


@pytest.mark.parametrize(
    ("uuids", "indexes"), [("ab", [0, 1]), ("aa", [0]), (("", ""), [0, 1])], ids=str
)
def test_cards_with_one_index_are_told_apart(tmp_path, uuids, indexes):
    began = time.time() - 20
    for rank, uuid in enumerate(uuids):
        RankFile(tmp_path, began, rank, 2).train(20, gpu=GPU | {"uuid": uuid})
    assert [gpu.index for gpu in read_one(tmp_path).run.find(Usage).gpus] == indexes


@pytest.mark.parametrize(("load", "is_starved"), [(80, True), (81, False)])
def test_a_busy_gpu_does_not_wait_for_data(tmp_path, load, is_starved):
    gpu = GPU | {"utilization_percent": load}
    RankFile(tmp_path, time.time() - 60).train(60, data=0.9, gpu=gpu)
    assert ("gpu-starved" in rules(read_one(tmp_path))) == is_starved


def test_the_peak_is_the_largest_sample_and_a_silent_driver_leaves_no_load(tmp_path):
    file = RankFile(tmp_path, time.time() - 30).train(30, gpu=GPU)
    file.write("usage", cpu_seconds=1, peak_gpu_bytes=10**9)
    text = machine_text(tmp_path)
    assert ("peak GPU memory 58" in text, "H100" in text, "97%" in text) == (True, True, False)


def test_deepspeeds_optimizer_counts_with_compute_and_a_missing_gpu_is_explained(tmp_path):
    RankFile(tmp_path, time.time() - 30, arguments={"deepspeed": "zero.json"}).train(30)
    text = machine_text(tmp_path)
    assert "10% data, 90% compute and optimizer" in text
    assert "has read no GPU" in text
