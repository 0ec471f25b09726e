"""A recorded run's saves and stops, where no loss tells whose they are."""

import time

import pytest

from tests.support.builders import entries, read_one, save
from tests.support.recordings import RankFile
from tsmon.model.checkpoint import Lineage
from tsmon.model.report import State
from tsmon.model.restarts import attempts_of


@pytest.mark.parametrize(("saved_at", "lineage"), [(5, Lineage.OWN), (-900, Lineage.FOREIGN)])
def test_a_save_before_the_first_log_is_of_the_attempt_that_ran_then(tmp_path, saved_at, lineage):
    began = time.time() - 9
    save(tmp_path, entries(10), at=began + saved_at, log_history=[], global_step=5)
    RankFile(tmp_path, began).train(9)
    assert [checkpoint.lineage for checkpoint in read_one(tmp_path).run.checkpoints] == [lineage]


def test_a_requested_stop_stays_a_stop_after_a_resume(tmp_path):
    first = RankFile(tmp_path, time.time() - 900, control=True).train(50)
    first.write("entry", entry={"step": 50, "train_runtime": 50.0, "train_loss": 2.0})
    first.write("end", how="stopped")
    RankFile(tmp_path, time.time() - 30, step=50).train(80)
    assert [attempt.ending for attempt in attempts_of(read_one(tmp_path))] == [State.STOPPED, None]
