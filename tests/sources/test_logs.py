"""A log's source, poll by poll."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.builders import THEN, entries, write_events
from tests.support.consoles import OOM, Training, bar, traceback
from tests.support.watches import dated, watch_of, written
from tsmon.model.reading import Place
from tsmon.model.recording import CONSOLE, EVENTS, JSONL, RECORDER
from tsmon.sources import logs
from tsmon.sources.logs import LogSource, TrainingSource
from tsmon.sources.paths import PathSource
from tsmon.sources.tree import Tree
from tsmon.storage.store import Store

CONSOLE_TEXT = Training().run(30).text()
NOISE = "noise\n" * 50
JSON_LINE = '{"step": 5, "loss": 1.0}\n'


def found(path, **options):
    return LogSource(Place(path, path.parent, (path.name,)), watch_of(path.parent, **options))


def given(path):
    return LogSource(Place(path, path), watch_of(path))


def last_steps(poll):
    return [recording.last_step for recording in poll.recordings]


def test_a_log_has_changed_only_once_it_grows_while_watched(tmp_path):
    source = found(written(log := tmp_path / "a.log", CONSOLE_TEXT))
    first = source.poll()
    assert source.poll() is first
    written(log, Training().run(40).text(), THEN + 9)
    origins = [poll.recordings[-1].origin for poll in (first, source.poll())]
    times = [(origin.changed, origin.written_at) for origin in origins]
    assert times == [(False, THEN), (True, THEN + 9)]


@pytest.mark.parametrize(
    ("seconds", "is_watched", "is_copied"),
    [(60, False, False), (61, False, True), (-61, False, True), (61, True, False)],
)
def test_a_file_whose_time_is_not_its_last_entrys_is_a_copy(
    tmp_path, seconds, is_watched, is_copied
):
    source = found(file := write_events(tmp_path, entries(10)).events)
    if is_watched:
        source.poll()
    dated(file, THEN + 10 + seconds)
    assert source.poll().recordings[-1].origin.copied is is_copied


def test_a_pipe_that_closes_with_no_more_text_is_no_change_and_is_of_any_age(tmp_path):
    store = Store()
    source, origins = found(written(tmp_path / "a.log", CONSOLE_TEXT), store=store), []
    for is_closed in (False, True):
        store.is_closed_pipe = lambda path, is_closed=is_closed: is_closed
        origins.append(source.poll().recordings[-1].origin)
    assert [(origin.copied, origin.changed) for origin in origins] == [
        (False, False),
        (True, False),
    ]


def test_a_bar_alone_counts_as_soon_as_the_log_is_known_to_be_a_jobs(tmp_path):
    source = found(written(log := tmp_path / "a.log", bar(0, 90) + bar(7, 90)))
    assert (source.poll().recordings, source.poll().promising) == ((), True)
    source.context.job_logs.add(log)
    assert last_steps(source.poll()) == [7]


def test_a_file_of_errors_that_comes_later_is_read(tmp_path):
    source = found(written(tmp_path / "a.out", Training().run(30).text("out")))
    source.poll()
    written(tmp_path / "a.err", traceback(OOM))
    assert source.poll().recordings[-1].ending.cause == OOM


@pytest.mark.parametrize(
    ("names", "has_crashed"),
    [
        (["a_out.log", "a_err.log"], True),
        (["a_out.log", "a_out.err"], True),
        (["a.log", "a.out", "a.err"], False),
    ],
    ids=["first name", "second name", "another log's"],
)
def test_a_log_takes_the_file_of_errors_that_exists_and_is_its_own(tmp_path, names, has_crashed):
    for name in names[:-1]:
        written(tmp_path / name, CONSOLE_TEXT)
    written(tmp_path / names[-1], traceback(OOM))
    assert bool(found(tmp_path / names[0]).poll().recordings[-1].ending) is has_crashed


def test_a_log_that_is_replaced_is_read_anew(tmp_path):
    source = found(written(log := tmp_path / "logging.jsonl", JSON_LINE))
    source.poll()
    written(log, JSON_LINE.replace("5", "7"), THEN + 1)
    assert source.poll().recordings[0].history.steps.tolist() == [7]


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(logs, "_ALWAYS_READ_BYTES", 100)
    monkeypatch.setattr(logs, "_SNIFFED_BYTES", 100)


@pytest.mark.parametrize("reason", ["a job", "new text"])
def test_a_huge_log_that_was_passed_over_is_read_once_there_is_a_reason(
    tmp_path, small_limit, reason
):
    source = found(written(log := tmp_path / "a.log", NOISE + CONSOLE_TEXT + NOISE))
    for _ in range(2):
        assert (source.poll().recordings, [p.path for p in source.poll().problems]) == ((), [log])
    if reason == "a job":
        source.context.job_logs.add(log)
    else:
        written(log, f"{NOISE}{CONSOLE_TEXT}{NOISE}{{'loss': 1.0, 'epoch': 0.4}}\n")
    (recording,) = source.poll().recordings
    assert recording.history.steps[:3].tolist() == [10, 20, 30]
    assert recording.origin.changed or reason == "a job"


def test_a_huge_log_that_the_user_names_is_read(tmp_path, small_limit):
    log = written(tmp_path / "a.log", NOISE + CONSOLE_TEXT + NOISE)
    assert last_steps(given(log).poll()) == [30]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (NOISE, "not a console log"),
        ("<html>", "an HTML page"),
        (gzip.compress(NOISE.encode()), "not a console log"),
        (gzip.compress(NOISE.encode())[:-4], "gzip data is cut short"),
    ],
    ids=["text", "page", "packed text", "cut gzip"],
)
def test_a_named_file_that_is_no_log_is_refused_with_the_cause(tmp_path, content, cause):
    log = written(tmp_path / "a.log", content)
    source = given(log)
    (problem,) = source.poll().problems
    assert (cause in problem.message, source.poll().problems) == (True, (problem,))
    assert found(log).poll().problems == ()


@pytest.mark.parametrize(
    ("name", "content", "cause", "is_partial"),
    [
        ("a.log.gz", gzip.compress(CONSOLE_TEXT.encode())[:-4], "cut short", True),
        ("logging.jsonl", f"{JSON_LINE}x\n", "line 2 is damaged", False),
        ("_tsmon-1.jsonl", '{"type": "sta', "line 1 is cut short", False),
    ],
    ids=["gzip", "line", "recording"],
)
def test_damage_is_a_problem_and_a_lost_end_may_hide_a_fault(
    tmp_path, name, content, cause, is_partial
):
    (problem,) = found(written(tmp_path / name, content)).poll().problems
    assert (problem.path.name, problem.partial) == (name, is_partial)
    assert cause in problem.message


def test_damage_in_the_file_of_errors_is_named_too(tmp_path):
    written(tmp_path / "a.out.gz", gzip.compress(CONSOLE_TEXT.encode()))
    errors = written(tmp_path / "a.err.gz", gzip.compress(NOISE.encode())[:-4])
    assert [problem.path for problem in found(tmp_path / "a.out.gz").poll().problems] == [errors]


@pytest.mark.parametrize(
    "pack", [bytes, lambda text: gzip.compress(text)[:-4]], ids=["plain", "cut"]
)
def test_a_log_that_passes_a_limit_is_named_for_that(tmp_path, monkeypatch, pack):
    monkeypatch.setattr("tsmon.limits.METRICS", 1)
    monkeypatch.setattr("tsmon.formats.log_parser._DICTS_AT_ONCE", 1)
    log = written(tmp_path / "logging.jsonl", pack(b'{"step": 5, "loss": 1, "a": 1, "b": 1}\n'))
    (problem,) = found(log).poll().problems
    assert ("limit" in problem.message, problem.partial) == (True, False)


def test_a_file_is_not_judged_before_it_is_read_through(tmp_path, monkeypatch):
    monkeypatch.setattr("tsmon.storage.tail._PIECE_BYTES", 20)
    monkeypatch.setattr(logs, "_TURN_SECONDS", 0)
    notebook = json.dumps({"cells": [NOISE]})
    files = {
        "a.ipynb": notebook,
        "_tsmon-1.jsonl": notebook[1:],
        "a.log.gz": gzip.compress(NOISE.encode()),
    }
    for name, content in files.items():
        path = written(tmp_path / name, content)
        for poll in (given(path).poll(), found(path).poll()):
            assert (poll.behind, poll.problems) == (True, ())


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("run.jsonl", f"A preamble\n{JSON_LINE}", JSONL),
        ("run.log", JSON_LINE * 2, JSONL),
        ("run.txt", CONSOLE_TEXT, CONSOLE),
        ("_tsmon-1.jsonl", '{"time": 5, "type": "other"}\n', RECORDER),
        ("events.jsonl", None, EVENTS),
    ],
    ids=["by its ending", "by its content", "any text", "by its name", "against its ending"],
)
def test_the_format_of_a_named_file(tmp_path, name, content, kind):
    content = content or write_events(tmp_path, entries(10)).events.read_bytes()
    (recording,) = given(written(tmp_path / name, content)).poll().recordings
    assert recording.kind == kind


@pytest.fixture
def two_trainings(tmp_path):
    first, second = Training(total=20).run().finish(), Training().run(30)
    return written(tmp_path.resolve() / "nohup.out", first.text() + second.text())


@pytest.mark.parametrize(("number", "steps"), [(1, [20]), (2, [30]), (3, [])])
def test_a_number_picks_one_training_of_a_log(two_trainings, number, steps):
    path = Path(f"{two_trainings}#{number}")
    tree = Tree([path], [], watch_of())
    (source,) = tree.accept(tree.roots[0], tree.roots[0].poll())
    poll = source.poll()
    assert (poll.place, last_steps(poll), tree.at([path])) == (Place(path, path), steps, [source])
    assert ["is #2" in problem.message for problem in poll.problems] == ([] if steps else [True])


def test_a_training_is_not_called_missing_while_its_log_is_being_read(two_trainings, monkeypatch):
    monkeypatch.setattr("tsmon.storage.tail._PIECE_BYTES", 1000)
    monkeypatch.setattr(logs, "_TURN_SECONDS", 0)
    place = Place(path := Path(f"{two_trainings}#2"), path)
    poll = TrainingSource(place, watch_of()).poll()
    assert (poll.place, poll.recordings, poll.problems, poll.behind) == (place, (), (), True)


def test_a_training_can_be_named_by_the_file_of_errors(tmp_path):
    training = Training().run(30)
    written(tmp_path / "a.out", training.text("out"))
    path = Path(f"{written(tmp_path / 'a.err', training.text('err'))}#1")
    (recording,) = TrainingSource(Place(path, path), watch_of()).poll().recordings
    assert recording.history.steps.tolist() == [10, 20, 30]


@pytest.mark.parametrize(("name", "kinds"), [("nohup.out#1", [LogSource]), ("other.out#1", [])])
def test_a_number_means_nothing_if_a_file_has_that_name_or_the_log_is_missing(
    two_trainings, name, kinds
):
    written(two_trainings.with_name("nohup.out#1"), CONSOLE_TEXT)
    path = two_trainings.with_name(name)
    assert list(map(type, PathSource(Place(path, path), watch_of()).poll().children)) == kinds
