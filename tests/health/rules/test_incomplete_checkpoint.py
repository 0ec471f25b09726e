from pathlib import Path

import pytest

from tests.support.builders import THEN
from tests.support.edges import findings_with
from tests.support.findings import facts_of
from tests.support.stated_reports import saved_at
from tsmon.model.checkpoint import Checkpoint, Flaw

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


CUT, EMPTY = Flaw("weights", "model.bin", "it is cut"), Flaw("optimizer", "optimizer.pt", "empty")


def of_checkpoints(*checkpoints):
    return findings_with(checkpoints=checkpoints)["incomplete-checkpoint"]


def test_missing_parts_of_the_newest_come_before_an_older_flaw():
    found = of_checkpoints(
        WHOLE, saved_at(60, flaws=(CUT,)), saved_at(70, missing=("weights", "state"))
    )
    assert (found.first_step, "weights, state" in found.message) == (70, True)
    assert found.message.endswith("would fail.")


@pytest.mark.parametrize(("older", "numbers"), [((), "70"), ((EMPTY,), "70 2")])
def test_the_newest_flaw_is_named_and_the_others_are_counted(older, numbers):
    flawed = saved_at(60, flaws=older), saved_at(70, flaws=(CUT, EMPTY), missing=("scheduler",))
    found = of_checkpoints(WHOLE, *flawed)
    assert facts_of(found) == ("warning", None, 70, 70, numbers)
    assert "model.bin: it is cut" in found.message
    assert found.advice.endswith("checkpoint-50." if older else "checkpoint-60.")


@pytest.mark.parametrize(
    ("is_hollow", "layout", "cures"),
    [
        (False, "DeepSpeed", ["fetch"]),
        (True, "", ["gathered"]),
        (True, "DeepSpeed", ["gathered", "zero_to_fp32"]),
    ],
)
def test_hollow_weights_are_not_mended_by_fetching_them_again(is_hollow, layout, cures):
    flaw = CUT._replace(is_hollow=is_hollow)
    advice = of_checkpoints(saved_at(70, flaws=(flaw,), layout=layout)).advice
    assert [cure for cure in ("fetch", "gathered", "zero_to_fp32") if cure in advice] == cures
