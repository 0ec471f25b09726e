"""A folder that is trained into again with the same seed, and runs whose end is unknown."""

import time

import pytest

from tests.support.builders import THEN, entries, read_one, save, with_evals


@pytest.mark.parametrize(
    ("last_step", "seconds_later", "step"),
    [(1000, 7200, 200), (1000, 60, 1000), (900, 7200, 900)],
    ids=["a rerun", "a copy out of order", "a slow copy of an unfinished run"],
)
def test_an_early_save_long_after_the_finish_is_a_rerun(tmp_path, last_step, seconds_later, step):
    save(tmp_path, entries(800), at=THEN - 100)
    save(tmp_path, entries(last_step), at=THEN)
    save(tmp_path, entries(200), at=THEN + seconds_later)
    run = read_one(tmp_path).run
    assert (run.step, run.finished) == (step, step == 1000)


@pytest.mark.parametrize(("runtime", "later", "step"), [(2.6, 60, 200), (2.5, 7200, 1000)])
def test_the_time_of_an_evaluation_tells_a_rerun_from_a_copy(tmp_path, runtime, later, step):
    save(tmp_path, with_evals(entries(1000), eval_loss=[1.0], eval_runtime=[2.5]), at=THEN)
    again = with_evals(entries(200), eval_loss=[1.0], eval_runtime=[runtime])
    save(tmp_path, again, at=THEN + later)
    assert read_one(tmp_path).run.step == step


@pytest.mark.parametrize(("last_step", "is_said"), [(200, True), (1000, False)])
def test_check_says_that_an_unfinished_run_has_no_process(tmp_path, tsmon, last_step, is_said):
    save(tmp_path, entries(100), at=time.time() - 150)
    save(tmp_path, entries(last_step), at=time.time() - 60)
    result = tsmon("check", tmp_path)
    assert (result.status, "No process was found for 1 unfinished run" in result.out) == (
        0,
        is_said,
    )
