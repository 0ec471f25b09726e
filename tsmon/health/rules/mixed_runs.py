from collections.abc import Iterator

from tsmon.health.resume import newest_numbered
from tsmon.health.rule import Detection, run_rule
from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.report import Status
from tsmon.model.run import Run

PAGE = """
The folder holds a higher-numbered checkpoint of another run.

Why it matters: Automatic resume would take it, and carry on with the other run.

Fires on: A highest checkpoint whose history differs from the current one from the start. One that a
resume from an earlier checkpoint has abandoned is a note. So is any checkpoint of another run in a
copied folder, where the later run cannot be told.

What to do: Move the old checkpoints away, and give each run an `output_dir` of its own.
"""


@run_rule("mixed-runs", "warning", PAGE)
def mixed_runs(run: Run, status: Status) -> Iterator[Detection]:
    newest = newest_numbered(run)
    if newest is None:
        return
    name = newest.path.name
    if newest.lineage is Lineage.FOREIGN:
        message = f"{name} belongs to another run, and automatic resume would take it."
        advice = "Move it away, and give each run an `output_dir` of its own."
        yield Detection.at(run.step, message, advice)
    elif newest.lineage is Lineage.ABANDONED:
        message = f"{name} was abandoned by a resume, and automatic resume would take it."
        yield Detection.at(run.step, message, "Move it away.", "note")
    elif run.copied and (foreign := _of_another_run(run)):
        message = (
            f"{foreign[-1].path.name} belongs to another run. The file times are those of a copy, "
            "and do not tell which run came later; the longer one is shown."
        )
        advice = "Give each run a folder of its own, or copy with `cp -a`, which keeps the times."
        yield Detection.at(run.step, message, advice, "note")


def _of_another_run(run: Run) -> list[Checkpoint]:
    return [saved for saved in run.checkpoints if saved.lineage is Lineage.FOREIGN]
