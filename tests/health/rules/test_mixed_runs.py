from pathlib import Path

from tests.support.builders import THEN
from tests.support.edges import either_side, findings_with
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
