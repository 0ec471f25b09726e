"""Which checkpoint is whole, which one is offered, and when rotation takes it."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import NAN, entries, with_evals
from tests.support.stated_reports import (
    FAULT,
    HALT,
    curves_of,
    kept_at,
    recorded,
    report_at,
    run_at,
    saved_at,
)
from tsmon.health import resume
from tsmon.model.checkpoint import Flaw, Lineage
from tsmon.model.report import Guidance, State, Status

CUT = Flaw("weights", "model.safetensors", "it is cut")
EMPTY = Flaw("optimizer", "optimizer.pt", "it is empty")


def without(step, *parts, **fields):
    return saved_at(step, missing=parts, **fields)


LACKS = {
    "absent and flawed": (
        [saved_at(100), without(200, "optimizer", "state", flaws=(CUT, EMPTY))],
        ("optimizer", "state", "weights"),
    ),
    "two flaws": ([saved_at(200, flaws=(CUT, EMPTY))], ("weights", "optimizer")),
    "a later one has it": (
        [without(50, "optimizer"), saved_at(100), without(200, "optimizer")],
        ("optimizer",),
    ),
    "a later one has some weights": (
        [without(100, "weights"), without(200, "weights", layout="sharded")],
        ("weights",),
    ),
    "all lack it": ([without(100, "optimizer"), without(200, "optimizer")], ()),
    "one has it": ([saved_at(100), without(200, "optimizer")], ("optimizer",)),
    "only a copy has it": ([kept_at(100), without(200, "optimizer")], ()),
    "only a cut save has it": ([without(100, "state"), without(200, "optimizer")], ()),
    "the only one, a copy": ([kept_at(200, missing=("optimizer",))], ()),
    "the only one, cut": ([without(200, "optimizer", "state")], ("state",)),
    "copied without weights": ([without(100, "weights"), without(200, "weights")], ()),
    "one has some weights": (
        [without(100, "weights", layout="sharded"), without(200, "weights")],
        ("weights",),
    ),
}


@pytest.mark.parametrize(("checkpoints", "parts"), LACKS.values(), ids=LACKS)
def test_a_checkpoint_lacks_only_what_the_run_meant_to_save(checkpoints, parts):
    run = run_at(200, checkpoints=tuple(checkpoints))
    assert resume.lacks(run, checkpoints[-1]) == parts


REQUEUED = saved_at(300, lineage=Lineage.BEFORE_REQUEUE)
RESUMABLE = {
    "the newest": ([saved_at(100), saved_at(200)], None, "checkpoint-200"),
    "up to its step": ([saved_at(100), saved_at(200)], 200, "checkpoint-200"),
    "up to a step before": ([saved_at(100), saved_at(200)], 199, "checkpoint-100"),
    "the original before its copy": ([kept_at(100), saved_at(100)], None, "checkpoint-100"),
    "a later copy": ([saved_at(100), kept_at(200)], None, "kept-200"),
    "from before a requeue": ([saved_at(100), REQUEUED], None, "checkpoint-300"),
    "but not for a fault": ([saved_at(100), REQUEUED], 400, "checkpoint-100"),
    "not another run's": ([saved_at(100, lineage=Lineage.FOREIGN)], None, None),
    "not while it is saved": ([saved_at(100, saving=True)], None, None),
    "not a flawed one": ([saved_at(100, flaws=(CUT,))], None, None),
    "not in a run that saves no state": ([without(100, "state")], None, None),
}


@pytest.mark.parametrize(("checkpoints", "until", "name"), RESUMABLE.values(), ids=RESUMABLE)
def test_the_newest_whole_checkpoint_is_offered(checkpoints, until, name):
    found = resume.resumable(run_at(400, checkpoints=tuple(checkpoints)), until)
    assert (found and found.path.name) == name


EVALUATED = curves_of(with_evals(entries(400), eval_loss=[2, 1, 3, NAN]))


@pytest.mark.parametrize(
    ("second", "best"),
    [
        (saved_at(200), 200),
        (without(200, "optimizer"), 200),
        (without(200, "weights"), 100),
        (without(200, "state"), 100),
        (saved_at(200, flaws=(EMPTY,)), 100),
        (saved_at(200, saving=True), 100),
    ],
    ids=["whole", "model only", "no weights", "no state", "flawed", "being saved"],
)
def test_the_best_checkpoint_must_have_its_weights(second, best):
    checkpoints = saved_at(100), second, saved_at(300), saved_at(400)
    assert resume.best(run_at(400, curves=EVALUATED, checkpoints=checkpoints)).step == best


def test_each_kind_of_checkpoint_is_picked():
    checkpoints = saved_at(100), saved_at(200), saved_at(300)
    report = report_at(400, FAULT, curves=EVALUATED, checkpoints=checkpoints)
    picks = [resume.pick(report, which)[0].step for which in ("healthy", "best", "resumable")]
    assert picks == [100, 200, 300]


@pytest.mark.parametrize(
    ("which", "whole", "phrase"),
    [
        ("best", (), "has an evaluation"),
        ("resumable", (), "is complete"),
        ("healthy", (), "is complete"),
        ("healthy", (saved_at(300),), "before the fault"),
    ],
)
def test_when_none_can_be_picked_the_newest_flaw_is_named(which, whole, phrase):
    flawed = saved_at(100, flaws=(EMPTY,)), saved_at(200, flaws=(CUT, EMPTY))
    found, why = resume.pick(report_at(400, FAULT, checkpoints=flawed + whole), which)
    assert (found, phrase in why) == (None, True)
    assert why.endswith(" (checkpoint-200/model.safetensors: it is cut)")
    assert "(" not in resume.pick(report_at(400, FAULT, checkpoints=whole), which)[1]


@pytest.mark.parametrize(
    ("finding", "nan_weights_step", "step"),
    [
        (FAULT, None, 140),
        (replace(FAULT, last_good_step=0), None, 0),
        (HALT, None, 100),
        (HALT, 50, 48),
        (HALT, 1, 0),
        (HALT, 150, 100),
    ],
    ids=["the log before", "stated", "no metric", "NaN before", "NaN at once", "NaN later"],
)
def test_the_last_good_step_is_the_last_that_is_known_to_be_sound(finding, nan_weights_step, step):
    run = run_at(200, recorded(nan_weights_step=nan_weights_step))
    assert resume.last_good_step(run, finding) == step


@pytest.mark.parametrize(
    ("facts", "step"),
    [
        ((HALT,), 200),
        ((replace(FAULT, first_step=190), FAULT), 140),
        ((recorded(nan_weights_step=142),), 140),
        ((recorded(nan_weights_step=141), FAULT), 100),
        ((recorded(nan_weights_step=300), FAULT), 140),
    ],
    ids=["harmless", "two faults", "NaN weights", "NaN weights first", "the fault first"],
)
def test_the_last_healthy_checkpoint_is_from_before_the_first_harm(facts, step):
    checkpoints = tuple(map(saved_at, (100, 140, 180, 200)))
    assert resume.last_healthy(report_at(300, *facts, checkpoints=checkpoints)).step == step


COMMAND = 'trainer.train(resume_from_checkpoint="/runs/é \\"1\\"")'


@pytest.mark.parametrize(
    ("missing", "caveats", "command"),
    [
        ((), [], COMMAND),
        (("optimizer",), ["model only"], COMMAND),
        (("weights",), ['weights of é "1"'], ""),
    ],
)
def test_the_resume_command_comes_with_what_the_checkpoint_lacks(missing, caveats, command):
    checkpoint = without(100, *missing, path=Path('/runs/é "1"'))
    guidance = resume.with_resume_command(Guidance(("Mend it.",), "Copy it."), checkpoint)
    first, *added = guidance.sentences
    assert (first, *guidance[1:]) == ("Mend it.", "Copy it.", "", command)
    assert all(caveat in text for caveat, text in zip(caveats, added, strict=True))


GOOD = saved_at(100)
AT_FAULT = replace(FAULT, checkpoint_before=GOOD.path)


def on_rotation(*checkpoints, finding=AT_FAULT, state=State.RUNNING, **arguments):
    curves = curves_of(entries(20), **{"save_total_limit": 4, "save_steps": 100} | arguments)
    run = run_at(250, curves=curves, checkpoints=checkpoints, path=Path("/my runs"))
    return resume.guidance_on_rotation(run, Status(state), finding)


DELETIONS = {
    "alone": ([GOOD], {}, "at step 500."),
    "no interval": ([GOOD, saved_at(200)], {"save_steps": None}, "in 3 saves."),
    "a save under way": ([GOOD, saved_at(200, saving=True)], {"save_steps": None}, "in 4 saves."),
    "a later copy": ([GOOD, kept_at(200)], {"save_steps": None}, "in 4 saves."),
    "an older best": ([saved_at(20), saved_at(50, is_spared=True), GOOD], {}, "at step 400."),
    "an older one": ([saved_at(50), GOOD], {}, "at step 500."),
    "a newer best": ([GOOD, saved_at(200, is_spared=True)], {}, "at step 500."),
    "at the limit": ([GOOD], {"save_total_limit": 1}, "at the next save."),
}


@pytest.mark.parametrize(("checkpoints", "arguments", "when"), DELETIONS.values(), ids=DELETIONS)
def test_the_deletion_of_the_last_good_checkpoint_is_dated(checkpoints, arguments, when):
    guidance = on_rotation(*checkpoints, **arguments)
    assert "checkpoint-100" in guidance.rotation_warning
    assert guidance.rotation_warning.endswith(when)
    assert "`tsmon keep '/my runs' --step 100`" in guidance.keep_advice
    assert guidance.sentences == FAULT.guidance.sentences


@pytest.mark.parametrize(
    ("checkpoints", "options"),
    [
        ([GOOD], {"save_total_limit": None}),
        ([GOOD], {"save_total_limit": 10}),
        ([GOOD], {"state": State.STOPPED}),
        ([GOOD], {"finding": replace(HALT, checkpoint_before=GOOD.path)}),
        ([GOOD, kept_at(100)], {}),
        ([GOOD._replace(is_spared=True)], {}),
    ],
    ids=["no limit", "the run ends first", "ended", "harmless", "kept", "spared"],
)
def test_no_deletion_is_announced_that_will_not_come_or_matter(checkpoints, options):
    assert on_rotation(*checkpoints, **options) == FAULT.guidance
