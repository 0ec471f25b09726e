"""Which folder a job is given, where several jobs or folders could fit."""

from dataclasses import replace
from pathlib import Path

from tests.support.builders import THEN, entries
from tsmon.alerts.tracker import Tracker
from tsmon.formats.entries import to_history
from tsmon.health.judge import judge
from tsmon.model.checkpoint import Checkpoint
from tsmon.model.evidence import Life, Process
from tsmon.model.history import Precision
from tsmon.model.job import Job, NoConsoleReason
from tsmon.model.reading import Place, Reading
from tsmon.model.recording import CONSOLE, STATE, Origin, Recording
from tsmon.model.report import Snapshot
from tsmon.runs.building.assemble import assemble
from tsmon.runs.building.evidence import with_evidence
from tsmon.runs.grouping.folders import group

ROOT = Path("/outputs")


def folder(name, history=None, at=THEN + 100):
    place = Place(ROOT / name, ROOT, (name,))
    if history is None:
        return Reading(place, is_folder=True)
    known = to_history(history, Precision.FULL)
    state = Recording(STATE, known, Origin(place.path, at), max_steps=1000)
    checkpoint = Checkpoint(place.path / f"checkpoint-{known.last_step}", known.last_step, at)
    return Reading(place, (state,), (checkpoint,), is_folder=True)


def job(pid, history=(), new="", states=None, **facts):
    process = Process("host", pid, THEN + pid / 100, is_sighted=True)
    new_folders = tuple(ROOT / name for name in new.split())
    own = Job(
        "t.py",
        process.alive_at,
        process,
        output_dir=states and ROOT / states,
        new_folders=new_folders,
        **facts,
    )
    origin = Origin(Path(f"/dev/pts/{pid}"), THEN + 101, THEN + 101)
    pane = Recording(CONSOLE, to_history(history, Precision.DIGITS), origin)
    pane = replace(pane, max_steps=1000) if history else pane
    return Reading(Place(own.id.path, own.id.path), (pane,), job=own)


def rows(*readings, earlier=None):
    """Each run's name, with its jobs. A `?` marks a guess."""
    groups = group(readings, earlier).groups
    return {
        one.name: " ".join(f"{j.process.pid}{'' if j.certain else '?'}" for j in one.jobs)
        for one in groups
    }


def test_the_only_new_folder_is_a_guess_and_of_two_neither_is():
    assert rows(folder("a"), folder("b"), job(1, new="a")) == {"a": "1?"}
    assert rows(folder("a"), folder("b"), job(1, new="a b")) == {"t.py (pid 1)": "1"}
    assert rows(folder("a"), job(1, new="a not-watched")) == {"t.py (pid 1)": "1"}


def test_one_folder_is_given_to_neither_of_two_jobs():
    assert len(rows(folder("a"), job(1, new="a"), job(2, new="a"))) == 2
    assert "a" not in rows(folder("a"), job(1, states="a"), job(2, states="a"))


def test_a_job_that_began_later_settles_the_earlier_ones_folder():
    found = rows(folder("a"), folder("b"), job(1, new="a b"), job(2, new="b"))
    assert found == {"a": "1?", "b": "2?"}


def test_jobs_that_follow_each_other_share_a_folder():
    first = job(1, entries(50), states="a", ended_at=THEN)
    assert rows(folder("a"), first, job(2, states="a")) == {"a": "1 2"}


def test_a_stated_folder_holds_until_its_new_state_disagrees():
    mine = job(1, entries(100), states="a")
    assert rows(folder("a", entries(100, seed=1), at=THEN - 1), mine) == {"a": "1"}
    assert rows(folder("a", entries(100, seed=1)), mine) == {"a": "", "t.py (pid 1)": "1"}


def test_a_folder_that_the_framework_adds_below_the_stated_one():
    assert rows(folder("a"), folder("a/v0"), job(1, states="a", new="a/v0")) == {"a/v0": "1"}


def test_the_losses_link_a_job_to_a_new_state_and_not_to_an_old_one_of_its_seed():
    old, new = folder("old", entries(100), at=THEN - 1), folder("new", entries(100))
    assert rows(old, new, job(1, entries(120))) == {"new": "1", "old": ""}


def test_of_two_jobs_with_one_seed_only_one_that_has_got_that_far_can_have_saved():
    saved = folder("a", entries(100))
    assert rows(saved, job(1, entries(100)), job(2, entries(50)))["a"] == "1"
    assert rows(saved, job(1, entries(100)), job(2, entries(100)))["a"] == ""


def test_a_settled_link_outlasts_a_twin_that_catches_up():
    links = group([folder("a", entries(100)), job(1, entries(100)), job(2, entries(50))]).links
    twins = [folder(name, entries(100)) for name in "ab"]
    found = rows(*twins, job(1, entries(100)), job(2, entries(100)), earlier=links)
    assert found == {"a": "1", "b": "2"}


def test_a_job_elsewhere_or_one_that_may_only_infer_is_no_run():
    assert rows(job(1, entries(50), is_wanted=False), job(2, is_a_trainers=False)) == {}


def test_the_end_of_a_job_that_is_only_guessed_to_own_a_run_is_not_alerted_at_once():
    blind = job(1, new="a", no_console_reason=NoConsoleReason.BARE_TERMINAL)
    (one,) = group([folder("a", entries(100)), blind]).groups
    run, tracker, alerts = assemble(one, {}), Tracker(), []
    for seconds, alive in ((110, True), (120, False), (500, False)):
        report = judge(with_evidence(run, [Life(run.process, alive, seen=True)]), THEN + seconds)
        events = tracker.update(Snapshot((report,)), THEN + seconds)
        alerts.append([event.headline for event in events if event.alerts])
    assert alerts == [[], [], ["a: run-stopped"]]


def with_bar(reading, position, total):
    (pane,) = reading.recordings
    return replace(reading, recordings=(replace(pane, reported_step=position, max_steps=total),))


def test_a_script_that_only_evaluates_leaves_the_run_that_it_names_alone():
    old = folder("a", entries(100), at=THEN - 1)
    assert rows(old, with_bar(job(1, states="a"), 5, 40))["a"] == ""
    assert rows(old, with_bar(job(1, states="a"), 5, 1000))["a"] == "1"


def test_a_folder_on_the_way_to_the_stated_one_is_no_guess():
    assert rows(folder("a"), job(1, states="a/b", new="a")) == {"t.py (pid 1)": "1"}


def test_a_program_that_leaves_some_loop_early_is_no_stopped_run():
    left = with_bar(job(1, new="a", is_a_trainers=False, ended_at=THEN + 200), 5, 40)
    assert rows(folder("a"), left) == {}


def test_the_full_bar_of_a_first_evaluation_is_no_finish():
    baseline = with_bar(job(1, [{"eval_loss": 2.0, "step": 0}], states="a"), 25, 25)
    (one,) = group([folder("a"), baseline]).groups
    assert not assemble(one, {}).finished


def test_the_log_of_a_job_elsewhere_is_not_given_to_a_run_with_its_seed():
    path = Path("/elsewhere/train.log")
    stranger = job(1, is_wanted=False, logs=(path,))
    (printed,) = job(1, entries(200)).recordings
    log = Reading(Place.of_job_log(path), (printed,))
    (one,) = group([folder("a", entries(100), at=THEN - 1), stranger, log]).groups
    assert one.logs == []
