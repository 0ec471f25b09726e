"""What the reports keep from one update to the next."""

from pathlib import Path

import pytest

from tests.support.builders import THEN, entries, save
from tests.support.polling import settled
from tsmon.model.evidence import Process
from tsmon.model.evidence.job import Job
from tsmon.model.reading import Place, Reading
from tsmon.model.run import Problem
from tsmon.model.run_id import RunId
from tsmon.monitor.probe_tasks import ProbeTasks
from tsmon.monitor.reports import Reports
from tsmon.settings import Settings
from tsmon.sources.source import Context
from tsmon.storage.store import Store

CONTEXT = Context(Store(), lambda: THEN, THEN)


@pytest.fixture
def reports():
    return Reports(Settings(), ProbeTasks(CONTEXT, attach=False))


def polls_of(tree):
    for source in list(tree.sources.values()):
        source.hinted = True
        tree.accept(source, source.poll())
    return list(tree.polls.values())


def test_only_the_run_that_has_changed_is_judged_again(tmp_path, reports):
    for name in ("grows", "rests"):
        save(tmp_path / name, entries(100), at=THEN)
    tree = settled(tmp_path, CONTEXT)
    reports.update(polls_of(tree), {}, (), THEN)
    before = dict(reports.runs)
    save(tmp_path / "grows", entries(200), at=THEN + 100)
    reports.update(polls_of(tree), {}, (), THEN + 100)
    kept = {path.name: known is before[path] for path, known in reports.runs.items()}
    assert kept == {"grows": False, "rests": True}


def test_a_place_that_does_not_answer_is_a_problem_of_its_own_run_or_of_none(tmp_path, reports):
    for name in ("first", "second"):
        save(tmp_path / name, entries(100), at=THEN)
    late = {path: Problem(path, "no answer") for path in (tmp_path / "second", tmp_path / "other")}
    reports.update(polls_of(settled(tmp_path, CONTEXT)), late, (), THEN)
    snapshot = reports.snapshot([], 0)
    of_second, of_no_run = late.values()
    assert [report.run.problems for report in snapshot.reports] == [(), (of_second,)]
    assert snapshot.problems == (of_no_run,)


@pytest.mark.parametrize(
    ("lag", "is_corrected"),
    [(3600, True), (-3600, True), (30, False), (2 * 86400, False)],
    ids=["behind", "ahead", "about right", "an old run that is being copied"],
)
def test_a_run_that_is_seen_to_grow_has_just_written_whatever_its_files_say(
    tmp_path, reports, lag, is_corrected
):
    save(tmp_path, entries(100), at=THEN)
    tree = settled(tmp_path, CONTEXT)
    reports.update(polls_of(tree), {}, (), THEN + lag)
    assert reports.runs[tmp_path].run.wrote_at == THEN
    save(tmp_path, entries(200), at=THEN + 100)
    reports.update(polls_of(tree), {}, (), THEN + 100 + lag)
    assert reports.runs[tmp_path].run.wrote_at == THEN + 100 + lag * is_corrected


def test_a_jobs_row_moves_to_its_folder_once_that_appears(tmp_path, reports):
    process, folder = Process("here", 7, THEN), tmp_path / "run"
    job = Job("train.py", THEN, process, output_dir=folder, is_a_trainers=True, is_wanted=True)
    reading = Reading(Place(Path("/proc/7"), Path("/proc/7"), via_job=True), job=job)
    reports.update([reading], {}, (), THEN)
    assert reports.snapshot([], 0).moved == {}
    save(folder, entries(100), at=THEN + 100)
    reports.update([reading, *polls_of(settled(tmp_path, CONTEXT))], {}, (), THEN + 100)
    assert reports.snapshot([], 0).moved == {RunId.of_process(7): RunId("files", folder)}


def test_a_state_that_is_only_written_again_keeps_its_time(tmp_path, reports):
    save(tmp_path, entries(100), at=THEN)
    tree = settled(tmp_path, CONTEXT)
    reports.update(polls_of(tree), {}, (), THEN + 3600)
    save(tmp_path, entries(100, seed=1), at=THEN + 10)
    reports.update(polls_of(tree), {}, (), THEN + 3610)
    assert reports.runs[tmp_path].run.wrote_at == THEN + 10
