import numpy as np
import pytest

import tsmon
from tests.support.builders import SAMPLES


def test_three_lines_give_arrays_and_findings():
    path = next(path for path in tsmon.find_runs(SAMPLES) if path.name == "nan_hidden")
    run = tsmon.load_run(path)
    assert (run.name, run.path, run.step, run.max_steps) == ("nan_hidden", path, 300, 300)
    assert np.array_equal(run.metrics["loss"].steps, np.arange(5, 301, 5))
    assert run.metrics["loss"].values[-1] == 0
    root = tsmon.diagnose(run)[0]
    assert (root.rule, root.first_step, root.checkpoint_before) == (
        "zero-loss",
        170,
        path / "checkpoint-100",
    )


def test_what_is_not_one_readable_run_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        tsmon.load_run(tmp_path / "nothing")
    with pytest.raises(ValueError, match="holds 10 runs"):
        tsmon.load_run(SAMPLES)
    (tmp_path / "trainer_state.json").write_text("[]")
    with pytest.raises(ValueError, match=r"trainer_state\.json: JSON, but not a Trainer state"):
        tsmon.load_run(tmp_path)


def test_the_public_names_are_these():
    assert tsmon.__all__ == ["diagnose", "find_runs", "load_run", "record"]


def test_a_path_that_is_not_there_is_no_empty_folder(tmp_path):
    assert tsmon.find_runs(tmp_path) == []
    with pytest.raises(ValueError, match="no run found"):
        tsmon.load_run(tmp_path)
    with pytest.raises(FileNotFoundError):
        tsmon.find_runs(tmp_path / "nothing")
