"""What tells runs apart."""

from pathlib import Path

import pytest

from tsmon.model.run_id import RunId
from tsmon.remote.places import format_place, parse_place

FOLDER = RunId("files", Path("/outputs/a"))
SECOND_TRAINING = RunId("process", Path("/proc/7/2"))


@pytest.mark.parametrize("host", [None, "box"])
@pytest.mark.parametrize(
    "run_id", [FOLDER, RunId.of_slurm_job("5_0"), RunId.of_process(7), SECOND_TRAINING]
)
def test_a_remembered_run_is_found_again(run_id, host):
    run_id = run_id._replace(host=host)
    assert parse_place(format_place(run_id)) == run_id


def test_only_runs_in_one_folder_of_one_host_are_neighbours():
    assert FOLDER.parent == RunId("files", Path("/outputs"))
    assert FOLDER.parent != FOLDER._replace(host="box").parent
    assert RunId.of_slurm_job("100").parent is RunId.of_process(7).parent is None
