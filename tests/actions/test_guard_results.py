"""When the guard acts, and what it reports. Stand-ins do the copying, asking and ending."""

from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

import pytest

from tests.support.builders import THEN
from tests.support.stated_reports import (
    ALIVE,
    FAULT,
    HALT,
    JOB,
    PROCESS,
    SLURM_JOB,
    flag,
    kept_at,
    recorded,
    report_at,
    saved_at,
)
from tsmon.actions.errors import NotDoneError
from tsmon.actions.guard import Guard
from tsmon.model.action_result import ActionResult
from tsmon.model.checkpoint import Flaw, Lineage
from tsmon.model.evidence.ranks import Frame, Rank, Ranks, Reply
from tsmon.model.evidence.remote import Remote
from tsmon.model.report import State, Traits

SAVES = (saved_at(100),)
COPY = kept_at(100).path
NAN_WEIGHTS = recorded(nan_weights_step=150)
CUT_SHORT = flag("time-limit", traits=Traits(spoils=False, is_about_the_time_limit=True))
NEAR_ITS_LIMIT = CUT_SHORT, replace(SLURM_JOB, ends_at=THEN + 9), recorded()


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    def end(target, grace):
        return f"Ended {'its process' if target == PROCESS else 'its Slurm job'} in {grace} s."

    def rescue(run, checkpoint):
        return run / "_tsmon" / f"kept-{checkpoint.step}", None

    monkeypatch.setattr("tsmon.actions.ending.is_a_kernel", lambda _: False)
    monkeypatch.setattr("tsmon.actions.guard.end", end)
    monkeypatch.setattr("tsmon.actions.guard.other_live_runs", lambda _: [])
    monkeypatch.setattr("tsmon.actions.guard.rescue", rescue)
    monkeypatch.setattr("tsmon.actions.guard.request", lambda _, action, __: Reply(action, 201))


class Watch:
    def __init__(self, *, ends_jobs=True):
        self.finished = SimpleQueue()
        self.guard = Guard(self.finished.put, ends_jobs=ends_jobs, grace=3)

    def result_of(self, *reports, after=0):
        """Returns the result of the one action that a look starts."""
        self.guard.look(reports, reports, THEN + after)
        assert self.guard.is_busy
        self.guard.settle(finished := self.finished.get(timeout=30))
        return finished.result

    def ignores(self, report):
        """Returns whether a look leaves the guard with nothing to do."""
        self.guard.look([report], [report], THEN)
        return not self.guard.is_busy


def live(step, *facts, checkpoints=SAVES, **fields):
    fields = {"process": PROCESS, "is_job_proven": True} | fields
    return report_at(step, *facts, JOB, ALIVE, checkpoints=checkpoints, **fields)


@pytest.mark.parametrize(
    ("report", "is_ignored"),
    [
        (live(200, FAULT), False),
        (live(200, FAULT, State.HUNG), False),
        (live(200, FAULT, State.FINISHED), False),
        (report_at(200, FAULT, State.FINISHED), True),
        (live(200, FAULT, State.CRASHED), True),
        (live(200, FAULT, starting=True), True),
    ],
    ids=["running", "hung", "in its last save", "finished", "crashed", "starting again"],
)
def test_a_checkpoint_is_kept_only_while_rotation_can_take_it(report, is_ignored):
    assert Watch(ends_jobs=False).ignores(report) == is_ignored


def test_an_action_is_noted_by_its_run_its_job_and_its_subject():
    watch, requeued = Watch(ends_jobs=False), replace(SLURM_JOB, restarts=1)
    saved_again = (saved_at(100, written_at=THEN + 900),)
    reports = [
        live(200, FAULT),
        live(200, FAULT, checkpoints=saved_again),
        live(200, FAULT, requeued, checkpoints=()),
        report_at(200, FAULT, Remote("box")),
        live(200, State.HUNG, HALT),
    ]
    for report in reports:
        watch.result_of(report)
        assert watch.ignores(report)
    assert watch.guard.done == [
        "keep /runs/run 7 100@1700000100",
        "keep /runs/run 7 100@1700000900",
        "keep /runs/run 5_2.1",
        "keep box:/runs/run -",
        "stack /runs/run 7 200",
    ]


def test_an_action_that_is_under_way_is_not_started_again():
    watch, report = Watch(), live(200, FAULT)
    watch.guard.look([report], [report], THEN)
    finished = watch.finished.get(timeout=30)
    watch.guard.look([report], [report], THEN)
    watch.guard.settle(finished)
    assert (watch.guard.is_busy, watch.finished.empty()) == (False, True)


FRAMES = tuple(Frame(f"/code/file{line}.py", line, f"call{line}") for line in range(1, 15))
HUNG = State.HUNG, HALT
RESULTS = {
    "kept": (live(200, FAULT), ("keep", True, COPY), f"Kept checkpoint-100 as {COPY}."),
    "kept before": (
        live(200, FAULT, checkpoints=(kept_at(100),)),
        ("keep", True, COPY),
        "kept-100 is already safe",
    ),
    "none is healthy": (live(200, FAULT, checkpoints=()), ("keep", False, None), "no complete"),
    "kept elsewhere": (live(200, FAULT, Remote("box")), ("keep", False, None), "trains on box"),
    "saved": (
        live(200, *NEAR_ITS_LIMIT),
        ("save", True, Path("/runs/run/checkpoint-201")),
        "save checkpoint-201 before",
    ),
    "saved elsewhere": (live(200, *NEAR_ITS_LIMIT, Remote("box")), ("save", False, None), "on box"),
    "spoiled weights are not saved": (
        live(200, FAULT, *NEAR_ITS_LIMIT),
        ("keep", True, COPY),
        "Kept",
    ),
    "a stack": (
        live(200, *HUNG, recorded(stack=FRAMES[:2])),
        ("stack", True, None),
        " at file2.py:2 in call2, called from file1.py:1 in call1.",
    ),
    "twelve calls": (live(200, *HUNG, recorded(stack=FRAMES)), ("stack", True, None), "call3."),
    "the second rank's": (
        live(200, *HUNG, Ranks((Rank(0), Rank(1, stack=FRAMES)), THEN)),
        ("stack", True, None),
        "Rank 1 ",
    ),
    "no stack": (live(200, *HUNG, recorded()), ("stack", False, None), "does not answer"),
    "no recorder": (live(200, *HUNG), ("stack", False, None), "py-spy"),
}


@pytest.mark.parametrize(("report", "outcome", "phrase"), RESULTS.values(), ids=RESULTS)
def test_each_action_tells_what_came_of_it(report, outcome, phrase):
    result = Watch().result_of(report)
    assert (result.action, result.is_done, result.checkpoint) == outcome
    assert (phrase in result.message, "hard links" in result.message) == (True, False)


def test_a_copy_of_hard_links_says_why(monkeypatch):
    monkeypatch.setattr("tsmon.actions.guard.rescue", lambda *_: (COPY, "the disk is full"))
    message = Watch().result_of(live(200, FAULT)).message
    assert message.endswith("hard links, since it could not be copied: the disk is full.")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (NotDoneError("no room."), "no room"),
        (OSError("no room"), "no room"),
        (KeyError("no room"), "internal error in the guard: KeyError: 'no room'"),
    ],
)
def test_any_error_ends_its_action(monkeypatch, error, cause):
    def fail(*_):
        raise error

    monkeypatch.delenv("TSMON_DEBUG")
    monkeypatch.setattr("tsmon.actions.guard.rescue", fail)
    message = Watch().result_of(live(200, FAULT)).message
    assert message == f"Could not keep a healthy checkpoint: {cause}."


def test_the_guard_is_busy_until_a_job_with_nan_weights_is_ended_and_names_its_copy():
    watch, last = Watch(), live(230, NAN_WEIGHTS, checkpoints=SAVES)
    watch.result_of(live(200, NAN_WEIGHTS))
    assert (watch.guard.is_busy, watch.guard.has_signalled(last.run)) == (True, False)
    message = f"The weights are NaN. Ended its process in 3 s. Resume from {COPY}."
    assert watch.result_of(last) == ActionResult("end", message, is_done=True, checkpoint=COPY)
    assert (watch.ignores(last), watch.guard.has_signalled(last.run)) == (True, True)


def test_a_job_that_was_refused_is_not_said_to_be_signalled_at_the_next_look():
    watch, last = Watch(), live(230, NAN_WEIGHTS, is_job_proven=False)
    watch.result_of(live(200, NAN_WEIGHTS))
    assert not watch.result_of(last).is_done
    assert (watch.ignores(last), watch.guard.has_signalled(last.run)) == (True, False)


def ending_of(hung, *others):
    watch = Watch()
    watch.result_of(hung)
    return watch.result_of(hung, *others, after=1800)


CUT = (Flaw("weights", "model.safetensors", "it is cut"),)


@pytest.mark.parametrize(
    ("checkpoints", "path"),
    [
        ((), None),
        ((saved_at(100),), SAVES[0].path),
        ((saved_at(100), kept_at(100)), COPY),
        ((kept_at(50), saved_at(100)), SAVES[0].path),
        ((saved_at(100), kept_at(100, lineage=Lineage.ABANDONED)), SAVES[0].path),
        ((saved_at(100), kept_at(100, flaws=CUT)), SAVES[0].path),
    ],
    ids=["none", "no copy", "a copy", "an older copy", "an abandoned copy", "a cut copy"],
)
def test_a_hung_job_is_to_be_resumed_from_the_safest_healthy_checkpoint(checkpoints, path):
    result = ending_of(live(200, *HUNG, recorded(), checkpoints=checkpoints))
    ending = "hung for 30m. Ended its process in 3 s." + (f" Resume from {path}." if path else "")
    assert (result.message.endswith(ending), result.checkpoint) == (True, path)


@pytest.mark.parametrize(("state", "ended"), [(State.RUNNING, "process"), (State.STOPPED, "Slurm")])
def test_a_slurm_job_is_spared_only_for_another_run_that_trains(state, ended):
    hung = live(200, *HUNG, recorded(), SLURM_JOB, is_batch_job=True)
    other = report_at(200, state, SLURM_JOB, name="other")
    assert f"Ended its {ended}" in ending_of(hung, other).message


def test_a_slurm_job_is_spared_for_a_run_outside_the_paths_too(monkeypatch):
    unwatched = report_at(200, SLURM_JOB, name="other").run
    monkeypatch.setattr("tsmon.actions.guard.other_live_runs", lambda _: [unwatched])
    hung = live(200, *HUNG, recorded(), SLURM_JOB, is_batch_job=True)
    assert "Ended its process" in ending_of(hung).message


def test_a_job_that_recovers_from_a_hang_gets_another_half_hour():
    watch, hung = Watch(), live(200, *HUNG, recorded())
    watch.result_of(hung)
    assert watch.ignores(live(210))
    assert watch.result_of(live(220, *HUNG, recorded()), after=1800).action == "stack"
    assert not watch.guard.has_signalled(hung.run)


def test_the_guard_is_busy_with_a_hang_until_it_has_dealt_with_it():
    watch, unseen = Watch(), live(200, *HUNG)
    watch.result_of(unseen)
    assert watch.guard.is_busy
    result = watch.result_of(unseen, after=1800)
    assert (result.is_done, "cannot see its steps" in result.message) == (False, True)
    assert watch.ignores(unseen)


def test_an_ended_job_stays_signalled_when_another_action_fails():
    watch = Watch()
    watch.result_of(live(200, NAN_WEIGHTS))
    watch.result_of(live(230, NAN_WEIGHTS))
    without_saves = live(240, NAN_WEIGHTS, checkpoints=())
    assert not watch.result_of(without_saves).is_done
    assert watch.guard.has_signalled(without_saves.run)


def test_each_of_several_broken_runs_is_dealt_with():
    def look(step, after, count):
        reports = [live(step, NAN_WEIGHTS, name=name) for name in "ab"]
        reports += [live(200, *HUNG, recorded(), name=name) for name in "cd"]
        watch.guard.look(reports, reports, THEN + after)
        finished = [watch.finished.get(timeout=5) for _ in range(count)]
        for action in finished:
            watch.guard.settle(action)
        return sorted(f"{action.result.action} {action.report.run.name}" for action in finished)

    watch = Watch()
    assert look(200, 0, 4) == ["keep a", "keep b", "stack c", "stack d"]
    assert look(230, 1, 2) == ["end a", "end b"]
    assert (look(230, 2, 0), watch.guard.is_busy) == ([], True)
    assert look(230, 1800, 2) == ["end c", "end d"]
