"""What is known of each job from round to round, and what Slurm is asked for that."""

import os

import pytest

from tests.support.builders import THEN
from tests.support.scripted_slurm import ENDS, ScriptedSlurm, listed
from tests.support.watches import Time
from tsmon.sources.slurm.ledger import Ledger

BY_ME = f"CANCELLED by {os.getuid()}"


class Rounds:
    def __init__(self, queue=(), accounts=()):
        self.slurm, self.clock = ScriptedSlurm(), Time()
        self._ledger = Ledger(self.slurm, self.clock)
        self.first = self.next(queue, accounts)

    def next(self, queue=(), accounts=()):
        self.slurm.queue, self.slurm.accounts = queue, accounts
        self.clock.now += 60
        self.rows = self._ledger.update()
        return [row.job for row in self.rows]


def test_the_first_round_asks_once_for_the_users_jobs_of_a_week():
    rounds = Rounds([listed("7")])
    rounds.next([listed("7")])
    selections = [words[-2:] for words in rounds.slurm.questions if words[0] == "sacct"]
    assert selections == [("--starttime=now-7days", f"--user={os.getuid()}")]


def test_only_the_jobs_that_had_ended_at_the_first_round_are_past():
    queue = [listed("1"), listed("2", "FAILED")]
    rounds = Rounds(queue, [listed("2", "FAILED"), listed("3", "TIMEOUT"), listed("4")])
    expected = [("1", False, False), ("2", True, False), ("3", True, False)]
    assert [(job.id, job.is_past, job.is_own_cancel) for job in rounds.first] == expected
    assert [row.is_from_accounts for row in rounds.rows] == [False, False, True]
    later = rounds.next([listed("1", "FAILED"), queue[1]])
    assert [(job.state, job.is_past) for job in later] == [
        ("FAILED", False),
        ("FAILED", True),
        ("TIMEOUT", True),
    ]


@pytest.mark.parametrize(("state", "is_own"), [("CANCELLED", True), ("RUNNING", False)])
def test_the_accounts_tell_of_an_own_cancel_unless_the_job_runs_again(state, is_own):
    (job,) = Rounds([listed("7", state)], [listed("7", BY_ME)]).first
    assert (job.state, job.is_own_cancel) == (state, is_own)


def test_a_job_that_leaves_the_queue_has_ended_at_that_round():
    rounds = Rounds([listed("1"), listed("2", "FAILED"), listed("3")])
    for _ in range(2):
        jobs = rounds.next([listed("3")], accounts=[listed("1", "RUNNING")])
        endings = [(job.state, job.ends_at) for job in jobs]
        assert endings == [("UNKNOWN", THEN + 120), ("FAILED", ENDS), ("RUNNING", ENDS)]
    assert rounds.slurm.jobs_asked_about == ["1", "1"]


def test_jobs_that_leave_the_queue_together_get_their_endings_as_the_accounts_catch_up():
    rounds = Rounds([listed(job_id) for job_id in "1234"])
    jobs = rounds.next(accounts=[listed("1", "FAILED"), listed("2", "TIMEOUT")])
    assert [job.state for job in jobs] == ["FAILED", "TIMEOUT", "UNKNOWN", "UNKNOWN"]
    jobs = rounds.next(accounts=[listed("3", "COMPLETED"), listed("4", "NODE_FAIL")])
    assert [job.state for job in jobs] == ["FAILED", "TIMEOUT", "COMPLETED", "NODE_FAIL"]
    assert rounds.slurm.jobs_asked_about == ["1,2,3,4", "3,4"]


def test_an_ending_from_the_accounts_keeps_what_only_the_queue_tells():
    rounds = Rounds([listed(RestartCnt=2)])
    (job,) = rounds.next(accounts=[listed(state="TIMEOUT")])
    assert (job.state, job.restarts, rounds.rows[0].output) == ("TIMEOUT", 2, "job.out")
    assert rounds.next() == [job]
    assert rounds.slurm.jobs_asked_about == ["7"]


def test_the_accounts_end_only_the_jobs_that_were_asked_about():
    rounds = Rounds([listed("7_0"), listed("7_1")])
    jobs = rounds.next([listed("7_1")], [listed(f"7_{task}", "FAILED") for task in range(3)])
    assert [(job.id, job.state) for job in jobs] == [("7_0", "FAILED"), ("7_1", "RUNNING")]


@pytest.mark.parametrize(
    ("ended", "asked"),
    [
        (listed(state="CANCELLED"), ["7"]),
        (listed(state="CANCELLED", NodeList=""), []),
        (listed(state="FAILED"), []),
    ],
    ids=["cancelled while it ran", "cancelled while it waited", "failed"],
)
def test_the_accounts_are_asked_who_has_cancelled_a_running_job(ended, asked):
    rounds = Rounds([listed()])
    for _ in range(2):
        (job,) = rounds.next([ended], [listed(state=BY_ME)])
        assert (job.is_own_cancel, rounds.slurm.jobs_asked_about) == (bool(asked), asked)


def test_a_job_that_comes_back_to_the_queue_loses_its_ending():
    rounds = Rounds([listed()])
    rounds.next()
    (job,) = rounds.next([listed(state="PENDING")], [listed(state="PREEMPTED")])
    assert (job.state, rounds.slurm.jobs_asked_about) == ("PENDING", ["7"])


def test_the_waiting_tasks_of_an_array_do_not_end_when_one_starts():
    rounds = Rounds([listed("7_[0-3]", "PENDING")])
    jobs = rounds.next([listed("7_0"), listed("7_[1-3]", "PENDING")])
    assert [job.id for job in jobs] == ["7_0", "7_[1-3]"]


def test_only_the_200_latest_endings_are_kept():
    ended = [listed(str(age), "FAILED", EndTime=ENDS - age) for age in range(1, 202)]
    rounds = Rounds([listed("900")], ended)
    assert [job.id for job in rounds.first] == ["900", *map(str, range(1, 201))]


def test_the_submit_lines_of_new_jobs_are_asked_for_together_and_once_for_an_array():
    rounds = Rounds([listed("5")])
    queue = [listed("5"), listed("8"), listed("7_0"), listed("7_1")]
    rounds.next(queue, [listed("8", SubmitLine=""), listed("7_0", SubmitLine="sbatch a.sh")])
    rounds.next(queue, [listed("8", SubmitLine="salloc")])
    rounds.next(queue)
    lines = [(row.submit_line, row.job.is_shell) for row in rounds.rows]
    assert lines == [("", False), ("salloc", True), *[("sbatch a.sh", False)] * 2]
    assert rounds.slurm.jobs_asked_about == ["7,8", "8"]


@pytest.mark.parametrize(
    ("failure", "questions"), [(None, 10), ("no accounts", 1)], ids=["lagging", "failing"]
)
def test_a_submit_line_that_never_comes_is_given_up(failure, questions):
    rounds = Rounds()
    rounds.slurm.sacct_failure = failure
    for _ in range(12):
        rounds.next([listed()])
    assert len(rounds.slurm.jobs_asked_about) == questions


def test_a_refusal_of_the_newest_field_is_followed_by_one_question_without_it():
    rounds = Rounds()
    rounds.slurm.sacct_failure = 'Invalid field requested: "SubmitLine"'
    rounds.next([listed()])
    assert ["SubmitLine" in words[-2] for words in rounds.slurm.questions[3:]] == [True, False]
