"""The table of runs and the leaderboard."""

import re
from dataclasses import replace

import pytest

from tests.support.builders import THEN, entries, hidden_nan, in_memory, with_evals, write_events
from tests.support.screen import watching
from tsmon.health.rules import RULES
from tsmon.model.evidence.machine import Gpu, Samples, Usage
from tsmon.model.report import Guidance
from tsmon.output import run_table
from tsmon.text.lines import plain
from tsmon.text.table import table, with_numbers
from tsmon.ui.widgets.verdict import verdict


def rows_of(reports, width):
    columns = run_table.columns_for(reports, [], THEN)
    rows = with_numbers([run_table.cells(report, THEN, columns) for report in reports])
    return [plain(row) for row in table(run_table.headings(columns, width), rows, width)]


@pytest.mark.parametrize(("loads", "cells"), [((90, 41, None, 49), ["60%"]), ((None,), [])])
def test_the_gpu_column_has_the_mean_of_the_loads_that_are_known(loads, cells):
    gpus = tuple(Gpu(index, utilization_percent=load) for index, load in enumerate(loads))
    report = in_memory(entries(1000))
    report = report._replace(run=replace(report.run, evidence=(Usage(Samples(), gpus=gpus),)))
    header, row = rows_of([report], 200)
    assert ("GPU" in header, re.findall(r"\b\d\d%", row)) == (bool(cells), cells)


@pytest.fixture
def sweep(tmp_path):
    for name, best in {"a": 1.5, "b": 1.4, "z": 1.2}.items():
        history = with_evals(entries(300), eval_loss=[3.0, 2.0, best])
        arguments = {"learning_rate": best / 1e4, "seed": 42, "save_steps": ord(name)}
        write_events(tmp_path / name, history, arguments=arguments, max_steps=300)
    return tmp_path


async def test_a_sweep_s_winner_is_first_and_starred(sweep):
    async with watching(sweep) as screen:
        assert screen.rows[2].startswith("▶")
        assert re.search(r" z .*★ 1\.2 loss", screen.rows[2])
        assert " b " in screen.rows[3] and "★" not in screen.rows[3]


async def test_the_sorted_column_is_known_by_its_field_and_not_by_its_title(tmp_path):
    for name in "ab":
        write_events(tmp_path / name, entries(100, TRAIN=lambda step, _: step))
    async with watching(tmp_path, (160, 48)) as screen:
        await screen.press("s", *"TRAIN", "enter")
        assert len(re.findall("TRAIN[▴▾]", screen.row("RUN"))) == 1
        await screen.press("s", *"state", "enter")
        assert re.search("STATE[▴▾]", screen.row("RUN"))
        assert screen.text.count("stopped") == 2  # In the rows, and not again below them.


async def test_a_wide_table_shows_more_and_nothing_twice(sweep):
    async with watching(sweep, (200, 55)) as screen:
        assert screen.row("RUN").split() == [
            *("RUN", "STATE", "DONE", "SPEED", "TREND", "TRAIN", "BEST", "EVAL"),
            *("learning_rate", "grad_norm", "UPDATED"),
        ]
        assert re.search(r"1 step/s +▆[▁-▆]{8}▁ .* 1\.2e-4", screen.row("▶"))


async def test_rates_are_written_in_one_form(tmp_path):
    for rate in (1e-3, 3e-4):
        write_events(
            tmp_path / f"run{rate * 1e4:.0f}", entries(50), arguments={"learning_rate": rate}
        )
    async with watching(tmp_path, (200, 55)) as screen:
        for key in ("0", "c"):
            await screen.press(key)
            assert any(" run10 " in row and " 1e-3" in row for row in screen.rows)


def test_advice_takes_the_place_of_a_cause_s_second_sentence():
    report = in_memory(entries(500, **hidden_nan(300)))
    message = "The loss rose. " + "It went on like that for a long while, and then some more, too."
    advice = "Lower the rate, " * 9 + "and go on."
    finding = replace(report.flags[0], message=message, guidance=Guidance((advice,)))
    lines = verdict(report._replace(findings=(finding,)), THEN, 70, 3)
    assert " ".join(plain(row).strip() for row in lines).startswith(f"✖ The loss rose. {advice}")
    assert plain(lines[-1]).endswith("4 read on")


async def test_a_history_row_whose_values_are_out_of_view_says_what_it_is(tmp_path):
    history = with_evals(entries(100, a_metric_with_a_long_name=lambda *_: 1.0), eval_runtime=[2.0])
    write_events(tmp_path, history)
    async with watching(tmp_path) as screen:
        await screen.press("3")
        assert screen.row("▶").split()[-1] == "(eval)"


def test_a_policy_s_loss_gets_a_column_when_it_is_asked_for():
    policy = in_memory([{"reward": 0.5, "reward_std": 1, "loss": 0.1, "step": 1}])
    assert run_table.extra_fields(["loss"], [policy]) == ["loss"]
    assert run_table.extra_fields(["loss"], [in_memory(entries(20))]) == []


def test_a_reward_is_called_one():
    header, row = rows_of([in_memory([{"reward": 0.5, "reward_std": 1, "step": 1}])], 80)
    assert "LOSS" not in header and "reward 0.5" in row


@pytest.mark.parametrize("width", [70, 80, 100])
def test_a_flag_is_never_cut(width):
    report = in_memory(entries(500, **hidden_nan(300)), name="a-run-with-rather-a-long-name")
    other = report.findings[0].__class__(**vars(report.findings[0]) | {"rule": "no-reward-signal"})
    _, row = rows_of([report._replace(findings=(other, *report.findings))], width)
    assert re.search(r"no-reward-signal (\+1|zero-loss) *$", row)


def test_the_longest_flag_fits_80_columns():
    report = in_memory(entries(500, **hidden_nan(300)), name="a-run-with-rather-a-long-name")
    longest = max(RULES, key=len)
    other = replace(report.findings[0], rule=longest)
    _, row = rows_of([report._replace(findings=(other, *report.findings))], 78)
    assert row.rstrip().endswith(f"{longest} +1")


async def test_a_leaderboard_has_no_column_without_values(sweep):
    async with watching(sweep) as screen:
        await screen.press("c", "m", *"grad_norm", "enter")
        assert "BEST" not in screen.row("RUN") and "LAST▴" in screen.row("RUN")
