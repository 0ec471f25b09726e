"""Forecasts and verdicts, and the filters and alerts that go by them."""

from dataclasses import replace

import pytest

from tests.support.builders import NAN, THEN, entries, hidden_nan, in_memory, with_evals
from tests.support.sweeps import history, losses, member, outlooks_of, verdicts_of, winners_of
from tsmon.alerts.tracker import Tracker
from tsmon.health.judge import judge
from tsmon.model.evidence import Crash
from tsmon.model.report import Snapshot
from tsmon.sweeps.outlooks import Outlooks
from tsmon.sweeps.ranking import ranked
from tsmon.sweeps.remarks import remarks

GOOD = member("good", 1.0)


def scoring(name, scores):
    logged = with_evals(entries(50 * len(scores)), 50, eval_accuracy=scores)
    return in_memory(logged, name=name)


def test_a_forecast_holds_the_truth_and_narrows():
    truth = losses(1.0, 1000)[-1]
    early, late = (outlooks_of(member("a", 1.0, last))["a"].forecast for last in (250, 750))
    assert early.low < truth < early.high and late.low < truth < late.high
    assert late.high - late.low < (early.high - early.low) / 2


def test_two_values_or_an_unknown_end_give_no_forecast():
    assert outlooks_of(member("a", 1.0, last=100))["a"] is None
    assert outlooks_of(member("a", 1.0, last=150))["a"].forecast is not None
    assert outlooks_of(in_memory(history(1.0), max_steps=None))["run"] is None


def test_a_forecast_lies_between_the_best_so_far_and_full_marks():
    low, high = outlooks_of(scoring("a", [0.5, 0.8, 0.97]), metric="eval_accuracy")["a"].forecast
    assert 0.97 <= low < high <= 1


def test_only_a_run_that_cannot_win_is_stopped():
    found = outlooks_of(GOOD, member("close", 1.02), member("poor", 2.0), member("done", 3, 1000))
    verdicts = {name: outlook and outlook.verdict for name, outlook in found.items()}
    assert verdicts == {"good": "leading", "close": "continue", "poor": "stop", "done": None}
    assert "good is on course for" in found["poor"].reason


@pytest.mark.parametrize(("leaders_step", "is_cautious"), [(600, False), (400, True)])
def test_a_younger_leader_is_credited_only_with_the_worst_of_its_forecast(
    leaders_step, is_cautious
):
    found = outlooks_of(member("good", 1.0, leaders_step), member("poor", 2.0))
    credited = float(found["poor"].reason.rpartition("on course for ")[2].rstrip("."))
    best, worst = found["good"].forecast
    assert credited > best
    assert (credited == pytest.approx(worst, abs=0.005)) is is_cautious


def test_a_setting_differs_even_if_only_a_run_with_no_score_has_another_value():
    waiting = in_memory(entries(20), name="waiting", optim="sgd")
    scored = [member(name, 1.0, optim="adamw") for name in "ab"]
    assert ranked([*scored, waiting], "eval_loss").differing == ("optim",)


def test_a_warm_up_is_no_reason_to_stop():
    warming = history(2.0, learning_rate=lambda step, _: 1e-7 * step)
    outlook = outlooks_of(GOOD, in_memory(warming))["run"]
    assert outlook.verdict == "continue" and "warming up" in outlook.reason


def test_a_rate_that_has_yet_to_decay_is_no_reason_to_stop():
    def outlook(schedule):
        high = history(1.25, learning_rate=lambda *_: 1e-3)
        return outlooks_of(GOOD, in_memory(high, lr_scheduler_type=schedule))["run"]

    assert "yet to decay" in outlook("warmup_stable_decay").reason
    assert outlook("constant").verdict == "stop"


@pytest.mark.parametrize(
    ("gain", "count", "verdict"),
    [(0, 3, "continue"), (0, 5, "stop"), (0.004, 9, "continue"), (0.004, 10, "stop")],
)
def test_a_stuck_score_is_stopped_early_and_a_creeping_one_at_half(gain, count, verdict):
    learning = scoring("a", [0.9 - 0.8 / index for index in range(1, count + 1)])
    slow = scoring("b", [0.1 + gain * index for index in range(count)])
    assert outlooks_of(learning, slow, metric="eval_accuracy")["b"].verdict == verdict


def test_a_younger_run_on_the_same_curve_goes_on_whatever_its_interval():
    found = outlooks_of(member("done", 1.0, 1000), member("young", 1.0, 300, every=20))
    assert found["young"].verdict == "continue"


def test_a_broken_run_is_stopped_and_never_wins_even_with_the_best_score():
    broken, poor = in_memory(history(1.02, **hidden_nan(500))), member("poor", 2.0)
    found = outlooks_of(broken, poor)
    assert list(found) == ["poor", "run"] and found["poor"].verdict == "leading"
    assert found["run"].verdict == "stop" and "zero-loss" in found["run"].reason
    assert winners_of(broken, poor) == ["poor"]


def test_an_overfitted_run_that_is_behind_is_stopped():
    turning = [2.6, 2.2, 2.0, 1.9, 2.0, 2.1, 2.25, 2.4, 2.55, 2.7, 2.85, 3.0]
    outlook = outlooks_of(GOOD, in_memory(with_evals(entries(600), 50, eval_loss=turning)))["run"]
    assert outlook.verdict == "stop" and "overfitting" in outlook.reason


def test_a_run_with_only_nan_scores_neither_leads_nor_has_a_forecast():
    found = outlooks_of(GOOD, in_memory(with_evals(entries(600), 50, eval_loss=[NAN] * 12)))
    assert found["run"].verdict != "leading" and found["run"].forecast is None
    assert found["good"].forecast is not None


@pytest.mark.parametrize("argument", ["model", "trainer", "num_labels"])
def test_verdicts_and_stars_agree_on_who_is_a_rival(argument):
    runs = [member("good", 1.0, **{argument: 2}), member("poor", 2.0, **{argument: 3})]
    assert [report.verdict for report in Outlooks().added_to(runs)] == [None, None]
    assert winners_of(*runs) == []
    runs.append(member("better", 0.5, **{argument: 3}))
    assert [report.verdict for report in Outlooks().added_to(runs)] == [None, "stop", "leading"]
    assert winners_of(*runs) == ["better"]


def test_a_verdict_follows_its_rivals_and_an_unchanged_report_is_kept():
    outlooks, poor = Outlooks(), member("poor", 2.0)
    first = outlooks.added_to([poor, GOOD])[0]
    assert outlooks.added_to([poor, GOOD])[0] is first
    assert first.verdict == "stop" and outlooks.added_to([poor])[0].verdict is None


@pytest.mark.parametrize(("opted_in", "alerted"), [(False, []), (True, ["poor"])])
def test_a_stop_is_alerted_once_and_only_on_request(opted_in, alerted):
    def live(name, floor, last):
        # With equal training losses, one run would pass for a copy of the other.
        run = in_memory(history(floor, last, seed=int(floor)), name=name).run
        run = replace(run, changed_while_watched=True, wrote_at=THEN)
        return judge(run, THEN)

    tracker, events = Tracker(verdicts=opted_in), []
    for last in (100, 600, 650):
        reports = Outlooks().added_to([live("good", 1.0, last), live("poor", 2.0, last)])
        events += tracker.update(Snapshot(tuple(reports)), THEN)
    stops = [event for event in events if event.kind == "verdict"]
    assert [event.report.run.name for event in stops] == alerted
    assert all(event.alerts and "Stopping saves" in event.message for event in stops)


def remarks_on(*runs):
    reports = [
        member(f"run{index}", floor, 1000, learning_rate=rate, seed=seed)
        for index, (floor, rate, seed) in enumerate(runs)
    ]
    return " ".join(remarks(ranked(reports, "eval_loss")))


def test_a_best_rate_at_the_edge_is_remarked_on():
    assert "is the highest tried" in remarks_on((3, 1e-5, 0), (2, 1e-4, 0), (1, 1e-3, 0))
    assert remarks_on((3, 1e-5, 0), (1, 1e-4, 0), (2, 1e-3, 0)) == ""


def test_a_lead_within_the_noise_of_seeds_is_remarked_on():
    repeated = (1.0, 1e-4, 1), (1.1, 1e-4, 2)
    assert "within seed noise" in remarks_on(*repeated, (1.02, 1e-3, 1), (1.12, 1e-3, 2))
    assert remarks_on(*repeated, (2.02, 1e-3, 1), (2.12, 1e-3, 2)) == ""


def test_a_crashed_run_has_no_verdict_and_does_not_win():
    crashed = judge(replace(GOOD.run, evidence=(Crash("ValueError: no"),)), THEN)
    assert crashed.status.state == "crashed"
    assert verdicts_of(crashed, member("poor", 2.0)) == {"good": None, "poor": "leading"}


def with_losses(name, values, every=50):
    return in_memory(with_evals(entries(every * len(values)), every, eval_loss=values), name=name)


def test_a_smooth_curve_is_allowed_the_noise_of_its_rivals():
    def verdict(ripple):
        values = [value + ripple * (-1) ** n for n, value in enumerate(losses(1.0, 600))]
        rivals = [with_losses(name, values) for name in ("a", "b")]
        return outlooks_of(*rivals, member("smooth", 1.1))["smooth"].verdict

    assert (verdict(0), verdict(0.04)) == ("stop", "continue")


def test_a_run_goes_on_if_the_leader_was_no_further_at_that_point():
    def outlook(early_floor):
        leader = with_losses("late", losses(early_floor, 600) + [1.0] * 8)
        return outlooks_of(leader, member("young", 2.0))["young"]

    assert "late was no better" in outlook(2.0).reason
    assert outlook(1.5).verdict == "stop"


def rewarded(name, rewards):
    logged = [{"reward": reward, "step": step} for step, reward in enumerate(rewards, 1)]
    return in_memory(logged, name=name, model="qwen")


def test_rewards_are_ranked_by_their_level_and_not_by_a_lucky_batch():
    steady = rewarded("steady", [1.9, 2.1] * 150)
    lucky = rewarded("lucky", [1.4, 1.6] * 149 + [1.4, 2.8])
    ranking = ranked([lucky, steady], "reward")
    assert [entry.best.value for entry in ranking.entries] == pytest.approx([2, 1.5], abs=0.03)
    assert winners_of(lucky, steady) == ["steady"]


def test_a_level_s_forecast_stays_within_what_a_batch_can_earn():
    rising = [min(2, step / 150 + 0.2 * (step % 2)) for step in range(300)]
    low, high = outlooks_of(rewarded("a", rising), metric="reward")["a"].forecast
    assert 1.5 < low < high <= 2
    sparse = ([1] + [0] * 19) * 3
    assert outlooks_of(rewarded("a", sparse), metric="reward")["a"].forecast.low == 0


def test_a_training_loss_gives_verdicts_but_no_star():
    runs = [in_memory(entries(last), name=name) for name, last in (("old", 600), ("new", 100))]
    assert verdicts_of(*runs)["old"] == "leading" and winners_of(*runs) == []
