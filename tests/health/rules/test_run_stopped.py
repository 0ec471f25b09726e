from dataclasses import replace

import pytest

from tests.support.edges import either_side
from tests.support.findings import facts_of
from tests.support.live_runs import ALIVE, of_a_job
from tests.support.stated_reports import recorded, saved_at
from tsmon.model.evidence import Interruption, RequestedStop, Termination
from tsmon.model.evidence.slurm import Cancellation

GONE = replace(ALIVE, alive=False)


@either_side("silence", {86340: "warning", 86400: "note"})
def test_a_process_that_is_gone_is_old_news_after_a_day(silence, expected):
    found = of_a_job(life=GONE, silence=silence)["run-stopped"]
    assert (found.severity, "its process is gone" in found.message) == (expected, True)


def test_ctrl_c_is_a_note_that_promises_no_checkpoint():
    found = of_a_job(Interruption(), life=GONE)["run-stopped"]
    assert (found.severity, found.advice) == ("note", "No checkpoint to resume from was found.")


def test_sigterm_rules_out_the_kernels_killer():
    found = of_a_job(Termination(), life=GONE)["run-stopped"]
    assert "SIGTERM" in found.message
    assert "out-of-memory" not in found.advice


REQUEST, NONE_FOUND = RequestedStop(), "No checkpoint"
STOPS = {
    "with a save": ((REQUEST, recorded()), [saved_at(100)], "with a checkpoint.", "from it."),
    "with an older one": ((REQUEST,), [saved_at(50)], "request at step 100 of 1000.", "its last"),
    "with none": ((REQUEST,), [], "request at step 100 of 1000.", NONE_FOUND),
    "with NaN": ((REQUEST, recorded(nan_weights_step=9)), [saved_at(100)], "NaN weights.", "cause"),
    "cancelled": ((Cancellation(),), [saved_at(50)], "was cancelled.", "its last"),
    "Ctrl+C": ((Interruption(),), [saved_at(50, missing=("weights",))], "Ctrl+C.", NONE_FOUND),
}


@pytest.mark.parametrize(("evidence", "checkpoints", "how", "way_on"), STOPS.values(), ids=STOPS)
def test_a_stop_by_the_user_is_a_note_on_what_is_left(evidence, checkpoints, how, way_on):
    found = of_a_job(*evidence, life=GONE, checkpoints=tuple(checkpoints))["run-stopped"]
    assert facts_of(found) == ("note", None, 100, 100, "100 1000")
    assert (found.message.endswith(how), way_on in found.advice) == (True, True)


def test_a_process_that_vanished_may_have_met_the_kernels_killer():
    assert "out-of-memory" in of_a_job(life=GONE)["run-stopped"].advice
