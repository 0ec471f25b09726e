from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.remote import LOST_SECONDS, Remote
from tsmon.model.report import ENDED, State, Status
from tsmon.model.run import Run

NAME = "host-lost"

PAGE = f"""
The connection to the run's host has been down for a while.

Why it matters: Nothing that happens to the run meanwhile is seen or alerted.

Fires on: A run on a `HOST:PATH` that was live when the link dropped, after {LOST_SECONDS // 60}
minutes without a new connection. The run keeps its state, since it may still be training.

Stays quiet on: Shorter breaks, during which the table shows `stale`.

What to do: Try `ssh HOST`. A rented machine may have been taken back.
"""


@run_rule(NAME, "warning", PAGE, is_about_the_link=True)
def host_lost(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a run that was live when its host stopped answering."""
    remote = run.find(Remote)
    was_live = status.state not in (*ENDED, State.UNFINISHED, State.UNREADABLE)
    if remote and remote.is_lost and was_live:
        message = f"{remote.host} has not answered for over {LOST_SECONDS // 60} minutes."
        advice = f"The run may still be training. Try `ssh {remote.host}`; tsmon keeps trying too."
        yield Detection.at(run.step, message, advice)
