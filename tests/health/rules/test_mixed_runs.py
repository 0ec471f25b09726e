from pathlib import Path

import pytest

from tests.support.builders import THEN
from tests.support.edges import either_side, findings_with
from tests.support.stated_reports import ALIVE, DEAD, saved_at
from tsmon.model.checkpoint import Checkpoint, Lineage


@either_side("lineage", {Lineage.OWN: None, Lineage.ABANDONED: "note", Lineage.FOREIGN: "warning"})
def test_the_highest_checkpoint_is_judged_by_its_lineage(lineage, expected):
    highest = Checkpoint(Path("checkpoint-500"), 500, THEN, lineage=lineage)
    found = findings_with(checkpoints=(highest,)).get("mixed-runs")
    assert (found and found.severity) == expected


def test_a_lower_one_of_another_run_is_noted_only_in_a_copy():
    foreign = Checkpoint(Path("checkpoint-50"), 50, THEN, lineage=Lineage.FOREIGN)
    highest = Checkpoint(Path("checkpoint-100"), 100, THEN)
    assert "mixed-runs" not in findings_with(checkpoints=(foreign, highest))
    note = findings_with(checkpoints=(foreign, highest), copied=True)["mixed-runs"]
    assert (note.severity, note.message.split()[0]) == ("note", "checkpoint-50")


BEGAN_AGAIN = "began again at step 0, and did not resume from checkpoint-500"
FOREIGN = saved_at(500, lineage=Lineage.FOREIGN)


@pytest.mark.parametrize(
    ("life", "checkpoints", "phrase"),
    [
        (DEAD, (saved_at(100), FOREIGN), "checkpoint-500 belongs to another run"),
        (ALIVE, (saved_at(100), FOREIGN), f"Training {BEGAN_AGAIN}"),
        (DEAD, (FOREIGN,), f"Training {BEGAN_AGAIN}"),
        (ALIVE, (saved_at(500, lineage=Lineage.BEFORE_REQUEUE),), f"job {BEGAN_AGAIN}"),
    ],
    ids=["ended", "live", "ended before a save", "requeued"],
)
def test_a_start_from_step_0_is_pointed_out_while_it_can_be_undone(life, checkpoints, phrase):
    found = findings_with(life, checkpoints=checkpoints)["mixed-runs"]
    assert (phrase in found.message, found.severity, found.first_step) == (True, "warning", 100)
    assert ("checkpoint-500" in found.advice) == ("began again" in phrase)


def test_a_copy_is_noted_by_the_highest_checkpoint_of_another_run():
    foreign = (saved_at(step, lineage=Lineage.FOREIGN) for step in (20, 40))
    note = findings_with(checkpoints=(*foreign, saved_at(100)), copied=True)["mixed-runs"]
    assert note.message.startswith("checkpoint-40 ")


@pytest.mark.parametrize(
    ("life", "lineage", "phrase"),
    [
        (DEAD, Lineage.FOREIGN, "Move it away"),
        (ALIVE, Lineage.FOREIGN, "If it was meant to resume"),
        (ALIVE, Lineage.BEFORE_REQUEUE, "Have the script pass `resume_from_checkpoint`"),
        (ALIVE, Lineage.ABANDONED, "Pass a checkpoint's path"),
        (DEAD, Lineage.OWN, "`cp -a`"),
    ],
    ids=["another run", "another start", "requeued", "abandoned", "a copy"],
)
def test_the_advice_fits_the_cause(life, lineage, phrase):
    older = saved_at(50, lineage=Lineage.FOREIGN), saved_at(100)
    checkpoints = (*older, saved_at(500, lineage=lineage))
    assert phrase in findings_with(life, checkpoints=checkpoints, copied=True)["mixed-runs"].advice
