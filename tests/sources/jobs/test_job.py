"""What is known of a job on this host, from stand-ins for its processes and its pane."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.builders import THEN
from tests.support.consoles import bar
from tests.support.watches import made, watch_of, written
from tsmon.machine import processes
from tsmon.machine.panes import PaneError
from tsmon.machine.processes import JobControl, Python
from tsmon.machine.streams import STDERR, STDOUT, Outlets
from tsmon.model.evidence import Process
from tsmon.model.evidence.job import Job, NoConsoleReason, Recorder
from tsmon.model.reading import Place
from tsmon.recorder import recent
from tsmon.sources.jobs.host import HostSource

STARTED = THEN - 100
TERMINAL = Outlets(terminal=Path("/dev/pts/none"), is_direct=True)
LOG = Path("/no/train.log")
ENTRIES = ["{'loss': 2.0, 'epoch': 0.1}", "{'loss': 1.0, 'epoch': 0.2}"]
TRACEBACK = ["Traceback (most recent call last):", '  File "t.py", line 9, in train', "OSError: x"]


class Host:
    """The Python processes of a host, all in one project and one pane."""

    label = "tmux pane"

    def __init__(self, project, patch):
        self.project, self.pythons, self.pane = project, {}, []
        self.variables, self.outlets = defaultdict(dict), defaultdict(Outlets)
        self.standing, self.bytes_written = JobControl(), {}
        written(project / "train.py", "from transformers import Trainer\nTrainer()", STARTED - 9)
        patch(processes.ProcessTable, "pythons", lambda *_: list(self.pythons.values()))
        patch(processes, "parent_of", lambda pid: None)
        patch(processes, "exists", lambda process: process.pid in self.pythons)
        patch(processes, "working_folder", lambda pid: project)
        patch(processes, "has_loaded_trainers_libraries", lambda pid: False)
        patch(processes, "environment", self.variables.__getitem__)
        patch(processes, "standing", lambda pid: self.standing)
        patch(processes, "bytes_written", self.bytes_written.get)
        patch("tsmon.sources.jobs.job.outlets", lambda *stream: self.outlets[stream])
        patch("tsmon.sources.jobs.terminal.pane_of", lambda *_: self)

    def lines(self, *, whole):
        if self.pane is None:
            raise PaneError
        return self.pane

    def start(self, command="train.py", pid=7, parent=1, output=TERMINAL, errors=None, **variables):
        self.pythons[pid] = Python(pid, parent, STARTED, ("python", *command.split()))
        self.outlets[pid, STDOUT], self.outlets[pid, STDERR] = output, errors or output
        self.variables[pid] = variables
        return self

    def source(self, *roots, **options):
        (source,) = HostSource(watch_of(*roots, **options)).poll().children
        return source


@pytest.fixture
def host(tmp_path, monkeypatch):
    return Host(tmp_path.resolve() / "project", monkeypatch.setattr)


def test_a_job_has_all_that_its_command_and_its_process_tell(host):
    folder, errors = made(host.project / "out"), Path("/no/errors.txt")
    command = "train.py --output_dir out --save_steps 50"
    host.start(command, output=Outlets((LOG,)), errors=Outlets((errors,)), SLURM_JOB_ID="41")
    source = host.source(host.project)
    poll = source.poll()
    assert poll.job == Job(
        "train.py",
        STARTED,
        Process(os.uname().nodename, 7, STARTED, is_sighted=True),
        ranks=(7,),
        arguments={"save_steps": 50},
        output_dir=folder,
        working_folder=host.project,
        new_folders=(folder,),
        logs=(LOG, errors),
        is_buffered=True,
        slurm_id="41",
    )
    assert [child.place for child in poll.children] == list(map(Place.of_job_log, (LOG, errors)))
    assert (poll.place.path, source.context.job_logs) == (Path("/proc/7"), {LOG, errors})


@pytest.mark.parametrize(
    ("command", "variables", "is_buffered"),
    [
        ("train.py", {}, True),
        ("-u train.py", {}, False),
        ("train.py", {"PYTHONUNBUFFERED": "1"}, False),
    ],
)
def test_lines_to_a_file_are_buffered_unless_python_is_told(host, command, variables, is_buffered):
    host.start(command, output=Outlets((LOG,)), **variables)
    assert host.source().poll().job.is_buffered is is_buffered


@pytest.mark.parametrize(
    ("path", "mine", "is_wanted"),
    [("project", False, True), ("other", True, True), ("other", False, False)],
)
def test_a_job_is_wanted_in_a_path_or_with_mine(host, path, mine, is_wanted):
    source = host.start().source(host.project.parent / path, mine=mine)
    assert source.poll().job.is_wanted is is_wanted


@pytest.mark.parametrize("ranks", [("1", "0"), (None, None)], ids=["numbered", "unnumbered"])
def test_the_console_is_that_of_rank_0_or_else_of_the_oldest(host, ranks):
    host.start("/bin/torchrun train.py", pid=6)
    for pid, rank in zip((7, 8), ranks, strict=True):
        variables = {"RANK": rank, "TSMON_RECORDER": "record"} if rank == "0" else {}
        host.start(pid=pid, parent=6, output=Outlets((Path(f"/no/{pid}.log"),)), **variables)
    job = host.source().poll().job
    expected = ("8.log", Recorder.BYPASSED) if "0" in ranks else ("7.log", Recorder.UNASKED)
    assert (job.logs[0].name, job.recorder) == expected
    assert (job.script, job.process.pid, job.ranks) == ("train.py", 6, (7, 8))


def test_a_frameworks_command_names_the_job_of_its_ranks(host):
    host.start("/bin/llamafactory-cli train", pid=6).start("launcher.py", parent=6)
    assert host.source().poll().job.script == "llamafactory-cli"


@pytest.mark.parametrize(
    ("output", "errors", "shown"),
    [
        (TERMINAL, TERMINAL, [([10, 20], 25)]),
        (TERMINAL, Outlets((LOG,)), [([10, 20], 25)]),
        (Outlets((LOG,)), TERMINAL, [([], 25)]),
        (Outlets((LOG,), TERMINAL.terminal), None, []),
        (Outlets(), None, []),
    ],
    ids=["pane", "2> file", "> file", "2>&1 | tee", "nowhere"],
)
def test_the_pane_is_read_only_for_what_reaches_no_file(host, output, errors, shown):
    host.pane = [*ENTRIES, bar(25, 100)]
    poll = host.start("train.py --logging_steps 10", output=output, errors=errors).source().poll()
    found = [(attempt.history.steps.tolist(), attempt.reported_step) for attempt in poll.recordings]
    assert found == shown


def test_a_pane_that_does_not_answer_is_named(host):
    host.pane = None
    assert host.start().source().poll().job.no_console_reason is NoConsoleReason.NO_ANSWER


def test_the_pane_is_read_when_the_job_has_written_and_else_every_five_seconds(host):
    source, seen = host.start().source(), []
    for step, seconds, count in ((1, 0, 10), (2, 4, 10), (3, 4, 20), (4, 8, 20), (5, 9, 20)):
        host.pane, host.bytes_written[7] = [bar(step, 100)], count
        source.context.clock.now = THEN + seconds
        seen.append(source.poll().recordings[-1].reported_step)
    assert seen == [1, 1, 3, 3, 5]


def test_a_traceback_beside_a_suspended_job_is_not_its_own(host):
    host.pane = ["$ python train.py", bar(25, 100), *TRACEBACK]
    host.standing = JobControl(is_suspended=True, is_in_background=True)
    poll = host.start().source().poll()
    assert (poll.job.is_suspended, poll.recordings[-1].ending) == (True, None)


def test_a_job_that_has_exited_keeps_its_last_words_and_is_remembered(host):
    host.pane = ["$ python train.py", bar(25, 100)]
    source = host.start().source()
    assert source.poll().job.ended_at is None
    host.pane += TRACEBACK
    host.pythons.clear()
    source.context.clock.now += 1
    live, remembered = source.poll(), host.source(mine=True).poll()
    for poll in (live, remembered):
        assert (poll.job.ended_at, poll.recordings[-1].ending.cause) == (THEN + 1, "OSError: x")


def test_a_process_of_which_the_system_says_nothing_has_not_ended(host, monkeypatch):
    monkeypatch.setattr(processes, "exists", lambda process: None)
    assert host.start().source().poll().job.ended_at is None


def test_a_later_watcher_has_the_entries_that_have_left_the_pane(host):
    host.pane = [ENTRIES[0], bar(15, 100)]
    host.start("train.py --logging_steps 10").source().poll()
    host.pane = [ENTRIES[1], bar(25, 100)]
    (attempt,) = host.source().poll().recordings
    assert attempt.history.steps.tolist() == [10, 20]


def test_a_remembered_job_gives_way_to_a_live_one_with_its_id(host):
    host.start().source().poll()
    python = host.pythons.pop(7)
    watcher = HostSource(watch_of(mine=True))
    assert len(watcher.poll().children) == 1
    host.pythons[7] = python._replace(started_at=THEN)
    assert [child.poll().job.started_at for child in watcher.poll().children] == [THEN]


def test_a_damaged_memory_is_a_problem_of_the_host(host):
    file = written(Path(recent.shelf_path(recent.JOBS), "box-7.jsonl"), "{", at=4e9)
    assert [problem.path for problem in HostSource(watch_of()).poll().problems] == [file]


def test_only_the_latest_jobs_that_have_ended_are_kept(host, monkeypatch):
    monkeypatch.setattr("tsmon.sources.jobs.host.MOST_ENDED", 2)
    for pid in (5, 6, 7, 8, 9):
        host.start(pid=pid)
    watcher = HostSource(watch_of(is_single_look=True))
    sources = watcher.poll().children
    host.pythons = {5: host.pythons[5]}
    for source in sources:
        source.poll()
    assert [child.place.path.name for child in watcher.poll().children] == ["5", "8", "9"]


@pytest.mark.parametrize(
    ("command", "path", "mine", "seconds"),
    [
        ("train.py", "project/outputs", False, 2),
        ("train.py", ".", False, 2),
        ("train.py", "other", True, 2),
        ("train.py", "other", False, 30),
        ("train.py --output_dir ../scratch", "project/outputs", False, 30),
    ],
)
def test_a_new_folder_is_sought_eagerly_only_for_a_job_that_may_be_shown(
    host, command, path, mine, seconds
):
    source = host.start(command).source(host.project.parent / path, mine=mine)
    source.poll()
    folder, found = made(host.project / "outputs" / "a"), []
    for wait in (seconds - 1, seconds):
        source.context.clock.now = THEN + wait
        found.append(source.poll().job.new_folders)
    assert found == [(), (folder,)]


def test_a_new_folder_is_found_in_a_deep_path_and_stays_known(host):
    path = host.project / "a/b/c/d/e"
    folder = made(path / "run")
    source = host.start().source(path)
    job = source.poll().job
    written(folder / "notes.txt")
    source.context.clock.now += 30
    assert source.poll().job == replace(job, new_folders=(folder,))


def test_a_job_whose_folder_exists_has_no_new_ones_beside_it(host):
    below = made(host.project / "out" / "v0")
    made(host.project / "other")
    assert host.start("train.py --output_dir out").source().poll().job.new_folders == (below,)
