"""What a run takes from its job, its recorder and its saves."""

from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries
from tests.support.readings import (
    ROOT,
    bar,
    changed,
    complete,
    folder,
    job,
    log,
    place_at,
    recording,
    slurm_job,
)
from tsmon.model.checkpoint import Checkpoint, Lineage
from tsmon.model.evidence import Crash, Life, Process, RequestedStop, Trial
from tsmon.model.evidence.inspection import Inspection
from tsmon.model.evidence.machine import CPU, MEMORY, STEP, Sample, Samples, Usage
from tsmon.model.evidence.ranks import Rank, Ranks
from tsmon.model.recording import CONSOLE, EVENTS, NO_STATE, RECORDER, STATE
from tsmon.model.restarts import AttemptSummaries
from tsmon.model.run import Problem
from tsmon.runs.building.assemble import assemble
from tsmon.runs.group import Group

CRASH = Crash("ValueError")
LIVE = job(0).job
GONE = replace(LIVE, ended_at=THEN + 200)
NODE = Process("node-2", 7, THEN)
SAVED = folder("a", entries(100), at=THEN + 50)
FINISHED = folder("a", entries(100), at=THEN - 500, total=100)


def run_of(*recordings, own=None, **fields):
    return assemble(Group(place_at("a"), own=own, logs=list(map(log, recordings)), **fields), {})


def recorded(history=(), **fields):
    usage = Samples().followed_by(Sample(THEN, {STEP: 1, CPU: 50, MEMORY: 100}))
    rank = Rank(process=NODE, usage=usage, inspection=Inspection(rows=8))
    return recording(history, "rank0", kind=RECORDER, began_at=THEN, ranks=(rank,), **fields)


@pytest.mark.parametrize(
    ("jobs", "facts", "process", "is_proven", "is_batch_job"),
    [
        ([], "Trial Ranks Usage Inspection", None, False, False),
        ([GONE, LIVE], "Job Trial Ranks Inspection", LIVE.process, True, False),
        ([GONE], "Job Trial Ranks Inspection", LIVE.process, False, False),
        (
            [replace(LIVE, is_proven=False)],
            "Job Trial Ranks Inspection",
            LIVE.process,
            False,
            False,
        ),
        ([slurm_job()], "Trial Ranks Usage Inspection", NODE, True, True),
        ([replace(GONE, has_moved_on=True)], "Life Trial Ranks Inspection", None, False, False),
    ],
    ids=["none", "live", "ended", "a match", "on a node", "at its next training"],
)
def test_a_run_has_the_facts_of_its_latest_job(jobs, facts, process, is_proven, is_batch_job):
    run = run_of(recorded(entries(20)), jobs=jobs, trial=Trial(), kind="process")
    assert [type(fact).__name__ for fact in run.evidence] == [*facts.split(), "AttemptSummaries"]
    assert (run.process, run.is_job_proven, run.is_batch_job) == (process, is_proven, is_batch_job)
    assert run.kind == "process"


def test_a_run_whose_log_has_gone_on_to_another_is_known_to_be_dead():
    run = run_of(recording(entries(20)), is_over=True)
    assert run.find(Life) == Life(None, alive=False, seen=True)


def test_a_job_on_a_node_has_no_process_unless_a_recorder_names_it():
    assert run_of(recording(entries(20), process=NODE), jobs=[slurm_job()]).process is None


@pytest.mark.parametrize(
    ("logged", "saved", "is_current"), [(210, 50, True), (211, 50, False), (100, 211, False)]
)
def test_a_job_is_forgotten_once_its_run_has_gone_on_without_it(logged, saved, is_current):
    own = folder("a", entries(100), at=THEN + saved)
    run = run_of(recording(entries(100), at=THEN + logged), own=own, jobs=[GONE])
    assert (GONE in run.evidence) is is_current


def saving(reading):
    return replace(reading, checkpoints=(reading.checkpoints[0]._replace(saving=True),))


@pytest.mark.parametrize(
    ("starter", "evidence", "is_saving"), [(LIVE, (LIVE,), True), (slurm_job(), (), False)]
)
def test_a_job_with_no_step_yet_makes_the_last_attempts_end_past(starter, evidence, is_saving):
    old = recording(complete(0), at=THEN - 500, ending=CRASH, process=NODE)
    run = run_of(old, own=saving(FINISHED), jobs=[starter])
    assert (run.starting, run.finished, run.has_saved_final) == (True, False, False)
    assert (run.process, run.evidence[:-1], run.wrote_at) == (starter.process, evidence, THEN)
    assert run.checkpoints[0].saving is is_saving


ITS_CRASH = recording(ending=CRASH, job_started_at=THEN)


@pytest.mark.parametrize(
    ("starter", "logs", "own", "is_starting"),
    [
        (LIVE, [recording()], FINISHED, True),
        (LIVE, [], SAVED, False),
        (LIVE, [recording(reported_step=1)], FINISHED, False),
        (LIVE, [recording([{"eval_loss": 1, "step": 0}])], None, False),
        (
            LIVE,
            [recording(entries(10), "b", kind=EVENTS, at=THEN - 9), recording(entries(20))],
            None,
            False,
        ),
        (GONE, [recording(job_started_at=THEN)], FINISHED, False),
        (GONE, [ITS_CRASH], FINISHED, True),
        (GONE, [replace(ITS_CRASH, job_started_at=THEN - 9)], FINISHED, False),
        (GONE, [replace(ITS_CRASH, ending=RequestedStop())], FINISHED, False),
        (slurm_job(state="FAILED"), [], FINISHED, True),
        (slurm_job(state="COMPLETED"), [], FINISHED, False),
    ],
    ids=[
        *("loading", "a save", "a step", "an entry", "in one of two logs", "gone in silence"),
        *("its crash", "another's crash", "no crash", "Slurm's failure", "completed"),
    ],
)
def test_a_job_is_starting_while_all_data_is_older_than_it(starter, logs, own, is_starting):
    assert run_of(*logs, own=own, jobs=[starter]).starting is is_starting


@pytest.mark.parametrize("beside", [[], [recording((), "b", kind=EVENTS, job_started_at=THEN)]])
def test_a_crash_before_the_first_step_is_the_runs_ending(beside):
    run = run_of(*beside, ITS_CRASH, own=FINISHED, jobs=[GONE])
    assert (run.evidence[:2], run.finished) == ((CRASH, GONE), False)


@pytest.mark.parametrize(
    ("history", "at", "is_starting"),
    [(entries(100), 160, True), (entries(100), 161, False), ([], 161, True)],
)
def test_an_empty_event_file_is_a_start_unless_another_log_has_gone_on(history, at, is_starting):
    opened = recording((), "events", kind=EVENTS, began_at=THEN + 100)
    console = recording(history, at=THEN + at, clock=bar({100: 100}))
    assert run_of(opened, console, own=SAVED).starting is is_starting


def began(seconds, history):
    return recording(history, "events", kind=EVENTS, began_at=THEN + seconds, at=THEN + 200)


@pytest.mark.parametrize(
    ("beside", "jobs", "is_heard"),
    [
        ([began(161, entries(20))], [], True),
        ([began(162, entries(20))], [], False),
        ([began(162, [])], [], True),
        ([recording(entries(30), at=THEN + 221)], [], True),
        ([recording(entries(30), at=THEN + 222)], [], False),
        ([recording(entries(20), at=THEN + 170)], [replace(LIVE, started_at=THEN + 162)], False),
    ],
    ids=[
        "within the skew of clocks",
        "a later attempt",
        "a later evaluation",
        "unheard for a while",
        "for too long",
        "a later job",
    ],
)
def test_a_recorder_says_nothing_of_a_later_attempt(beside, jobs, is_heard):
    run = run_of(recorded(entries(20)), *beside, jobs=jobs)
    assert (run.find(Ranks) is not None, run.find(Usage) is not None) == (is_heard, is_heard)


def test_the_ending_is_the_latest_attempts_unless_another_has_begun():
    crashed, resumed = recording(entries(50), ending=CRASH), recording(entries(70, first=60))
    again = replace(resumed, ending=Crash("KeyError"))
    assert run_of(crashed, again).find(Crash) == again.ending
    assert run_of(crashed, resumed).find(Crash) is None
    assert len(run_of(crashed, resumed).find(AttemptSummaries).all) == 2


def test_a_requested_stop_stays_the_ending_although_the_script_saves_once_more():
    stopped = recorded(entries(100), ending=RequestedStop())
    console, own = recording(entries(100)), folder("a", entries(100), at=THEN + 150)
    assert run_of(stopped, console, own=own).find(RequestedStop)
    assert run_of(recorded(entries(100), ending=CRASH)).evidence[0] == CRASH


def test_the_arguments_are_those_of_the_latest_attempt_that_states_any():
    attempts = [
        recording(entries(step, first=step), kind=EVENTS, began_at=THEN + step, arguments=stated)
        for step, stated in ((10, {"seed": 1}), (20, {"seed": 2}), (30, {}))
    ]
    assert run_of(*attempts).arguments == {"seed": 2}


@pytest.mark.parametrize(
    ("logged", "fields", "step", "kinds"),
    [
        (entries(100), {}, 100, [CONSOLE, STATE]),
        (entries(90), {}, 100, [STATE, CONSOLE]),
        (entries(110), {"reported_step": 115}, 115, [CONSOLE, STATE]),
    ],
)
def test_the_step_is_the_furthest_and_the_newest_data_leads(logged, fields, step, kinds):
    run = run_of(recording(logged, **fields), own=SAVED)
    assert (run.step, [source.kind for source in run.recordings]) == (step, kinds)


def test_a_state_can_be_ahead_of_its_last_entry():
    assert run_of(own=changed(SAVED, reported_step=105)).step == 105


@pytest.mark.parametrize(
    ("own", "final", "last_step"),
    [
        (SAVED, folder("a/final", entries(120)), 120),
        (SAVED, folder("a/final", entries(80)), 100),
        (SAVED, folder("a/final"), 100),
        (changed(folder("a", []), kind=NO_STATE, reported_step=200), SAVED, 100),
    ],
)
def test_the_furthest_state_of_any_folder_gives_the_history(own, final, last_step):
    assert run_of(own=own, extras=[final]).curves.history.last_step == last_step


@pytest.mark.parametrize(
    ("saved", "checkpoint", "logged"), [(9, 1, 2), (1, 9, 2), (1, 2, 9)], ids=str
)
def test_a_run_last_wrote_when_any_of_its_files_was_written(saved, checkpoint, logged):
    own = folder("a", entries(100), at=THEN + saved)
    own = replace(own, checkpoints=(own.checkpoints[0]._replace(written_at=THEN + checkpoint),))
    assert run_of(recording(entries(100), at=THEN + logged), own=own).wrote_at == THEN + 9


def test_a_change_of_the_state_or_of_a_log_was_seen():
    rewritten = changed(SAVED, origin=replace(SAVED.saved.origin, changed=True))
    quiet, growing = recording(entries(100)), recording(entries(100), changed=True)
    runs = run_of(quiet, own=SAVED), run_of(quiet, own=rewritten), run_of(growing, own=SAVED)
    assert [run.changed_while_watched for run in runs] == [False, True, True]


def test_a_closed_pipe_is_a_copy_unless_the_run_has_other_files():
    piped = recording(entries(100), copied=True, changed=True)
    events = recording(entries(100), "events", kind=EVENTS)
    runs = run_of(piped), run_of(piped, own=SAVED), run_of(piped, events), run_of()
    assert [run.copied for run in runs] == [True, False, False, False]


@pytest.mark.parametrize(
    ("own", "whole", "step"), [(None, [], 20), (None, entries(10), 10), (SAVED, [], 100)]
)
def test_a_half_read_log_counts_only_if_nothing_else_has_data(own, whole, step):
    half = log(recording(entries(20, seed=1), kind=EVENTS, began_at=THEN + 99), loading=True)
    logs = [half, log(recording(whole, "other.log"))]
    assert assemble(Group(place_at("a"), own=own, logs=logs), {}).step == step


def test_a_run_has_the_problems_of_its_readings_and_of_its_other_files():
    torn, long, unread = (Problem(ROOT, text) for text in ("torn", "too long", "unreadable"))
    own, console = replace(SAVED, problems=(torn,)), log(recording(), problems=(long,))
    run = assemble(Group(place_at("a"), own=own, logs=[console], problems=[unread]), {})
    assert run.problems == (torn, long, unread)


def checkpoint(name, step, **fields):
    return Checkpoint(ROOT / name, step, THEN + 50, **fields)


def test_the_trainers_best_is_spared_and_copies_are_marked_as_kept():
    numbered = checkpoint("a/checkpoint-50", 50), checkpoint("a/checkpoint-100", 100)
    stand_in = checkpoint("a/_tsmon/kept-50", 50, numbered=False)
    own = replace(changed(SAVED, best_step=50), checkpoints=(stand_in, *numbered))
    run = run_of(own=own, kept=[folder(f"a-kept-{step}", entries(step)) for step in (70, 80)])
    marks = [(saved.step, saved.is_spared, saved.is_kept) for saved in run.checkpoints]
    kept = [(step, False, True) for step in (50, 70, 80)]
    assert marks == [(50, True, False), *kept, (100, False, False)]


@pytest.mark.parametrize(("missing", "count"), [((), 1), (("optimizer",), 0)])
def test_a_runs_own_folder_is_a_checkpoint_if_it_can_be_resumed_from(missing, count):
    own = replace(SAVED, checkpoints=(checkpoint("a", 100, numbered=False, missing=missing),))
    assert len(run_of(own=own).checkpoints) == count


def test_a_resume_from_an_earlier_step_abandons_the_later_checkpoints():
    own = replace(SAVED, checkpoints=(checkpoint("a/checkpoint-50", 50), *SAVED.checkpoints))
    run = run_of(began(100, entries(60, first=60, seed=1)), own=own)
    assert [saved.lineage for saved in run.checkpoints] == [Lineage.OWN, Lineage.ABANDONED]


def test_a_trainer_that_saves_no_state_is_not_said_to_lack_one():
    problems = Problem(ROOT, "no state", kind="no-states"), Problem(ROOT, "another")
    stateless = (checkpoint("a/checkpoint-10", 10, missing=("state",)),)
    own = replace(folder("a"), checkpoints=stateless, problems=problems)
    assert run_of(recording(entries(20)), own=own).problems == problems[1:]


@pytest.mark.parametrize(("kind", "crash"), [(CONSOLE, None), (EVENTS, CRASH)])
def test_a_crash_is_past_once_another_attempt_has_begun_in_the_same_kind_of_log(kind, crash):
    crashed = recording(entries(50), ending=CRASH, at=THEN + 100)
    begun = recording(kind=kind, began_at=THEN + 103, at=THEN + 101)
    assert run_of(crashed, begun).find(Crash) == crash


def test_a_console_adds_what_the_event_file_of_its_attempt_lacks():
    console = recording(entries(20), reported_step=25, arguments={"seed": 1}, ending=CRASH)
    run = run_of(recording(entries(20), "events", kind=EVENTS, began_at=THEN), console)
    assert (run.step, run.arguments, run.find(Crash)) == (25, {"seed": 1}, CRASH)
    assert [source.kind for source in run.recordings] == [EVENTS, CONSOLE]


@pytest.mark.parametrize("loading", [False, True])
def test_an_attempt_that_a_retry_has_replaced_is_still_listed(loading):
    retry = recording(entries(30, seed=1))
    console = log(recording(entries(50), ending=CRASH), retry, loading=loading)
    run = assemble(Group(place_at("a"), logs=[console]), {})
    listed = [(past.last_step, past.ending, past.cause) for past in run.find(AttemptSummaries).all]
    assert (run.step, listed) == (30, [(50, "crashed", "ValueError"), (30, "stopped", "")])


def test_the_attempts_of_an_earlier_training_in_the_folder_are_not_listed():
    earlier = recording(entries(50, seed=1), ending=CRASH, at=THEN - 500)
    assert run_of(earlier, own=SAVED).find(AttemptSummaries) is None
