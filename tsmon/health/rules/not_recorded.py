from collections.abc import Iterator

from tsmon.health.rule import Detection, run_rule
from tsmon.model.evidence.job import Job, Recorder
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.report import Status
from tsmon.model.run import Run

# A resume can take this long to begin its recording.
GRACE_SECONDS = 60

PAGE = f"""
The job was started with `tsmon run`, but the recorder is not in it.

Why it matters: Only its console and its saves are seen, and it cannot be asked to save or stop.

Fires on: A live job on this host whose Python has `-I`, `-E` or `-S`, or whose `PYTHONPATH` was
replaced after `tsmon run`. Also one that has trained for {GRACE_SECONDS} seconds with no recording.

What to do: Drop that option, or write `PYTHONPATH=.:$PYTHONPATH`. Or call `tsmon.record()` in the
script.
"""


@run_rule("not-recorded", "note", PAGE)
def not_recorded(run: Run, status: Status) -> Iterator[Detection]:
    """Flag a live job that was started with `tsmon run`, but writes no recording."""
    job = run.find(Job)
    if job is None or job.ended_at is not None or run.find(Ranks):
        return
    if job.recorder is Recorder.BYPASSED:
        message = (
            "`tsmon run` cannot record this job: its Python has -I, -E or -S, or its PYTHONPATH "
            "was replaced."
        )
        advice = "Next time leave those options out, and add to PYTHONPATH instead of replacing it."
        yield Detection.at(run.step, message, advice)
    elif job.recorder is Recorder.EXPECTED and _has_trained_a_while(run, job, status):
        message = "The job was started with `tsmon run`, but has written no recording."
        advice = (
            "Look for a line from tsmon in its console, or for another sitecustomize.py. A trainer "
            "that never calls `Trainer.train`, such as TRL's PPO, cannot be recorded."
        )
        yield Detection.at(run.step, message, advice)


def _has_trained_a_while(run: Run, job: Job, status: Status) -> bool:
    age = (run.wrote_at or 0) - job.started_at
    return not run.starting and min(age, status.elapsed or 0) > GRACE_SECONDS
