"""What is said of a run's attempts, and of an early stop."""

import time

import pytest

from tests.support.staged import attempts, logged, staged
from tsmon.model.evidence import Conclusion
from tsmon.model.report import State
from tsmon.output.life import attempts_fields, early_stop_sentence, life_sentence, life_table
from tsmon.text.lines import plain

CRASHED, STOPPED, FINISHED = State.CRASHED, State.STOPPED, State.FINISHED


@pytest.mark.parametrize(
    ("earlier", "start", "sentence"),
    [
        ([], 0, None),
        ([(0, 30, STOPPED)], 0, None),
        ([(0, 30, CRASHED)], 0, "Started again after a crash at step 30; 30 steps lost."),
        ([(0, 30, FINISHED)], 30, "Resumed from step 30 after finishing at step 30."),
        ([(0, None, None)], 20, "Resumed from step 20 after a stop."),
        (
            [(0, None, STOPPED), (5, 17, CRASHED), (10, 21, STOPPED)],
            20,
            "Resumed from step 20 after a stop at step 21; 1 step lost. "
            "In all, 3 restarts lost 8 steps.",
        ),
    ],
)
def test_the_latest_restart_is_told_if_it_resumed_or_followed_a_crash(earlier, start, sentence):
    assert life_sentence(staged((), attempts(*earlier, (start, 50, None)))) == sentence


NOON = time.mktime((2024, 3, 5, 12, 30, 0, 0, 0, -1))
LIFE = attempts(
    (0, 17, CRASHED, "OSError", NOON),
    (10, None, CRASHED, "", 1e18),
    (12, 30, STOPPED, "", 0),
    (25, 40, STOPPED),
)


def test_the_table_has_a_row_for_each_attempt_with_the_steps_that_were_lost_after_it():
    assert [plain(row).rstrip() for row in life_table(staged((), LIFE), 80)] == [
        "START  BEGAN         FROM  TO  LOST  ENDING",
        "    1  Mar 05 12:30     0  17     7  crashed: OSError",
        "    2                  10            crashed",
        "    3                  12  30     5  stopped",
        "    4                  25  40        running",
    ]


def test_the_json_has_no_ending_for_an_attempt_that_goes_on():
    assert attempts_fields(staged((), LIFE))[2:] == [
        {"first_step": 12, "last_step": 30, "ending": "stopped"},
        {"first_step": 25, "last_step": 40, "ending": None},
    ]


def ended(*evidence, losses=(3, 1, 2, 2, 2), state=FINISHED, **fields):
    return staged(logged(18, eval_loss=losses), *evidence, state=state, **fields)


AFTER_TRAINING = [{"train_loss": 1, "train_runtime": 9, "step": 5}, {"eval_loss": 1, "step": 5}]
IMPATIENT = Conclusion(out_of_patience=True)


@pytest.mark.parametrize(
    ("report", "is_early"),
    [
        pytest.param(ended(max_steps=101), True, id="short of its steps"),
        pytest.param(ended(max_steps=100), False, id="nearly at its end"),
        pytest.param(ended(Conclusion(), max_steps=100), False, id="ended by another callback"),
        pytest.param(ended(IMPATIENT, max_steps=91), True, id="out of patience"),
        pytest.param(ended(IMPATIENT, max_steps=90), False, id="out of patience at its end"),
        pytest.param(ended(state=STOPPED), False, id="stopped"),
        pytest.param(ended(max_steps=None), False, id="of unknown length"),
        pytest.param(ended(losses=[]), False, id="never evaluated"),
        pytest.param(staged(AFTER_TRAINING, state=FINISHED), False, id="evaluated afterwards"),
        pytest.param(ended(losses=[3, 1]), False, id="at its best"),
        pytest.param(ended(step=95), False, id="trained on after its last evaluation"),
    ],
)
def test_a_run_stopped_early_if_it_ended_short_at_an_evaluation_past_its_best(report, is_early):
    assert bool(early_stop_sentence(report)) is is_early


def test_an_early_stop_counts_the_evaluations_since_the_best():
    sentence = early_stop_sentence(ended())
    assert all(fact in sentence for fact in ("90 of 1000", "eval_loss", "3 evaluations", "step 36"))
