"""Copies of a pane, one after another, to a recording."""

import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.consoles import Training
from tests.support.parsing import parse
from tsmon.formats.console.pane import PaneParser
from tsmon.formats.console.pane_text import Transcript
from tsmon.formats.console.parser import ConsoleParser
from tsmon.model.evidence import Interruption

AGE = 1000
TRACEBACK = ["Traceback (most recent call last):", '  File "t.py", line 9, in train', "OSError: x"]


def bar(step, total=5000, clock="05:00"):
    return f" 10%|██   | {step}/{total} [{clock}<09:00,  2.00it/s]"


def entry(step, digits=".4g"):
    return f"{{'loss': {3 - step / 9999:.4f}, 'epoch': {step / 1733:{digits}}}}"


def read(*copies, logging_steps=None):
    parser = PaneParser(Transcript(["train.py", "--seed", "1"], 0), logging_steps)
    for copy in copies:
        parser.take(copy, AGE)
    return parser.recordings("pane")[-1]


def steps_of(recording):
    return recording.history.steps.tolist(), recording.history.ends_in_a_guess


@pytest.mark.parametrize(
    ("logged", "position", "stated", "guessed"),
    [
        ([500], 885, None, True),
        ([500], 885, 500, False),
        ([50, 100], 120, None, True),
        (list(range(10, 301, 10)), 304, None, False),
        (list(range(2000, 2301, 25)), 2310, None, False),
        ([1, *range(20, 601, 20)], 610, None, False),
    ],
)
def test_steps_come_from_the_epochs_and_the_one_bar(logged, position, stated, guessed):
    recording = read([*map(entry, logged), bar(position)], logging_steps=stated)
    assert steps_of(recording) == (logged, guessed)


@given(st.integers(1, 120), st.lists(st.integers(1, 150), min_size=1, max_size=30))
def test_followed_live_each_entry_comes_once_and_at_its_step_unless_marked(interval, moves):
    position, copies = 0, []
    for move in moves:
        position += move
        logged = list(range(interval, position + 1, interval))
        copies.append([*map(entry, logged), bar(position)][-160:])
    found, guessed = steps_of(read(*copies))
    assert len(found) == len(logged)
    assert guessed or found == logged


def test_an_evaluations_bar_is_not_the_step():
    copies = [bar(200)], [bar(200), bar(3, 8, "00:01")], [bar(200), bar(7, 8, "00:02")]
    assert (read(*copies).reported_step, read(copies[-1]).max_steps) == (200, 5000)


def test_the_bar_of_a_loop_before_training_gives_way():
    assert read([bar(90, 90)], [bar(90, 90), bar(3, clock="00:01")]).reported_step == 3


@pytest.mark.parametrize(
    "above",
    [
        ["$ python train.py --seed 1"],
        ["$ HF_HOME=/x python train.py --seed '1' 2>&1 | cat"],
        [*TRACEBACK, bar(4001)],
        [bar(4001), "Killed"],
        ["{'train_runtime': 5.0, 'train_loss': 1.0, 'epoch': 3.0}", bar(5000, clock="00:05")],
        ["{'train_runtime': 5.0}", bar(9, 9), "Testing", "{'eval_loss': 1.0, 'epoch': 3.0}"],
        [bar(4001, clock="2:00:00")],
        ["{'train_runtime': 5.0}", bar(9, 9, "2:00:00"), "{'eval_loss': 1.0, 'epoch': 3.0}"],
        ["$ python train.py --seed 1; echo"],
        ["{'train_runtime': 5.0}", bar(36, clock="00:05")],
    ],
    ids=[
        "command",
        "longer command",
        "traceback",
        "kill",
        "summary",
        "last eval",
        "a bar older than the job",
        "an evaluation after such a bar",
        "a command with another after it",
        "a run that stopped early",
    ],
)
def test_what_stands_above_the_jobs_start_is_not_its(above):
    old = [entry(4000), *above]
    loading = read(old, [*old, "Loading"])
    assert (loading.history.size, loading.reported_step, loading.ending) == (0, 0, None)
    assert steps_of(read(old, [*old, entry(500), bar(510)]))[0] == [500]


def test_a_resize_that_wraps_the_lines_anew_doubles_no_entry():
    before = [entry(500), "a long warning", entry(1000), "more", bar(1010)]
    after = ["a long", "warning", bar(1000) + entry(1000), "mo", "re", entry(1500), bar(1510)]
    assert steps_of(read(before, after))[0] == [500, 1000, 1500]


def test_a_job_that_was_suspended_keeps_what_it_had_printed():
    command = "python train.py --seed 1"
    lines = [f"$ {command}", entry(500), f"{bar(510)}^Z", f"[1]+  Stopped     {command}"]
    assert steps_of(read(lines))[0] == [500]
    assert steps_of(read([*lines, "$ fg", command, bar(520)]))[0] == [500]


def test_the_step_to_which_the_bar_jumps_from_0_tells_of_a_resume():
    assert read([bar(0)], [bar(301)], [bar(320)]).first_bar_step == 301
    assert read([bar(301)], [bar(320)]).first_bar_step == 0


def test_endings():
    start = [entry(500), bar(600)]
    assert read(start, [*start, *TRACEBACK, bar(600)]).ending.cause == "OSError: x"
    assert read(start, [*start, *TRACEBACK[:2], "KeyboardInterrupt"]).ending == Interruption()
    assert read(start, [entry(500), bar(600) + "Killed", "$"]).ending.cause == "Killed"
    caught = [*start, *TRACEBACK]
    going_on = [[*caught, bar(step)] for step in (600, 605, 610)]
    assert read(start, *going_on).ending is None


def test_a_second_call_of_train_is_another_recording():
    first = [entry(500), entry(1000), bar(1200)]
    recording = read(first, [*first, bar(4, clock="00:02")])
    assert (recording.reported_step, recording.history.size) == (4, 0)


def test_the_last_drawing_of_a_dying_job_may_be_some_steps_on():
    start = [entry(500), bar(774)]
    crashed = [*start, *TRACEBACK]
    assert read(start, crashed, [*crashed, bar(777)]).ending.cause == "OSError: x"


def evaluation(epoch):
    return f"{{'eval_loss': 1.5, 'epoch': {epoch}}}"


def test_the_last_evaluations_bar_is_not_the_step_however_long_it_runs():
    done = [entry(500), entry(1000), bar(1000, 1000)]
    evaluating = [*done, bar(16, 40, "09:00")]
    for copies in ([done, evaluating], [evaluating]):
        assert (read(*copies).reported_step, read(*copies).max_steps) == (1000, 1000)
    ended = read(done, evaluating, [*done[:2], evaluation(1000 / 1733), done[2]])
    assert steps_of(ended)[0] == [500, 1000, 1000]


def test_an_evaluation_before_training_is_at_step_0():
    baseline = [bar(25, 25), evaluation(0)]
    assert steps_of(read(baseline))[0] == [0]
    assert steps_of(read(baseline, [*baseline, entry(500), bar(510)]))[0] == [0, 500]


def test_logs_by_epoch():
    copies = [[*map(entry, range(23, step + 1, 23)), bar(step)] for step in range(1, 95, 3)]
    assert steps_of(read(*copies)) == ([23, 46, 69, 92], False)


def test_with_no_bar_the_stated_interval_gives_the_steps():
    assert steps_of(read([entry(10)], logging_steps=10)) == ([10], True)
    assert steps_of(read([entry(30), entry(40)], logging_steps=10)) == ([30, 40], False)


@pytest.mark.parametrize("end", ["", "<", "<00:0", "<09:00,  2.00i"])
def test_a_bar_that_a_narrow_pane_has_cut_short(end):
    assert read([f" 10%|█| 510/5000 [05:00{end}"]).reported_step == 510


def on_a_terminal(text):
    """The lines that are left once each carriage return has overwritten its line."""
    text = re.sub(r"\n[^\n]*\x1b\[A", "", text)  # An evaluation's bar is wiped in the end.
    return [line.rpartition("\r")[2] for line in text.split("\n")]


def followed(training, rng, height=160):
    """What a watcher reads that copies the pane at some moments, as `Terminal` does."""
    parser = PaneParser(Transcript([], 0), None)
    drawings = [at for at, (_, text) in enumerate(training.writes, 1) if text.endswith("it/s]")]
    for end in [*sorted(rng.sample(drawings, rng.choice([0, 1, 6]))), len(training.writes)]:
        lines = on_a_terminal("".join(text for _, text in training.writes[:end]))
        parser.take(lines[-height:] if parser.follows_on(lines[-height:]) else lines, 1e9)
        parser.recordings("pane")
    (recording,) = parser.recordings("pane")
    return recording


@pytest.mark.parametrize("seed", range(60))
def test_a_pane_and_a_file_of_the_same_text_give_the_same_result(seed):
    rng = Random(seed)
    every = rng.choice([1, 2, 5, 10, 20, 25, 50])
    training = Training(
        total=every * rng.choice([100, 250, 1000]),
        logging_steps=every,
        steps_per_epoch=rng.choice([100, 733, 5000, 40_000]),
        eval_steps=rng.choice([0, 0, 10 * every]),
        first_step=rng.random() < 0.2,
        schedule=rng.choice(["linear", "cosine", "constant"]),
        version=rng.choice([4, 5]),
        draws_every=every,
    ).run(every * rng.randint(30, 70))
    pane = followed(training, rng)
    (file,) = parse(ConsoleParser, training.text()).recordings()
    assert pane.history.steps.tolist() == file.history.steps.tolist() == training.logged
    assert pane.history["loss"].values.tolist() == file.history["loss"].values.tolist()
    assert (pane.reported_step, pane.max_steps) == (file.reported_step, file.max_steps)


@pytest.mark.parametrize("height", [8, 160])
@pytest.mark.parametrize("seed", range(5))
def test_a_dead_runs_equal_entries_all_count_in_a_pane_as_in_a_file(seed, height):
    training = Training(total=100_000, draws_every=10).run(600)
    dead = "{'loss': 0.0, 'learning_rate': 2e-05, 'epoch': 0.0}"
    training.writes = [(name, re.sub(r"\{.*\}", dead, text)) for name, text in training.writes]
    (file,) = parse(ConsoleParser, training.text()).recordings()
    pane = followed(training, Random(seed), height)
    assert pane.history.steps.tolist() == file.history.steps.tolist() == training.logged


def test_a_lost_line_moves_no_step():
    logged = [step for step in range(10, 641, 10) if step != 300]
    assert steps_of(read([*map(entry, logged), bar(640)])) == (logged, False)


def test_a_step_that_an_entry_states_is_kept():
    swift = "{'loss': 1.5, 'epoch': 0.01, 'global_step/max_steps': '35/438'}"
    recording = read([swift])
    assert (steps_of(recording), recording.max_steps) == (([35], False), 438)


def test_an_entry_that_two_nodes_print_counts_once():
    lines = [f"node{node}: {entry(step)}" for step in (500, 1000) for node in (0, 1)]
    assert steps_of(read([*lines, bar(1010)]))[0] == [500, 1000]


def test_the_text_that_is_kept_of_a_pane_has_no_secret():
    parser = PaneParser(Transcript([], 0), None)
    parser.take(["token='s3cret'", bar(5)], AGE)
    assert parser.end.startswith(b"token='***'")


def test_the_full_bar_of_one_training_is_not_read_again_as_the_next_ones():
    summary = "{'train_runtime': 3.5, 'train_samples_per_second': 67.7, 'epoch': 2.885}"
    first = [entry(5000), summary, bar(5000)]
    parser = PaneParser(Transcript(["train.py"], 0), 500)
    for copy in ([entry(5000)], first, [*first, bar(20)], [*first, entry(500), bar(510)]):
        parser.take(copy, AGE)
    _, second = parser.recordings("pane")
    assert (second.reported_step, steps_of(second)) == (510, ([500], False))
