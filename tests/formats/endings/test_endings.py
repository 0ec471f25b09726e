from random import Random

import pytest

from tests.support.consoles import (
    ELASTIC,
    IN_STEP,
    IN_TORCHRUN,
    OOM,
    PREFIXES,
    Training,
    bar,
    cancelled,
    prefixed,
    traceback,
)
from tests.support.parsing import parse
from tsmon.formats.console.parser import ConsoleParser
from tsmon.model.evidence import Interruption, Pruning, Termination

BAD = "ValueError: bad batch"
PEER = "RuntimeError: [gloo/pair.cc:534] Connection closed by peer [10.0.0.2]:4242"
TIMEOUT = "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9) ran for 600001 ms"
WATCHDOG = f"[rank1]:[E101 07:00:00.1 ProcessGroupNCCL.cpp:632] [Rank 1] {TIMEOUT}\n"
OOM_KILL = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch."
COMMAND = str(["python", "train.py", *["--some_option", "value"] * 200])
DURING = "\nDuring handling of the above exception, another exception occurred:\n\n"


def torchrun(root_cause="To enable traceback see the docs"):
    report = (
        f"{ELASTIC}.errors.ChildFailedError: \n=====\ntrain.py FAILED\n-----\nFailures:\n[1]:\n"
        "  traceback : Signal 9 (SIGKILL) received by PID 30\n-----\n"
        f"Root Cause (first observed failure):\n[0]:\n  traceback : {root_cause}\n====="
    )
    return traceback(report, IN_TORCHRUN)


def signalled(number):
    return traceback(f"{ELASTIC}.api.SignalException: Process 25 got signal: {number}", IN_TORCHRUN)


def ending_of(text):
    return parse(ConsoleParser, text).recordings()[-1].ending


def after_training(text, **training):
    return ending_of(Training(**training).run(55).text() + text)


CAUSES = {
    "glued to the bar": (traceback(BAD), BAD),
    "a rank's, glued": (traceback(BAD, prefix="[rank0]: ") + torchrun(), BAD),
    "cut short": (traceback("")[:-9], "a traceback that is cut short in training_step"),
    "a class of any name": (traceback("hub.errors.Gated: no"), "hub.errors.Gated: no"),
    "other lines in it": (traceback(f"wandb: Waiting\nUserWarning: x\n{BAD}"), BAD),
    "a loader's worker": (
        traceback("KeyError: Caught KeyError in DataLoader worker process 0.")
        + f"Original {traceback(BAD, ['data.py:__getitem__'])}",
        BAD,
    ),
    "in rich's box": (
        "\n╭─── Traceback (most recent call last) ───╮\n│ /env/train.py:9 in <module>   │\n"
        f"│ ❱ 9 trainer.train() │\n╰───╯\n{BAD}\n",
        BAD,
    ),
    "a hook that fails": (
        f"Error in sys.excepthook:\n{traceback('OSError: hook', ['x/swanlab/run.py:finish'])}"
        f"\nOriginal exception was:\n{traceback(BAD)}",
        BAD,
    ),
    "a rank that has lost another": (
        traceback(PEER, prefix="[rank0]: ") + traceback(OOM, prefix="[rank1]: "),
        OOM,
    ),
    "a killed rank and its peer": (
        traceback(PEER, prefix="[rank0]: ") + torchrun("Signal 11 (SIGSEGV) received by PID 31"),
        "Signal 11 (SIGSEGV) received by PID 31",
    ),
    "memory, then a timeout": (traceback(OOM, prefix="[rank0]: ") + WATCHDOG, OOM),
    "a timeout, then an abort": (
        WATCHDOG + torchrun("Signal 6 (SIGABRT) received by PID 31"),
        TIMEOUT,
    ),
    "the time limit, then its effects": (
        cancelled("TIME LIMIT") + traceback(BAD) + signalled(15),
        cancelled("TIME LIMIT").strip(),
    ),
    "Slurm's newer line": (
        "[2026-01-01T07:00:00.1] error: *** JOB 7 ON n1 CANCELLED ***\n",
        "[2026-01-01T07:00:00.1] error: *** JOB 7 ON n1 CANCELLED ***",
    ),
    "Slurm explains a kill": (f"job.sh: line 4: 31 Killed     python t.py\n{OOM_KILL}\n", OOM_KILL),
    "dash": ("Killed\n", "Killed"),
    "an abort": ("Aborted (core dumped)\n", "Aborted (core dumped)"),
    "srun": ("srun: error: n1: task 0: Bus error\n", "srun: error: n1: task 0: Bus error"),
    "DeepSpeed": (
        f"[2026-01-01 07:00:01] [ERROR] [launch.py:325] {COMMAND} exits with return code = -9\n",
        "a rank exits with return code = -9 (SIGKILL)",
    ),
    "accelerate": (
        traceback(
            f"subprocess.CalledProcessError: Command '{COMMAND}' died with <Signals.SIGKILL: 9>."
        ),
        "subprocess.CalledProcessError: Command died with <Signals.SIGKILL: 9>.",
    ),
    "a caught one before it": (traceback("OSError: x", ["reward.py:score"]) + traceback(BAD), BAD),
}


@pytest.mark.parametrize(("text", "cause"), CAUSES.values(), ids=CAUSES)
def test_the_first_cause_is_quoted(text, cause):
    ending = after_training(text)
    assert (ending.cause, ending.maybe_caught) == (cause, False)


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize(
    "name", ["a rank's, glued", "a loader's worker", "a rank that has lost another"]
)
def test_a_prefix_on_every_line_changes_nothing(prefix, name):
    text, cause = CAUSES[name]
    assert ending_of(prefixed(Training().run(55).text() + text, prefix)).cause == cause


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("prefix", ["", "[rank{}]: "])
def test_ranks_print_their_tracebacks_at_once(seed, prefix):
    ranks = [traceback(BAD, prefix=prefix.format(n)).splitlines(keepends=True) for n in range(4)]
    turns = [rank for rank in ranks for _ in rank]
    Random(seed).shuffle(turns)
    ending = after_training("".join(rank.pop(0) for rank in turns) + torchrun())
    assert (ending.cause, ending.maybe_caught) == (BAD, False)


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (traceback("KeyboardInterrupt") + DURING + traceback("OSError: closed"), Interruption()),
        (signalled(2), Interruption()),
        ("Terminated\n", Termination()),
        ("\n[I 2026-01-01 07:00:00,000] Trial 3 pruned. \n", Pruning()),
    ],
)
def test_endings_that_are_no_crash(text, ending):
    assert after_training(text) == ending


@pytest.mark.parametrize(
    "text",
    [
        "\nException in thread Thread-3:\n" + traceback("OSError: x", ["a.py:main"]),
        f"\n{traceback('OSError: x', ['runpy.py:_run', 'x/wandb/__main__.py:<module>'])}",
        f"\n--- Logging error ---\n{traceback('OSError: x')}",
        "\ncompletion: Killed by a dragon, the knight Aborted his quest\n",
        "\njob.sh: line 9: 31 Terminated              nvidia-smi -l 1\n",
        "\n  OOMKilled: false\n",
    ],
)
def test_what_is_no_ending(text):
    assert after_training(text) is None


def test_training_in_a_thread_can_crash():
    text = f"\nException in thread Thread-3:\n{traceback(BAD, ('threading.py:run', *IN_STEP[1:]))}"
    assert after_training(text).cause == BAD


@pytest.mark.parametrize("draws_every", [0, 1])
def test_entries_that_are_flushed_after_the_traceback_do_not_undo_it(draws_every):
    training = Training(buffered=True, draws_every=draws_every).run(55).error(traceback(OOM))
    assert ending_of(training.exit().text()).cause == OOM


def test_a_bar_that_goes_on_undoes_a_traceback_but_not_the_next_one():
    caught = "\n" + traceback("OSError: caught")
    assert after_training(caught + bar(56, 200) + bar(57, 200)) is None
    text = caught + bar(56, 200) + traceback(BAD) + bar(57, 200)
    assert after_training(text).cause == BAD


def test_a_crash_is_found_after_any_amount_of_other_text():
    noise = "\nKilled by a dragon" * 40_000
    assert after_training(f"{noise}\n{traceback(BAD)}").cause == BAD


def test_a_summary_in_another_file_after_the_schedulers_word_is_no_finish():
    training = Training().run(55).error(cancelled("PREEMPTION")).finish()
    output, errors = (parse(ConsoleParser, training.text(stream)) for stream in ("out", "err"))
    assert output.recordings_with(errors)[0].ending.before_summary


def test_a_job_that_winds_up_at_the_schedulers_word_has_not_finished():
    training = Training().run(55).error(cancelled("PREEMPTION"))
    training.error("".join(bar(step, 200) for step in range(56, 60)))
    ending = ending_of(training.finish().text())
    assert ("PREEMPTION" in ending.cause, ending.before_summary) == (True, True)
    assert not ending_of(Training().run(55).finish().text() + cancelled("X")).before_summary
