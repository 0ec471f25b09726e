from tests.support.builders import THEN
from tests.support.edges import either_side
from tests.support.live_runs import of_a_job
from tsmon.model.evidence.job import NoConsoleReason


def test_a_bare_terminal_is_named():
    found = of_a_job(job={"no_console_reason": NoConsoleReason.BARE_TERMINAL})["console-hidden"]
    assert "neither tmux nor screen" in found.message


@either_side("step", {600: False, 601: True})
def test_a_buffer_is_blamed_once_an_entry_is_overdue(step, expected):
    assert ("console-hidden" in of_a_job(job={"is_buffered": True}, step=step)) == expected


def test_a_job_that_has_ended_hides_nothing():
    job = {"no_console_reason": NoConsoleReason.NOWHERE, "ended_at": THEN}
    assert "console-hidden" not in of_a_job(job=job)
