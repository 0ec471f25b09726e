from dataclasses import replace

from tests.support.edges import either_side
from tests.support.live_runs import ALIVE, of_a_job
from tsmon.model.evidence import Interruption, Termination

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
