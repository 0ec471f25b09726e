from tests.support.builders import THEN
from tests.support.edges import either_side
from tests.support.live_runs import of_a_job
from tsmon.model.evidence.job import NoConsoleReason
from tsmon.model.recording import CONSOLE, EVENTS, NO_STATE, STATE, Recording


def test_a_bare_terminal_is_named():
    found = of_a_job(job={"no_console_reason": NoConsoleReason.BARE_TERMINAL})["console-hidden"]
    assert "neither tmux nor screen" in found.message


@either_side("step", {600: False, 601: True})
def test_a_buffer_is_blamed_once_an_entry_is_overdue(step, expected):
    assert ("console-hidden" in of_a_job(job={"is_buffered": True}, step=step)) == expected


def test_a_job_that_has_ended_hides_nothing():
    job = {"no_console_reason": NoConsoleReason.NOWHERE, "ended_at": THEN}
    assert "console-hidden" not in of_a_job(job=job)


@either_side("logged", {50: False, 40: True})
def test_an_event_file_makes_up_for_the_console_unless_a_save_is_ahead_of_it(logged, expected):
    steps = {EVENTS: logged, STATE: 50, NO_STATE: 20, CONSOLE: 100}
    logs = tuple(Recording(kind, reported_step=step) for kind, step in steps.items())
    found = of_a_job(job={"no_console_reason": NoConsoleReason.NOWHERE}, recordings=logs)
    assert ("console-hidden" in found) == expected
