"""The advice after a GPU has run out of memory, and the growth that it rests on."""

import numpy as np
import pytest

from tests.support.builders import NAN
from tests.support.edges import line_from, logs
from tests.support.findings import numbers_in
from tests.support.stated_reports import curves_of, run_at
from tsmon.health import gpu_memory
from tsmon.health.advice import argument, may_use_fp16
from tsmon.model.evidence import Crash

OOM = Crash("CUDA out of memory")


def run_with(**arguments):
    return run_at(10, curves=curves_of(logs(loss=[1]), **arguments))


def test_the_later_half_is_cut_into_four_equal_parts_that_reach_its_end():
    parts = gpu_memory.later_parts(np.arange(19))
    assert parts.tolist() == [[11, 12], [13, 14], [15, 16], [17, 18]]


@pytest.mark.parametrize(
    ("floors", "rate"),
    [([0, 8, 16, 24], 2), ([0, 4, 14, 24], 2), ([0, 3, 14, 24], None), ([5, 5, 5, 5], None)],
    ids=["even", "half of the mean", "under half", "level"],
)
def test_growth_is_steady_if_the_floor_of_each_part_rises_by_half_of_the_mean(floors, rate):
    values = [0] * 8 + [value for floor in floors for value in (floor, 99)]
    assert gpu_memory.steady_growth(np.array(values), 2.0 * np.arange(16)) == rate


CLIMB = line_from(15, 39, 40)


def test_the_first_figure_of_memory_that_climbs_is_named_with_both_ends():
    series = {"mem": [NAN] * 39 + [1], "eval_memory": CLIMB, "gpu_mem": [*CLIMB[:-2], 41.26, NAN]}
    climb = gpu_memory.logged_climb(curves_of(logs(**series)))
    assert (climb.split()[0], numbers_in(climb)) == ("gpu_mem", "15 10 41.3 390")


@pytest.mark.parametrize(
    "series",
    [{"memorised": CLIMB}, {"semem": CLIMB}, {"mem_available": CLIMB}, {"mem": [1] * 33 + [9] * 7}],
    ids=["a longer word", "the end of a word", "what is left", "one jump"],
)
def test_other_figures_and_a_single_jump_are_no_climb(series):
    assert gpu_memory.logged_climb(curves_of(logs(**series))) is None


PHRASES = "to match", "checkpointing", "shorter", "offload", "shard"


@pytest.mark.parametrize(
    ("batch", "arguments", "phrases", "numbers"),
    [
        (None, {}, ["to match", "checkpointing"], ""),
        (6, {"gradient_accumulation_steps": 5, "gradient_checkpointing": True}, [], "3 10"),
        (3, {"gradient_checkpointing": False}, ["checkpointing"], "1 3"),
        (1, {"max_length": 9}, ["checkpointing", "shorter", "shard"], "9"),
        (1, {"max_seq_length": 8, "max_length": 9, "fsdp": True}, PHRASES[1:4], "8"),
        (
            1,
            {"max_completion_length": 7, "max_seq_length": 8, "deepspeed": True},
            PHRASES[1:4],
            "7",
        ),
    ],
)
def test_the_ways_to_use_less_are_those_that_the_arguments_leave(
    batch, arguments, phrases, numbers
):
    run = run_with(per_device_train_batch_size=batch, **arguments)
    advice = gpu_memory.advice_in_training(run, OOM)
    assert [phrase for phrase in PHRASES if phrase in advice] == list(phrases)
    assert numbers_in(advice) == numbers
    assert advice.startswith(("Lower the", "Turn on"))


@pytest.mark.parametrize("advise", [gpu_memory.advice_in_training, gpu_memory.advice_in_evaluation])
def test_the_memory_of_other_processes_is_added_up_from_any_of_the_errors(advise):
    held = "Process 7 has 512.00 MiB memory in use. Process 8 has 2 GiB memory in use."
    crash = Crash(
        "ChildFailedError", other_errors=("Another", f"{held} And this process has 3 GiB")
    )
    assert numbers_in(advise(run_with(), crash)) == "2.5"


def test_an_evaluation_is_told_its_own_batch_size_and_the_other_ways():
    advice = gpu_memory.advice_in_evaluation(run_with(per_device_eval_batch_size=8), OOM)
    assert (numbers_in(advice), "`eval_accumulation_steps`" in advice) == ("8", True)


@pytest.mark.parametrize(("value", "shown"), [(None, ""), (0.04, "0.04"), (1048576, "1048576")])
def test_an_argument_is_named_with_its_exact_value(value, shown):
    text = argument(run_with(beta=value).curves, "beta")
    assert (text.startswith("`beta`"), numbers_in(text)) == (True, shown)


@pytest.mark.parametrize(
    ("arguments", "may_use_it"),
    [
        ({}, True),
        ({"fp16": True, "bf16": False}, True),
        ({"fp16": False}, False),
        ({"bf16": True}, False),
    ],
)
def test_fp16_is_suspected_unless_the_arguments_rule_it_out(arguments, may_use_it):
    assert may_use_fp16(run_with(**arguments).curves) == may_use_it
