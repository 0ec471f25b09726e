"""What the keys that keep, save and stop ask, and what they say afterwards."""

from queue import SimpleQueue

import pytest

from tests.support.builders import entries, with_evals
from tests.support.posed import ALIVE, fault, posed, saved, with_a_job
from tsmon.actions.errors import NotDoneError
from tsmon.model.evidence.ranks import Rank, Ranks
from tsmon.model.evidence.remote import Remote
from tsmon.settings import Settings
from tsmon.ui import actions

SAVES = saved(20, size=100), saved(40, size=200)
EVALUATED = with_evals(entries(100), every=20, eval_loss=[1.0, 1.1])


def controlled(nan_step=None, **fields):
    """A run whose job takes requests."""
    rank = Rank(has_control=True, checks_weights=True, phase="training", nan_weights_step=nan_step)
    return posed(history=EVALUATED, evidence=(Ranks((rank,), 0),), checkpoints=SAVES, **fields)


@pytest.fixture(autouse=True)
def no_kernel(monkeypatch):
    monkeypatch.setattr("tsmon.actions.ending.is_a_kernel", lambda _: False)


def test_keeping_names_the_checkpoint_its_size_and_its_step():
    action = actions.keeping(controlled(), None)
    assert (action.question, "200 B" in action.effect) == ("Keep checkpoint-40 of run?", True)
    assert action.words == ("keep", "/runs/run", "--step", "40")


@pytest.mark.parametrize(
    ("limit", "findings", "cost"),
    [
        (None, [], ""),
        (5, [], "save_total_limit=5."),
        (2, [], "delete checkpoint-20 (the best), so tsmon first keeps a copy (100 B)."),
        (
            2,
            [fault(step=60, spoils=True)],
            "and checkpoint-40 (the last healthy one), so tsmon first keeps a copy (300 B).",
        ),
    ],
)
def test_a_save_and_a_stop_say_what_the_new_checkpoint_costs(limit, findings, cost):
    report = controlled(arguments={"save_total_limit": limit}, findings=findings)
    save, stop = actions.saving(report), actions.stopping(report)
    assert (save.words, stop.words) == (("save", "/runs/run"), ("stop", "/runs/run"))
    assert save.details.endswith(cost) and bool(save.details) == bool(cost)
    assert stop.details.startswith(f"{save.details} After the stop".strip())
    assert (save.question, stop.question) == ("Save run now?", "Stop run?")
    assert stop.effect.startswith("write a checkpoint")


@pytest.mark.parametrize(
    ("nan_step", "left"), [(30, "checkpoint-20 stays as it is."), (10, "No checkpoint is healthy.")]
)
def test_a_stop_with_nan_weights_promises_no_save(nan_step, left):
    action = actions.stopping(controlled(nan_step))
    assert (action.effect, action.details.endswith(left)) == ("end the job with no save", True)


@pytest.mark.parametrize(
    ("saves", "lost"), [(SAVES, "after checkpoint-40 will be lost"), ((), "No checkpoint")]
)
def test_a_job_that_takes_no_requests_can_be_ended(saves, lost):
    action = actions.stopping(with_a_job(posed(checkpoints=saves)))
    assert action.words == ("stop", "/runs/run", "--now")
    assert action.question == "End run now, with no save?" and lost in action.details


@pytest.mark.parametrize(
    ("report", "reason"),
    [
        (posed(state="finished"), "it is not running"),
        (posed(evidence=(ALIVE,)), "run cannot be ended from here: no job"),
        (posed(evidence=(Remote("box"),)), "on box. Run there: tsmon stop /runs/run --now"),
    ],
)
def test_a_job_that_cannot_be_stopped_says_why(report, reason):
    with pytest.raises(NotDoneError, match=reason):
        actions.stopping(report)


@pytest.mark.parametrize(
    ("status", "printed", "told"),
    [
        (0, b"/runs/run/checkpoint-50\n", "Saved /runs/run/checkpoint-50"),
        (0, b"", "last words"),
        (1, b"/runs/run/checkpoint-50\n", "last words"),
    ],
)
def test_the_outcome_is_the_printed_path_or_else_the_last_message(
    monkeypatch, status, printed, told
):
    def command(words, stdout, stderr, **_):
        commands.append(words[1:])
        for file, text in ((stdout, printed), (stderr, b"waiting\nlast words\n")):
            file.write(text)
            file.flush()
        return status

    commands, outcomes = [], SimpleQueue()
    monkeypatch.setattr("subprocess.call", command)
    actions.begin(actions.saving(controlled()), Settings(), outcomes.put)
    outcome = outcomes.get(timeout=10)
    assert (outcome.text, outcome.has_failed) == (told, bool(status))
    assert commands == [["-P", "-m", "tsmon", "save", "/runs/run"]]
