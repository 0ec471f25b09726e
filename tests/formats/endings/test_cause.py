"""Which of several tracebacks and notices is the cause, and what it tells besides."""

import pytest

from tests.support.consoles import IN_EVALUATION, IN_STEP, LOOP, OOM, cancelled, traceback
from tsmon.formats.endings.cause import find_ending
from tsmon.formats.endings.failed_start import is_failed_start
from tsmon.model.evidence import Crash, Interruption, Pruning, Termination

BAD = "ValueError: bad batch"
PEER = "RuntimeError: Connection closed by peer"
KILLED = "Signal 9 (SIGKILL) received by PID 31"
ABORTED = "Signal 6 (SIGABRT) received by PID 31"
EXITED = "srun: error: n1: task 0: Exited with exit code 1"
CAUGHT = traceback("OSError: x", ["reward.py:score"])
FAILED_HOOK = "Error in sys.excepthook:\n" + traceback("OSError: hook", ["hook.py:show"])


def ending_of(*texts):
    return find_ending("\n".join(texts).encode())


@pytest.mark.parametrize(
    ("frames", "facts"),
    [
        (IN_STEP, {}),
        (IN_EVALUATION, {"in_evaluation": True}),
        ((*LOOP, "trainer.py:_save_checkpoint"), {"in_save": True}),
        (["reward.py:score"], {"maybe_caught": True}),
    ],
    ids=["step", "evaluation", "save", "a reward"],
)
def test_a_crash_tells_where_it_came(frames, facts):
    assert ending_of(traceback(BAD, frames)) == Crash(BAD, other_errors=(BAD, ""), **facts)


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("Trial 3 pruned.", Pruning()),
        ("Terminated", Termination(saved=False)),
        ("Saving JIT checkpoint at step 5", Termination(saved=True)),
        ("Main process received SIGINT", Interruption()),
        (f"{CAUGHT}Main process received SIGINT", Interruption()),
        (f"{KILLED}\n{traceback('KeyboardInterrupt')}", Interruption()),
        ("Killed it, said the reviewer", None),
    ],
    ids=["pruned", "SIGTERM", "saved", "SIGINT", "after a caught one", "Ctrl+C", "prose"],
)
def test_an_ending_that_is_no_crash(text, ending):
    assert ending_of(text) == ending


ORDERS = {
    "a kill before a lost peer": ([traceback(PEER), KILLED], KILLED),
    "a lost peer before an abort": ([ABORTED, traceback(PEER)], PEER),
    "a caught one before an abort": ([ABORTED, CAUGHT], "OSError: x"),
    "a kill before a caught one": ([CAUGHT, KILLED], KILLED),
    "an abort before an exit status": ([EXITED, ABORTED], ABORTED),
    "a launcher that quotes a lost peer": (
        [traceback(f"ChildFailedError: {PEER}"), ABORTED],
        ABORTED,
    ),
    "a cut traceback of training": ([ABORTED, traceback("")], "cut short in training_step"),
    "another cut traceback": ([traceback("", ["run.py:main"]), ABORTED], ABORTED),
    "a failed hook": ([FAILED_HOOK, KILLED], KILLED),
    "an exception before a kill": ([KILLED, traceback(BAD)], BAD),
    "the earlier of two": ([traceback(BAD), traceback(OOM)], BAD),
    "an exception before a cancel": ([traceback(BAD), cancelled("TIME LIMIT")], BAD),
    "an exception after a cancel": (
        ["some text", cancelled("TIME LIMIT"), traceback(BAD)],
        "TIME LIMIT ***",
    ),
    "the earlier of two kills": ([KILLED, KILLED.replace("31", "12")], KILLED),
    "a signal's name": (["exits with return code = -11"], "= -11 (SIGSEGV)"),
}


@pytest.mark.parametrize(("texts", "cause"), ORDERS.values(), ids=ORDERS)
def test_what_is_nearest_to_the_first_cause_is_quoted(texts, cause):
    ending = ending_of(*texts)
    assert (ending.cause[-len(cause) :], ending.maybe_caught) == (cause, False)


@pytest.mark.parametrize("later", ["Terminated", traceback(BAD)], ids=["SIGTERM", "a crash"])
def test_a_crash_is_certain_if_anything_after_it_is(later):
    assert ending_of(CAUGHT, later).maybe_caught is False


@pytest.mark.parametrize(
    ("frames", "is_an_ending"),
    [
        (["threading.py:run", "x/wandb/sdk.py:send", "ssl.py:read"], False),
        (["threading.py:run", "main.py:main", "x/wandb/sdk.py:send"], True),
    ],
    ids=["its own thread", "called by the script"],
)
def test_a_loggers_traceback_is_an_ending_only_if_the_script_called_it(frames, is_an_ending):
    assert bool(ending_of(traceback(BAD, frames))) is is_an_ending


LOADING = "transformers/modeling_utils.py:from_pretrained"
STARTS = {
    "under python -m": (traceback(OOM, ["runpy.py:_run", "train.py:<module>", LOADING]), True),
    "on Windows": (traceback(OOM, [r"sft.py:<module>", r"lib\peft\model.py:load"]), True),
    "in a folder for tests": (traceback(OOM, ["tests/train.py:<module>", LOADING]), True),
    "a later traceback names the library": (
        traceback(BAD, ["train.py:<module>"]) + traceback(OOM, ["serve.py:<module>", LOADING]),
        True,
    ),
    "a later traceback names the Trainer": (
        traceback(BAD, ["main.py:<module>"]) + traceback(OOM),
        True,
    ),
    "a chained exception": (
        traceback("ImportError: no 'trl'", ["train.py:<module>"])
        + "During handling of the above exception\n"
        + traceback(BAD, ["train.py:<module>"]),
        True,
    ),
    "an evaluation": (traceback(OOM, ["eval_sft.py:<module>", LOADING]), False),
    "a cut traceback": (traceback("", ["main.py:<module>"]), False),
    "in a folder for training": (traceback(OOM, ["train/main.py:<module>", LOADING]), False),
    "a pretrained model": (traceback(OOM, ["pretrained.py:<module>", LOADING]), False),
    "another library": (traceback("ImportError: no 'timm'", ["train.py:<module>"]), False),
}


@pytest.mark.parametrize(("text", "expected"), STARTS.values(), ids=STARTS)
def test_a_failed_start_is_told_by_its_script_and_its_libraries(text, expected):
    assert is_failed_start(text.encode(), has_banner=False) is expected
