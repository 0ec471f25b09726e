"""Which of a folder's states is the current one, and how the others relate to it."""

import shutil

import pytest

from tests.support.builders import THEN, entries, save, with_evals, write_state
from tests.support.watches import RefusingStore, dated, watch_of, written
from tsmon.demo.writer import model_file_bytes, state_text
from tsmon.model.checkpoint import Lineage
from tsmon.model.reading import Place
from tsmon.model.run import Problem
from tsmon.sources.folder import FolderSource
from tsmon.storage.store import Store

OWN, ABANDONED, FOREIGN = Lineage.OWN, Lineage.ABANDONED, Lineage.FOREIGN
NOW = THEN + 9000
STATE = "trainer_state.json"


def source_of(folder, **options):
    return FolderSource(Place(folder, folder), watch_of(folder, now=NOW, **options))


def look_at(folder):
    return source_of(folder, is_single_look=True).poll()


def lineages(poll):
    return poll.saved.last_step, [checkpoint.lineage for checkpoint in poll.checkpoints]


def parting(last, after, until=9999):
    """A history that has other losses than the usual one between two steps."""
    return entries(last, loss=lambda step, loss: loss + (after < step <= until))


def timed(last, seconds):
    return with_evals(entries(last), every=100, eval_loss=[1.0], eval_runtime=[seconds])


OLDER_STATES = {
    "an earlier save": (entries(200), entries(400), (400, [OWN, OWN])),
    "a longer one that goes on": (entries(600), entries(400), (600, [OWN, OWN])),
    "another run": (entries(200, seed=1), entries(400), (400, [FOREIGN, OWN])),
    "another, longer run": (entries(600, seed=1), entries(400), (400, [OWN, FOREIGN])),
    "an early branch": (parting(200, 20, 80), entries(400), (400, [ABANDONED, OWN])),
    "a late branch": (parting(200, 150), entries(400), (400, [ABANDONED, OWN])),
    "a longer branch": (parting(900, 350), entries(400), (400, [OWN, ABANDONED])),
    "a rerun with the same seed": (timed(600, 1.0), timed(400, 2.0), (400, [OWN, ABANDONED])),
}


@pytest.mark.parametrize(("older", "newer", "expected"), OLDER_STATES.values(), ids=OLDER_STATES)
def test_an_older_state_is_compared_with_the_last_written(tmp_path, older, newer, expected):
    save(tmp_path, older, at=THEN)
    save(tmp_path, newer, at=THEN + 1000)
    assert lineages(look_at(tmp_path)) == expected


def test_of_several_that_go_on_the_longest_is_taken(tmp_path):
    for step, at in ((400, THEN + 99), (500, THEN), (600, THEN), (700, THEN)):
        save(tmp_path, entries(step, seed=step // 700), at=at)
    assert lineages(look_at(tmp_path)) == (600, [OWN, OWN, OWN, FOREIGN])


def test_the_folders_own_state_goes_beyond_a_checkpoint_of_its_step(tmp_path):
    summary = {"train_runtime": 9.0, "train_loss": 1.0, "step": 400}
    dated(write_state(tmp_path / STATE, [*entries(400), summary]), THEN)
    save(tmp_path, entries(400), at=THEN + 99)
    assert look_at(tmp_path).saved.origin.path == tmp_path / STATE


@pytest.mark.parametrize(
    ("finished", "later", "seconds", "expected"),
    [
        (entries(600), entries(200), 301, (200, [OWN, OWN, FOREIGN, FOREIGN])),
        (entries(600), entries(200), 300, (600, [OWN] * 4)),
        (timed(600, 1.0), timed(200, 1.0), 301, (600, [OWN] * 4)),
    ],
    ids=["a rerun", "a quick copy", "a slow copy with the same eval times"],
)
def test_a_finished_training_saves_no_earlier_step_long_afterwards(
    tmp_path, finished, later, seconds, expected
):
    for step in (100, 500):
        saved = [entry for entry in finished if entry["step"] <= step]
        save(tmp_path, saved, max_steps=600, at=THEN - 50)
    save(tmp_path, finished, max_steps=600, at=THEN)
    save(tmp_path, later, max_steps=600, at=THEN + seconds)
    assert lineages(look_at(tmp_path)) == expected


def test_the_lineages_follow_the_current_state(tmp_path):
    save(tmp_path, entries(200), at=THEN)
    source = source_of(tmp_path)
    assert lineages(source.poll()) == (200, [OWN])
    save(tmp_path, entries(300, seed=1), at=THEN + 99)
    assert lineages(source.poll()) == (300, [FOREIGN, OWN])


@pytest.mark.parametrize(("seed", "step"), [(0, 400), (1, 200)], ids=["its own", "another run's"])
def test_a_deleted_state_stays_unless_only_another_runs_are_left(tmp_path, seed, step):
    save(tmp_path, entries(200, seed=seed), at=THEN)
    newest = save(tmp_path, entries(400), at=THEN + 99)
    source = source_of(tmp_path)
    source.poll()
    shutil.rmtree(newest)
    assert lineages(source.poll()) == (step, [OWN])


def test_a_deleted_state_stays_beside_another_runs_while_one_of_its_own_is_left(tmp_path):
    save(tmp_path, entries(100, seed=1), at=THEN)
    save(tmp_path, entries(200), at=THEN + 50)
    save(tmp_path, entries(300, seed=1), at=THEN)
    newest = save(tmp_path, entries(400), at=THEN + 99)
    source = source_of(tmp_path, is_single_look=True)
    source.poll()
    shutil.rmtree(newest)
    assert lineages(source.poll()) == (400, [FOREIGN, OWN, FOREIGN])


@pytest.mark.parametrize("step", [200, 400])
def test_a_state_that_could_not_be_read_is_tried_again(tmp_path, step):
    save(tmp_path, entries(200, seed=1), at=THEN)
    save(tmp_path, entries(400), at=THEN + 99)
    state = tmp_path / f"checkpoint-{step}" / STATE
    source = source_of(tmp_path, store=RefusingStore(state))
    poll = source.poll()
    problems = (Problem(state, "permission denied", unread=True),) if step == 400 else ()
    assert (poll.problems, [c.missing for c in poll.checkpoints]) == (problems, [(), ()])
    source.context.store.refused.clear()
    source.hinted = True
    assert (lineages(poll := source.poll()), poll.problems) == ((400, [FOREIGN, OWN]), ())


@pytest.mark.parametrize("content", ["<html>", ""])
def test_a_damaged_state_is_missing_from_its_checkpoint(tmp_path, content):
    save(tmp_path, entries(200), at=THEN)
    state = written(save(tmp_path, entries(400), at=THEN + 99) / STATE, content, THEN + 99)
    poll = look_at(tmp_path)
    assert [(problem.path, problem.unread) for problem in poll.problems] == [(state, False)]
    assert (poll.saved.last_step, [c.missing for c in poll.checkpoints]) == (200, [(), ("state",)])


def test_of_states_that_are_all_cut_short_the_longest_part_is_shown(tmp_path):
    for step, at in ((200, THEN + 99), (600, THEN + 50), (400, THEN)):
        state = save(tmp_path, entries(step), at=at) / STATE
        written(state, state.read_text().partition(f'"step": {step}')[0], at)
    source = source_of(tmp_path, is_single_look=True)
    assert source.poll().saved.history.last_step == 590


def test_checkpoints_with_no_state_are_named(tmp_path):
    (save(tmp_path, entries(200), at=THEN) / STATE).unlink()
    (problem,) = look_at(tmp_path).problems
    assert (problem.path, problem.kind) == (tmp_path, "no-states")


def test_a_watch_begins_with_the_newest_checkpoints_and_a_single_look_has_all(tmp_path):
    for step in (10, 20, 30):
        save(tmp_path, entries(step), at=THEN + step)
    polls = source_of(tmp_path).poll(), look_at(tmp_path)
    found = [([checkpoint.step for checkpoint in poll.checkpoints], poll.loading) for poll in polls]
    assert found == [([20, 30], True), ([10, 20, 30], False)]


def test_a_save_while_watched_is_a_change_and_the_times_of_rotated_saves_stay(tmp_path):
    for step in (10, 20):
        save(tmp_path, entries(step), at=THEN)
    source = source_of(tmp_path)
    origin = source.poll().saved.origin
    assert (origin.changed, origin.copied) == (False, True)
    save(tmp_path, entries(30), at=THEN + 99, keep=1)
    saved = source.poll().saved
    assert (saved.origin.changed, saved.origin.copied) == (True, False)
    assert saved.clock.steps.tolist() == [10, 20, 30]
    assert saved.clock.seconds.tolist() == [THEN, THEN, THEN + 99]


def test_a_checkpoint_that_is_saved_again_is_read_again(tmp_path):
    save(tmp_path, entries(10), at=THEN)
    source = source_of(tmp_path)
    for _ in range(2):
        source.poll()
    save(tmp_path, entries(10, every=5), at=THEN + 99)
    assert source.poll().saved.history.steps.tolist() == [5, 10]


def test_a_folder_with_only_a_state_is_its_own_checkpoint(tmp_path):
    dated(write_state(tmp_path / STATE, entries(20)), THEN)
    (checkpoint,) = look_at(tmp_path).checkpoints
    assert (checkpoint.path, checkpoint.step, checkpoint.numbered) == (tmp_path, 20, False)


def test_a_checkpoint_that_is_deleted_is_missed_at_once(tmp_path):
    oldest, _ = (save(tmp_path, entries(step), at=THEN + step) for step in (10, 20))
    source = source_of(tmp_path)
    for _ in range(2):
        source.poll()
    shutil.rmtree(oldest)
    assert [checkpoint.step for checkpoint in source.poll().checkpoints] == [20]


CUT_WEIGHTS = "model.safetensors", model_file_bytes("model.safetensors")[:-1]
MARKER = "checkpoint-is-incomplete.txt", ""


@pytest.mark.parametrize(
    ("file", "age", "is_single_look", "is_saving"),
    [
        (CUT_WEIGHTS, 29, False, True),
        (CUT_WEIGHTS, 30, False, False),
        (CUT_WEIGHTS, -60, False, False),
        (CUT_WEIGHTS, 0, True, False),
        (("model.safetensors", b"\2\0\0\0\0\0\0\0{}"), 0, False, False),
        (("notes.txt", "x"), 0, False, False),
        ((STATE, "{"), 0, False, True),
        (MARKER, 299, True, True),
        (MARKER, 300, False, False),
    ],
    ids=[
        *("cut", "still cut", "in the future", "single look", "hollow"),
        *("sound", "half a state", "marked", "still marked"),
    ],
)
def test_a_checkpoint_is_being_saved_while_its_files_may_still_grow(
    tmp_path, file, age, is_single_look, is_saving
):
    name, content = file
    written(save(tmp_path, entries(10), at=THEN) / name, content, NOW - age)
    (checkpoint,) = source_of(tmp_path, is_single_look=is_single_look).poll().checkpoints
    assert checkpoint.saving is is_saving


@pytest.mark.parametrize("end", ["its state comes", "it is given up"])
def test_the_files_of_a_save_are_opened_only_once_it_has_ended(tmp_path, end):
    weights = tmp_path / "checkpoint-10/model.safetensors"
    written(weights, model_file_bytes(weights.name)[:-1], NOW - 100)
    opened = []

    class NotingStore(Store):
        def open(self, path):
            opened.append(path)
            return super().open(path)

    watch = watch_of(tmp_path, now=NOW, store=NotingStore())
    source = FolderSource(Place(tmp_path, tmp_path), watch)
    assert [source.poll().checkpoints[0].saving for _ in range(2)] == [True, True]
    assert weights not in opened

    if end == "its state comes":
        written(weights.with_name(STATE), state_text(entries(10), 100), NOW - 100)
    else:
        watch.clock.now += 200
    (checkpoint,) = source.poll().checkpoints
    assert [flaw.text for flaw in checkpoint.flaws] == ["model.safetensors: the file is cut short"]


@pytest.mark.parametrize(("seed", "arguments"), [(0, {"num_labels": 2}), (1, {})])
def test_arguments_come_from_the_newest_checkpoint_unless_it_is_another_runs(
    tmp_path, seed, arguments
):
    save(tmp_path, entries(100), at=THEN)
    checkpoint = save(tmp_path, entries(600, seed=seed), at=THEN)
    written(checkpoint / "config.json", '{"id2label": {"0": "no", "1": "yes"}}')
    dated(write_state(tmp_path / STATE, entries(700)), THEN + 99)
    assert look_at(tmp_path).saved.arguments == arguments


def test_arguments_come_from_the_runs_folder_if_no_checkpoint_has_them(tmp_path):
    save(tmp_path, entries(10), at=THEN)
    written(tmp_path / "config.json", '{"id2label": {"0": "no"}}')
    assert look_at(tmp_path).saved.arguments == {"num_labels": 1}
