"""What each cell of a run's row says, in its whole and its brief form."""

from pathlib import Path

import pytest

from tests.support.staged import attempts, finding, logged, staged
from tsmon.model.evidence import Crash, Life
from tsmon.model.evidence.machine import Gpu, Samples, Usage
from tsmon.model.evidence.ranks import Rank, Ranks
from tsmon.model.evidence.remote import Remote
from tsmon.model.history import History
from tsmon.model.outlook import Outlook, Placing, Verdict
from tsmon.model.report import State
from tsmon.model.run import Problem
from tsmon.output import run_cells
from tsmon.output.run_state import state_style, symbol, tally
from tsmon.text.lines import BLANK, line, plain
from tsmon.text.table import NumberCell, TwoForms, with_numbers

NOW = 10_000.0
ALIVE = Life(None, alive=True, seen=True)
PROBLEM = Problem(Path("/runs/run/file"), "is damaged")
STAR = "accent bold"


def texts(cell):
    """A cell's whole text, and after a bar its brief one if it has one."""
    ((cell,),) = with_numbers([[cell]])
    return "|".join(map(plain, cell)) if isinstance(cell, TwoForms) else plain(cell)


def doing(phase):
    return Ranks((Rank(phase=phase),), beat_at=NOW)


@pytest.mark.parametrize(
    ("report", "text"),
    [
        (staged((), ALIVE), "running"),
        (staged((), ALIVE, loading=True), "loading"),
        (staged((), ALIVE, doing("training")), "running"),
        (staged((), ALIVE, doing("evaluating")), "evaluating|eval"),
        (staged((), ALIVE, doing("saving")), "saving"),
        (staged((), ALIVE, doing("saving"), state=State.HUNG), "hung"),
        (staged((), doing("saving")), "running?"),
        (staged((), ALIVE, is_silent=True), "silent"),
        (staged((), ALIVE, Remote("node", is_stale=True)), "stale"),
    ],
)
def test_a_phase_is_shown_only_for_a_run_that_is_known_to_run(report, text):
    assert texts(run_cells.state(report)) == text


def test_a_phase_has_the_colour_of_the_state():
    evaluating, saving = (staged((), ALIVE, doing(phase)) for phase in ("evaluating", "saving"))
    assert run_cells.state(evaluating) == (line(("evaluating", "good")), line(("eval", "good")))
    assert run_cells.state(saving) == line(("saving", "good"))


@pytest.mark.parametrize(
    ("report", "mark", "style"),
    [
        (staged((), ALIVE), ("●", "good"), "good"),
        (staged(), ("●", ""), ""),
        (staged((), ALIVE, is_silent=True), ("●", "warning"), "warning"),
        (staged((), ALIVE, Remote("node", is_stale=True)), ("●", "warning"), "warning"),
        (staged(state=State.QUEUED), ("○", "dim"), "dim"),
        (staged(state=State.WAITING), ("○", "dim"), "dim"),
        (staged(state=State.CRASHED), ("■", "error"), "error"),
        (staged(state=State.HUNG), ("■", "error"), "error"),
        (staged(state=State.STOPPED), ("■", "warning"), "warning"),
        (staged(state=State.UNREADABLE), ("■", "warning"), "warning"),
        (staged(state=State.FINISHED), ("✓", "good"), "dim"),
        (staged(state=State.FINISHED, problems=(PROBLEM,)), ("?", "warning"), "dim"),
        (staged(findings=[finding("a")], problems=(PROBLEM,)), ("✖", "error"), ""),
    ],
)
def test_the_symbol_is_of_the_worst_flag_or_else_of_the_state(report, mark, style):
    assert (symbol(report), state_style(report)) == (mark, style)


def test_the_tally_counts_each_run_by_its_worst_flag():
    warned = staged(findings=[finding("a", "warning")])
    broken = staged(findings=[finding("a"), finding("b", "warning")])
    assert plain(tally([staged(), warned, broken, warned])) == "4 runs · 1 error · 2 warnings"
    assert plain(tally([staged()])) == "1 run"


@pytest.mark.parametrize(
    ("step", "max_steps", "form", "text"),
    [
        (0, None, "bar", ""),
        (30, None, "bar", "step 30|@30"),
        (999, 1000, "plain", "99%"),
        (1200, 1000, "plain", "100%"),
        (500, 1000, "steps", "500/1000  50%|50%"),
        (0, 1000, "bar", "──────   0%|0%"),
        (1, 1000, "bar", "━─────   0%|0%"),
        (700, 1000, "bar", "━━━━──  70%|70%"),
    ],
)
def test_progress_is_never_rounded_up_and_a_start_shows(step, max_steps, form, text):
    report = staged(step=step, max_steps=max_steps)
    cell = run_cells.progress(report, has_bar=form != "plain", in_steps=form == "steps")
    assert texts(cell) == text


def test_progress_from_a_guessed_step_says_so(monkeypatch):
    monkeypatch.setattr(History, "ends_in_a_guess", True)
    for max_steps, text in ((100, "~30%"), (None, "step ~30|@~30")):
        report = staged(logged(30, loss=[1]), max_steps=max_steps)
        assert texts(run_cells.progress(report, has_bar=False, in_steps=False)) == text


@pytest.mark.parametrize(("state", "style"), [(State.RUNNING, "good"), (State.CRASHED, "dim")])
def test_a_bar_has_colour_only_while_the_run_runs(state, style):
    report = staged((), ALIVE, state=state, step=500)
    assert run_cells.progress(report, has_bar=True, in_steps=False).whole[0] == ("━━━", style)


def test_times_and_pace_are_blank_until_they_are_known():
    def cells(**fields):
        report = staged(**fields)
        found = run_cells.eta(report, NOW), run_cells.updated(report, NOW), run_cells.speed(report)
        return list(map(plain, found))

    assert cells() == ["", "", ""]
    assert cells(ends_at=NOW, wrote_at=NOW - 59) == ["<1m", "now", ""]
    known = cells(ends_at=NOW + 300, wrote_at=NOW - 60, steps_per_second=2)
    assert known == ["5m", "1m ago", "2 steps/s"]


@pytest.mark.parametrize(("loads", "text"), [([90, None, 0, 60], "50%"), ([None], ""), ([], "")])
def test_the_gpu_load_is_the_mean_of_those_that_are_known(loads, text):
    gpus = tuple(Gpu(0, utilization_percent=load) for load in loads)
    assert plain(run_cells.gpu_load(staged((), Usage(Samples(), gpus=gpus)).run)) == text


@pytest.mark.parametrize(
    ("series", "winner_by", "value", "trend"),
    [
        ({"kl": [2, 1]}, None, "", ""),
        ({"loss": [2]}, None, "2", ""),
        ({"loss": [2, 1]}, "eval_loss", "1", "▆▁"),
        ({"loss": [2, 1]}, "loss", "★ 1", "▆▁"),
        ({"loss": [2, 1], "reward": [3, 4]}, None, "reward 4|r 4", "▁▆"),
        ({"loss": [2, 1], "reward": [3, 4]}, "reward", "★ reward 4|★ r 4", "▁▆"),
        ({"loss": [2, 1], "reward": [3, 4], "margin": [1]}, None, "1", "▆▁"),
        ({"loss": [2, 1], "reward_std": [3, 4]}, None, "1", "▆▁"),
    ],
)
def test_training_is_shown_by_its_loss_or_a_policy_s_reward(series, winner_by, value, trend):
    report = staged(logged(**series), placing=winner_by and Placing(winner_by, 1))
    assert texts(run_cells.training_value(report)) == value
    assert plain(run_cells.trend(report.run.curves)) == trend


def test_the_trend_of_a_long_run_has_ten_bars():
    curves = staged(logged(loss=[2] * 50 + [1] * 50)).run.curves
    assert plain(run_cells.trend(curves)) == "▆▆▆▆▆▁▁▁▁▁"


def test_a_training_metric_is_its_level_and_no_score():
    report = staged(logged(loss=[1, 3] * 50, kl=[4, 8] * 50))
    assert run_cells.training_value(report) == NumberCell(pytest.approx(2), is_score=False)
    assert run_cells.current(report, "kl") == NumberCell(pytest.approx(6), "dim", is_score=False)
    assert run_cells.current(report, "entropy") == BLANK


@pytest.mark.parametrize(
    ("names", "text"),
    [
        ("loss", ""),
        ("eval_loss", "2 loss"),
        ("eval_accuracy", "3 accuracy|3 acc"),
        ("eval_perplexity", "2 perplexity|2 ppl"),
        ("eval_top_f1", "3 top_f1"),
        ("eval_matthews_correlation", "3 matthews_correlation|3 corr"),
        ("eval_a_long_name_of_a_set_loss eval_a_long_name_of_a_set_runtime", "2 loss"),
        ("eval_wiki_loss eval_wiki_runtime", "2 wiki_loss|2 loss"),
    ],
)
def test_the_best_evaluation_names_its_metric(names, text):
    report = staged(logged(**{name: [3, 2, 2.5] for name in names.split()}))
    assert texts(run_cells.best(report, has_stars=False)) == text


def test_only_the_winner_s_best_has_a_star_and_the_others_leave_room_for_it():
    def best(place):
        report = staged(logged(eval_loss=[2]), placing=Placing("eval_loss", place))
        return run_cells.best(report, has_stars=True)

    assert (texts(best(1)), texts(best(2))) == ("★ 2 loss", "  2 loss")
    assert (best(1).style, best(2).style, best(2).metric) == (STAR, "", "loss")


STOP = Outlook("loss", verdict=Verdict.STOP)
CRASHED = {"state": State.CRASHED, "findings": [finding("crashed"), finding("spike", "warning")]}
ONCE, TWICE = (attempts(*((step, 9, None) for step in steps)) for steps in ([0, 0, 5], [0, 5, 7]))


@pytest.mark.parametrize(
    ("report", "text"),
    [
        (staged(findings=[finding("slight", "note")]), ""),
        (staged(findings=[finding("a")]), "a|a"),
        (staged(findings=[finding("a"), finding("b")], problems=(PROBLEM,)), "a b 1 problem|a +2"),
        (staged((), ONCE, findings=[finding("a")], outlook=STOP), "a stop resumed|a"),
        (staged(outlook=STOP, state=State.STOPPED), ""),
        (staged(outlook=Outlook("loss", verdict=Verdict.CONTINUE)), ""),
        (staged((), TWICE), "resumed×2|resumed×2"),
        (staged(logged(eval_loss=[1, 2]), state=State.FINISHED), "early stop|early stop"),
        (
            staged((), Crash("a.OSError: full"), **CRASHED),
            "crashed spike a.OSError: full|OSError +1",
        ),
        (staged((), Crash("k" * 50), **CRASHED), f"crashed spike {'k' * 43}…|{'k' * 17}… +1"),
        (staged((), Crash("caught"), findings=[finding("a")]), "a|a"),
        (staged(**CRASHED), "crashed spike|crashed +1"),
    ],
)
def test_flags_come_before_other_remarks_and_a_crash_gives_its_cause(report, text):
    assert texts(run_cells.flags(report, NOW)) == text


def test_a_flag_has_the_colour_of_its_severity():
    cell = run_cells.flags(staged(findings=[finding("a"), finding("b", "warning")]), NOW)
    assert cell.whole == line(("a", "error"), " ", ("b", "warning"))
