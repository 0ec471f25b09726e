from pathlib import Path

from tests.support.builders import THEN
from tests.support.edges import findings_with
from tsmon.model.checkpoint import Checkpoint

WHOLE = Checkpoint(Path("checkpoint-50"), 50, THEN)


def after_a_whole_one(**fields):
    newest = Checkpoint(Path("checkpoint-100"), 100, THEN, **fields)
    return findings_with(checkpoints=(WHOLE, newest)).get("incomplete-checkpoint")


def test_a_missing_part_is_named_with_the_checkpoint_to_use():
    found = after_a_whole_one(missing=("optimizer",))
    assert found.message.startswith("checkpoint-100 lacks its optimizer")
    assert "resume from checkpoint-50 by giving its path" in found.advice


def test_a_save_in_progress_lacks_nothing_yet():
    assert after_a_whole_one(missing=("optimizer",), saving=True) is None


def test_a_part_that_all_checkpoints_lack_was_left_out_on_purpose():
    only = WHOLE._replace(missing=("optimizer", "scheduler"))
    assert "incomplete-checkpoint" not in findings_with(checkpoints=(only,))
