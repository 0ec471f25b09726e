"""Each kind of evidence that links a job to a folder, with a case on either side."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import (
    ROOT,
    bar,
    changed,
    complete,
    events,
    folder,
    job,
    log,
    recording,
    slurm_job,
    sound,
    started,
    with_attempts,
    with_bar,
)
from tsmon.model.evidence import Process
from tsmon.model.recording import JSONL, NO_STATE, RECORDER
from tsmon.runs.grouping.folders import group
from tsmon.runs.grouping.jobs import JobLink

OLD = folder("a", entries(100), at=THEN - 1)
NEW = folder("a", entries(100))
MINE = job(1, entries(120))


def linked(*readings, before=None, slurm_jobs=()):
    """The folder of each training, by the end of its id. A `?` marks a match."""
    earlier = before and {MINE.job.id: JobLink(ROOT / before, is_proven=False)}
    links = sound(group(readings, earlier, slurm_jobs)).links
    return {
        "/".join(run_id.path.parts[2:]): str(link.folder.relative_to(ROOT))
        + ("" if link.is_proven else "?")
        for run_id, link in links.items()
    }


def folder_of(*readings, **options):
    return linked(*readings, **options).get("1")


@pytest.mark.parametrize(("seconds_before", "expected"), [(1.9, "a"), (2.1, None)])
def test_an_event_file_may_seem_a_moment_older_than_its_process(seconds_before, expected):
    assert folder_of(folder("a"), events("a", at=THEN - seconds_before), job(1)) == expected


def test_the_latest_file_that_names_a_process_overrules_its_command():
    files = events("a"), events("b", at=THEN + 20)
    assert folder_of(folder("a"), folder("b"), *files, job(1, states="a")) == "b"


def test_the_event_file_of_an_earlier_process_does_not_hide_the_jobs_own():
    assert folder_of(folder("a"), events("a", pid=2, at=THEN - 500), events("a"), job(1)) == "a"


def test_the_event_file_of_a_jobs_next_training_does_not_contradict_the_first():
    loop = with_attempts(job(1, entries(20, seed=1), states="a"), complete(0))
    file = events("a", history=entries(20, seed=1))
    assert linked(folder("a"), file, loop) == {"1": "a", "1/2": "a"}


def test_a_recording_names_a_process_too_and_a_console_does_not():
    naming = {"process": Process("host", 1, THEN + 10)}
    recorded = log(recording((), "a/_tsmon/rank0.jsonl", kind=RECORDER, **naming))
    assert folder_of(folder("a"), recorded, job(1)) == "a"
    other = log(recording(entries(10), "a/logging.jsonl", kind=JSONL, **naming))
    assert folder_of(folder("a"), other, job(1)) is None


def test_an_earlier_training_has_the_event_file_with_its_losses():
    loop = with_attempts(job(1, entries(20, seed=1)), complete(0))
    files = (
        events("a", history=entries(100)),
        events("b", at=THEN + 20, history=entries(20, seed=1)),
    )
    assert linked(folder("a"), folder("b"), *files, loop) == {"1": "a", "1/2": "b"}


def logged_until(name, seconds):
    file = events(name, history=entries(10))
    history = file.recordings[0].history
    return changed(file, history=replace(history, times=np.array([THEN + seconds])))


@pytest.mark.parametrize(
    ("before", "lag", "expected"),
    [(None, 1, "a"), (None, -1, "b"), ("b", 59, "b"), ("b", 61, "a"), ("c", 1, "a")],
)
def test_of_copies_the_newest_is_the_original_unless_the_known_one_keeps_up(before, lag, expected):
    files = logged_until("a", 100), logged_until("b", 100 - lag)
    assert folder_of(folder("a"), folder("b"), *files, job(1), before=before) == expected


def test_the_stated_folder_is_the_original_although_a_copy_seems_newer():
    files = logged_until("a", 100), logged_until("b", 10)
    assert folder_of(folder("a"), folder("b"), *files, job(1, states="b")) == "b"


def jsonl(name, seed=0, at=THEN + 100):
    return log(recording(entries(100, seed=seed), f"{name}/logging.jsonl", kind=JSONL, at=at))


@pytest.mark.parametrize(
    ("below", "before", "expected"),
    [
        ([folder("a/v0"), jsonl("a/v0")], None, "a/v0?"),
        ([folder("a/v0"), jsonl("a/v0", at=THEN - 1)], None, "a"),
        ([folder("a/v0"), jsonl("a/v0", seed=1)], "a", "a"),
        ([folder("a/v0", entries(100), at=THEN - 1)], "a/v0", "a/v0?"),
        ([folder("a/v0"), jsonl("a/v0", seed=1), jsonl("a")], None, "a"),
        ([folder("a/v0"), log(recording(kind=JSONL), *jsonl("a/v0").recordings)], None, "a/v0?"),
        ([folder("a/v0"), jsonl("a/v0", at=THEN - 1), jsonl("a/v0")], None, "a/v0?"),
    ],
    ids=[
        "its log",
        "an old log",
        "another's log",
        "linked before",
        "a log in the folder itself",
        "its last attempt",
        "its log after an old one",
    ],
)
def test_a_stated_folder_gives_way_to_one_below_it_that_matches(below, before, expected):
    mine, elsewhere = job(1, entries(120), states="a"), folder("b", entries(10, seed=5))
    assert folder_of(elsewhere, folder("a"), *below, mine, before=before) == expected


@pytest.mark.parametrize(
    "readings",
    [[folder("a")], [OLD, folder("a/b", entries(10), at=THEN - 1)]],
    ids=["no", "several"],
)
def test_a_console_proves_nothing_in_a_folder_of_no_run_or_of_several(readings):
    assert folder_of(*readings, job(1, logs=(ROOT / "a/out.txt",))) is None


def test_consoles_in_two_runs_prove_neither():
    mine = job(1, logs=(ROOT / "a/out.txt", ROOT / "b/err.txt"))
    assert folder_of(OLD, folder("b", entries(100), at=THEN - 1), mine) is None


def test_a_console_in_a_run_is_proof_although_another_node_writes_there():
    mine = job(1, logs=(ROOT / "a/out.txt",))
    assert folder_of(OLD, events("a", host="node-2"), mine) == "a"


@pytest.mark.parametrize(
    ("mine", "saved", "expected"),
    [
        (changed(job(1, entries(50)), max_steps=None), NEW, "a?"),
        (with_bar(job(1, entries(90)), 99, 1000), NEW, "a?"),
        (with_bar(job(1, entries(90)), 98, 1000), NEW, None),
        (with_bar(MINE, 120, 2000), NEW, None),
        (job(1, entries(120), ended_at=THEN + 98), NEW, "a?"),
        (job(1, [*entries(90), *entries(120, first=100, seed=1)]), NEW, None),
        (job(1, entries(130, first=110)), NEW, None),
        (job(1, entries(130, first=50)), NEW, "a?"),
        (with_bar(MINE, 120, 1000), changed(NEW, max_steps=None), None),
    ],
    ids=[
        *("no bar to lag behind", "the bar is drawn after the save", "it is not there yet"),
        *("another total", "saved as it ended", "they part later", "no shared step"),
        *("it resumed before the save", "the state has no total to hold against its bar"),
    ],
)
def test_a_new_state_with_a_jobs_losses_matches_if_the_job_can_have_saved_it(mine, saved, expected):
    assert folder_of(saved, mine) == expected


@pytest.fixture(params=["in the pane", "in a log"])
def printing(request):
    """Makes the readings of a job that has printed something in one console, and nothing else."""

    def readings(printed, **facts):
        silent = job(1, logs=(printed.origin.path,), **facts)
        if request.param == "in a log":
            return silent, log(printed)
        return replace(silent, recordings=(printed,)), log(recording())

    return readings


@pytest.mark.parametrize(
    ("seconds_before", "speed", "expected"),
    [(2.9, 4, "a?"), (0.5, 20, "a?"), (2.9, 3, None), (3.1, 4, None), (2.9, None, None)],
)
def test_a_console_may_have_gone_on_for_the_moment_since_it_was_read(
    printing, seconds_before, speed, expected
):
    clock, at = bar({80: 8, 90: 9}, speed), THEN + 100 - seconds_before
    printed = recording(entries(90), at=at, clock=clock, max_steps=1000)
    assert folder_of(NEW, *printing(printed)) == expected


def test_a_console_that_was_read_after_the_save_loses_no_steps():
    assert folder_of(NEW, changed(job(1, entries(100)), clock=bar({100: 9}, speed=50))) == "a?"


def saving_every(steps):
    return changed(folder("a", entries(100), at=THEN + 500), arguments={"save_steps": steps})


@pytest.mark.parametrize(
    ("saved", "history", "expected"),
    [
        (saving_every(50), entries(50), "a?"),
        (saving_every(60), entries(50), None),
        (saving_every(None), entries(50), None),
        (saving_every(None), entries(100), "a?"),
        (saving_every(50), entries(50, learning_rate=lambda *_: 1), None),
        (changed(saving_every(50), max_steps=2000), entries(50), None),
        (OLD, entries(100), None),
    ],
    ids=[
        *("it came to a save", "it did not", "short of the only known save", "at that save"),
        *("another rate", "another total", "a state from before it"),
    ],
)
def test_a_job_that_has_ended_matches_a_state_that_a_later_job_carried_on(saved, history, expected):
    assert folder_of(saved, job(1, history, ended_at=THEN + 97)) == expected


def test_any_console_of_a_job_that_has_ended_can_have_the_losses(printing):
    printed = recording(entries(50), max_steps=1000)
    assert folder_of(saving_every(50), *printing(printed, ended_at=THEN + 97)) == "a?"


def test_a_job_that_lives_is_not_matched_as_if_another_had_carried_on():
    assert folder_of(saving_every(50), job(1, entries(50))) is None


@pytest.mark.parametrize(
    ("saved", "first_bar_step", "printed", "expected"),
    [
        (OLD, 100, (), "a?"),
        (OLD, 99, (), None),
        (OLD, 102, (), None),
        (OLD, 102, entries(110, first=110), "a?"),
        (OLD, 0, entries(111, first=111), None),
        (OLD, 101, entries(150, first=150), "a?"),
        (OLD, 100, entries(100, first=100, seed=1), None),
        (folder("a", entries(1, every=1), at=THEN - 1), 1, (), None),
        (folder("a", [{"reward": 1, "step": 100}], at=THEN - 1), 0, entries(110, first=110), None),
    ],
    ids=[
        *("at the save", "before it", "later", "later, with the next entry", "with a later one"),
        *("logging less often", "it repeats a step", "any bar passes step 1", "no loss to go by"),
    ],
)
def test_a_resume_begins_where_the_state_ends(saved, first_bar_step, printed, expected):
    assert folder_of(saved, with_bar(job(1, printed), 160, 1000, first_bar_step)) == expected


def test_a_resume_has_the_total_of_its_state():
    assert folder_of(OLD, with_bar(job(1, entries(130, first=110)), 140, 2000, first=101)) is None


def test_any_console_of_a_job_can_show_its_resume(printing):
    printed = recording(reported_step=140, max_steps=1000, first_bar_step=101)
    assert folder_of(folder("b", entries(50), at=THEN - 1), OLD, *printing(printed)) == "a?"


def test_any_console_of_a_job_can_contradict_its_stated_folder(printing):
    printed = recording(entries(120, seed=1), max_steps=1000)
    assert folder_of(NEW, *printing(printed, states="a")) is None


IN_A = {"states": "a"}


@pytest.mark.parametrize(
    ("saved", "mine", "expected"),
    [
        (OLD, with_bar(job(1, entries(10, seed=1), **IN_A), 10, 40), "a"),
        (changed(OLD, kind=NO_STATE), with_bar(job(1, **IN_A), 5, 40), "a"),
        (NEW, with_bar(job(1, ended_at=THEN + 50, **IN_A), 5, 40), "a"),
        (NEW, with_bar(job(1, **IN_A), 5, 40), "a"),
        (NEW, with_bar(job(1, entries(120), **IN_A), 120, 2000), None),
        (NEW, with_bar(job(1, entries(120), **IN_A), 120, None), "a"),
        (changed(NEW, max_steps=None), job(1, entries(120), **IN_A), "a"),
        (NEW, job(1, entries(120, seed=1), ended_at=THEN + 97, **IN_A), "a"),
        (NEW, job(1, entries(120, seed=1), ended_at=THEN + 98, **IN_A), None),
    ],
    ids=[
        *("a fresh start", "no state", "a state from after its end", "a bar of something else"),
        *("another total", "no total", "the state has none", "saved after it", "saved as it ended"),
    ],
)
def test_only_a_state_of_the_jobs_own_time_can_contradict_its_training(saved, mine, expected):
    assert folder_of(saved, mine) == expected


@pytest.mark.parametrize(
    ("began", "ended_at", "expected"),
    [(-46, None, "a?"), (-44, None, None), (196, THEN + 200, "a?"), (194, THEN + 200, None)],
    ids=["gone at its start", "still there", "come at its end", "come before that"],
)
def test_a_match_stands_if_another_process_wrote_only_before_or_after(began, ended_at, expected):
    mine = job(1, entries(120), ended_at=ended_at)
    theirs = events("a", pid=2, at=THEN + began)
    assert folder_of(NEW, events("a", pid=3, at=THEN - 500), theirs, mine) == expected


def test_a_state_that_a_later_training_of_the_job_saved_contradicts_none_of_them():
    first = recording(complete(1), max_steps=100)
    loop = job(1, entries(120), **IN_A)
    loop = replace(loop, recordings=(first, *loop.recordings))
    assert linked(NEW, loop) == {"1": "a", "1/2": "a"}


def test_an_event_file_of_no_known_process_is_no_contradiction():
    assert folder_of(NEW, changed(events("a"), process=None), MINE) == "a?"


def test_a_job_on_a_node_is_not_contradicted_by_the_process_in_an_event_file():
    listed = slurm_job("1", output_dir=ROOT / "a")
    assert folder_of(folder("a"), events("a"), slurm_jobs=[listed]) == "a"


@pytest.mark.parametrize(("second_start", "count"), [(96, 2), (94, 0)])
def test_jobs_share_a_folder_if_one_began_about_when_the_other_ended(second_start, count):
    first, second = job(1, ended_at=THEN + 100, **IN_A), started(job(2, **IN_A), second_start)
    assert len(linked(folder("a"), first, second)) == count


def test_two_slurm_jobs_at_one_time_share_no_folder():
    jobs = [slurm_job(number, output_dir=ROOT / "a") for number in "12"]
    assert linked(folder("a"), slurm_jobs=jobs) == {}


def test_a_folder_that_is_taken_by_proof_leaves_a_twin_the_other():
    twins = NEW, folder("b", entries(100))
    assert linked(*twins, MINE) == {}
    assert linked(*twins, MINE, job(2, entries(120), **IN_A)) == {"1": "b?", "2": "a"}


def test_a_folder_that_one_twin_alone_can_have_saved_leaves_the_other_its_own():
    saved = folder("a", entries(50)), folder("b", entries(100))
    assert linked(*saved, MINE, job(2, entries(60))) == {"1": "b?", "2": "a?"}


def test_a_link_to_a_folder_that_is_gone_is_dropped():
    assert folder_of(folder("b"), MINE, before="a") is None
    assert folder_of(folder("a"), MINE, before="a") == "a?"
