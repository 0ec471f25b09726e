"""What the table says of each checkpoint."""

from pathlib import Path

from tests.support.staged import finding, logged, staged
from tsmon.model.checkpoint import Checkpoint, Flaw, Lineage
from tsmon.output.checkpoint_table import checkpoint_cells, checkpoint_table
from tsmon.text.lines import line, plain

NOW = 10_000.0


def saved(step, age=0, **fields):
    return Checkpoint(Path(f"/runs/run/checkpoint-{step}"), step, NOW - age, 2_000_000, **fields)


def files_of(*checkpoints):
    return [row[6] for row in checkpoint_cells(staged(checkpoints=checkpoints), NOW)[1]]


def test_each_checkpoint_has_its_facts_and_its_place_before_or_after_the_fault():
    checkpoints = (
        saved(10, 7200, layout="LoRA", is_kept=True),
        saved(20, 120),
        saved(25, lineage=Lineage.FOREIGN),
        saved(30, flaws=(Flaw("optimizer", "optimizer.pt", "is cut"), Flaw("state", "", ""))),
        saved(40, -99, saving=True),
    )
    findings = [finding("slight", "warning"), finding("nan", step=30, spoils=True)]
    history = logged(10, loss=[1] * 4, eval_loss=[2, 3, 4])
    report = staged(history, checkpoints=checkpoints, findings=findings)
    assert [plain(row).rstrip() for row in checkpoint_table(report, NOW, None)] == [
        "CHECKPOINT     STEP   AGE  SIZE  eval_loss  LAYOUT  FILES              NOTES",
        "checkpoint-10    10  2h00  2 MB          2  LoRA    complete           "
        "★ best, kept, before nan",
        "checkpoint-20    20    2m  2 MB          3          complete           before nan",
        "checkpoint-25    25   <1m  2 MB                     complete           of another run",
        "checkpoint-30    30   <1m  2 MB          4          damaged optimizer",
        "checkpoint-40    40   <1m                           being saved        after nan",
    ]


def test_a_part_that_is_missing_is_a_warning_only_if_the_trainer_would_resume_from_there():
    lacking = {"missing": ("optimizer", "scheduler")}
    hollow = saved(4, flaws=(Flaw("weights", "model.safetensors", "is empty", is_hollow=True),))
    assert files_of(saved(1), saved(2, **lacking), saved(3, numbered=False, **lacking), hollow) == [
        line("complete"),
        line(("no optimizer, scheduler", "warning")),
        line(("no optimizer, scheduler", "dim")),
        line(("hollow weights", "warning")),
    ]


def test_parts_that_no_checkpoint_has_were_left_out_on_purpose():
    assert files_of(saved(1, missing=("optimizer",))) == [line(("model only", "dim"))]
    assert files_of(saved(1, missing=("weights", "optimizer"))) == [line(("state only", "dim"))]
