"""Each reason for a verdict, with a case on either side. The curves are exact lines."""

import math

import pytest

from tests.support.builders import NAN
from tests.support.made_reports import falling_to, flag, flat, points, report_of, sweep_of
from tsmon.sweeps.verdicts import outlooks

CAN_WIN = "continue", "can still win"
TOO_SLOW = "stop", "too slowly"
NOT_TAKEN_OFF = "continue", "barely"
OVERFITTED = flag("warning", metric="eval_loss", is_past_its_best=True)


def judged(*reports, metric="eval_loss"):
    found = outlooks(sweep_of(*reports, metric=metric))
    return {run_id.path.name: outlook for run_id, outlook in found.items()}


def done(value, name="best", metric="eval_loss"):
    return report_of(name, flat(value, 1000, metric), state="finished")


def assert_ruling(outlook, verdict, *phrases):
    assert outlook.verdict == verdict, outlook.reason
    for phrase in phrases:
        assert phrase in outlook.reason


def outlook_of(history, *rivals, metric="eval_loss", **fields):
    return judged(report_of("run", history, **fields), *rivals, metric=metric)["run"]


@pytest.mark.parametrize(
    ("best", "ruling"), [(0.81, CAN_WIN), (0.79, (*TOO_SLOW, "At 2 ", "best has reached 0.79"))]
)
def test_a_run_is_stopped_if_most_of_its_latest_pace_would_not_win(best, ruling):
    # The steps that are left would gain 3 * 0.5, and four fifths of that lead to 0.8.
    assert_ruling(outlook_of(falling_to(2, 250, slope=0.5), done(best)), *ruling)


@pytest.mark.parametrize(("best", "ruling"), [(1.99, CAN_WIN), (1.97, TOO_SLOW)])
def test_a_run_is_never_stopped_while_its_forecast_reaches_the_leader(best, ruling):
    outlook = outlook_of(flat(2, 500), done(best))
    assert outlook.forecast == pytest.approx((1.981, 2), abs=1e-3)
    assert_ruling(outlook, *ruling)


def test_a_forecast_is_held_against_the_leaders_forecast_and_not_its_score():
    leader = report_of("best", falling_to(1.99, 500, slope=0.2))
    assert_ruling(outlook_of(flat(2, 500), leader), *TOO_SLOW)


def test_a_run_that_is_ahead_of_the_one_on_course_to_win_goes_on():
    rivals = done(1.5), report_of("climber", falling_to(2.1, 500, slope=4))
    assert_ruling(outlook_of(flat(2, 500), *rivals), *CAN_WIN)
    assert_ruling(judged(*rivals)["climber"], *CAN_WIN)


@pytest.mark.parametrize(
    ("metric", "best", "ruling"),
    [("eval_f1", 0.503, CAN_WIN), ("eval_f1", 0.504, TOO_SLOW), ("eval_loss", 0.498, TOO_SLOW)],
)
def test_a_score_may_yet_jump_and_a_loss_may_not(metric, best, ruling):
    outlook = outlook_of(flat(0.5, 800, metric), done(best, metric=metric), metric=metric)
    assert_ruling(outlook, *ruling)


ZIGZAG = points([2.0 + 0.1 * (-1) ** index for index in range(31)], every=25)


def trend_in(history):
    return sweep_of(report_of("run", history)).runs[0].trend


@pytest.mark.parametrize(("margin", "ruling"), [(0.001, CAN_WIN), (-0.001, TOO_SLOW)])
def test_a_noisy_run_is_allowed_rare_luck_whatever_the_noise_of_its_rivals(margin, ruling):
    trend = trend_in(ZIGZAG)
    hope = -(trend.height + 0.8 * trend.steady_gain + trend.luck(0.95))
    leader = report_of("best", flat(9, 25) + flat(hope + margin, 1000)[1:], state="finished")
    smooth = [report_of(name, flat(5, 500)) for name in "ab"]
    assert_ruling(outlook_of(ZIGZAG, leader, *smooth), *ruling)


@pytest.mark.parametrize(
    ("last", "state", "bar"),
    [
        (540, "running", f"is on course for {math.exp(-0.75 * 0.2 * math.log(2)):.4g}"),
        (560, "running", f"is on course for {math.exp(-0.3 * 0.2 * math.log(2)):.4g}"),
        (540, "stopped", "has reached 1."),
    ],
    ids=["as far along", "younger", "stopped"],
)
def test_a_leader_is_credited_with_less_if_it_is_younger_or_has_ended(last, state, bar):
    leader = report_of("best", falling_to(1, 500, slope=0.2), state=state)
    outlook = outlook_of(flat(3, last, every=20), leader, done(2, "second"))
    assert_ruling(outlook, "stop", f"best {bar}")


@pytest.mark.parametrize(
    ("history", "fields", "ruling"),
    [
        (points([NAN] * 5), {}, ("continue", "no finite eval_loss")),
        (flat(3, 50), {}, ("continue", "3 values")),
        (flat(3, 500), {"max_steps": None}, ("continue", "last step is unknown")),
        (flat(3, 500), {"arguments": {"warmup_steps": 500}}, ("continue", "warming up")),
        (flat(3, 175), {}, ("continue", "only just begun")),
        (flat(3, 200), {}, NOT_TAKEN_OFF),
        (flat(3, 475), {}, NOT_TAKEN_OFF),
        (flat(3, 500), {}, TOO_SLOW),
        (flat(0.5, 500), {}, ("leading", "It has the best eval_loss so far.")),
        (flat(1, 500), {}, CAN_WIN),
    ],
)
def test_a_run_goes_on_while_it_is_too_early_to_tell(history, fields, ruling):
    assert_ruling(outlook_of(history, done(1), **fields), *ruling)


@pytest.mark.parametrize(
    ("values", "ruling"),
    [
        ([3] + [2.65] * 15, TOO_SLOW),
        ([3] + [2.75] * 15, NOT_TAKEN_OFF),
        ([3] * 12 + [2.65] * 4, NOT_TAKEN_OFF),
        ([3] * 7 + [2.65] * 9, TOO_SLOW),
        ([3] + [2.65, 2.95] * 7 + [2.65], NOT_TAKEN_OFF),
        ([3] + [2.6, 2.8] * 7 + [2.6], TOO_SLOW),
    ],
    ids=[
        *("a clear gain", "a small one", "a late one", "one a while ago"),
        *("one within its noise", "one just beyond it"),
    ],
)
def test_before_half_way_only_a_run_that_has_taken_off_is_stopped(values, ruling):
    assert_ruling(outlook_of(points(values, every=25), done(1)), *ruling)


def test_a_run_that_was_first_evaluated_just_now_has_not_taken_off():
    assert_ruling(outlook_of(points([3, 3, 3], every=10, first=380), done(1)), *NOT_TAKEN_OFF)


@pytest.mark.parametrize(
    ("early", "ruling"), [(1.85, ("continue", "best was no")), (1.75, TOO_SLOW)]
)
def test_a_run_goes_on_if_the_leader_was_within_its_noise_at_that_point(early, ruling):
    leader = report_of("best", points([early] * 9 + [1]), state="finished")
    assert_ruling(outlook_of(ZIGZAG, leader), *ruling)


@pytest.mark.parametrize(
    ("leaders", "ruling"),
    [([1.9] * 10, CAN_WIN), ([1.95] * 9 + [1], ("continue", "best was no"))],
    ids=["in its end", "at this point"],
)
def test_a_smooth_run_is_allowed_the_usual_noise_of_its_rivals(leaders, ruling):
    leader = report_of("best", points(leaders), state="finished")
    noisy = [report_of(name, points([5.1, 4.9] * 15, every=25)) for name in "ab"]
    assert_ruling(outlook_of(flat(2, 500), leader), *TOO_SLOW)
    assert_ruling(outlook_of(flat(2, 500), leader, *noisy), *ruling)


STUCK = "stop", "eval_reward is stuck at"


@pytest.mark.parametrize(
    ("values", "leaders", "ruling"),
    [
        ([0.1] + [0.11] * 11, flat(0.9, 1000, "eval_reward"), (*STUCK, "0.11", "reached 0.9")),
        ([0.1] + [0.12] * 11, flat(0.9, 1000, "eval_reward"), NOT_TAKEN_OFF),
        ([0.1] * 7, flat(0.9, 1000, "eval_reward"), ("continue", "only just begun")),
        ([0.7] * 12, flat(0.9, 1000, "eval_reward"), STUCK),
        ([0.7] * 12, flat(0.85, 1000, "eval_reward"), NOT_TAKEN_OFF),
        ([-0.8] * 12, flat(-0.7, 1000, "eval_reward"), NOT_TAKEN_OFF),
        ([0.1] * 12, points([0.1, 0.9, 0.9], "eval_reward", every=70), STUCK),
        ([0.1] * 12, points([0.1, 0.9, 0.9], "eval_reward", every=80), NOT_TAKEN_OFF),
        ([0.1] * 12, flat(0.9, 1000, "eval_reward", every=200), NOT_TAKEN_OFF),
    ],
    ids=[
        *("stuck", "creeping", "too early", "far behind", "nearly done", "below 0"),
        *("the leader was just in time", "the leader was slow too", "the leader had no value then"),
    ],
)
def test_a_score_is_stuck_if_the_leader_had_left_it_in_half_the_time(values, leaders, ruling):
    leader = report_of("best", leaders, state="finished")
    history = points(values, "eval_reward", every=25)
    assert_ruling(outlook_of(history, leader, metric="eval_reward"), *ruling)


YET_TO_DECAY = "continue", "yet to decay"


def fallen_from_5(best, rate):
    history = points([5] + [best] * 9) + points([rate], "learning_rate")
    return report_of("best", history, state="finished")


@pytest.mark.parametrize(
    ("leader", "schedule", "ruling"),
    [
        (fallen_from_5(1.58, rate=1.5), "linear", YET_TO_DECAY),
        (fallen_from_5(1.56, rate=1.5), "linear", TOO_SLOW),
        (fallen_from_5(1.58, rate=1.7), "linear", TOO_SLOW),
        (fallen_from_5(1.58, rate=1.5), "constant_with_warmup", TOO_SLOW),
    ],
    ids=["within reach", "out of reach", "a like rate", "a constant rate"],
)
def test_a_higher_rate_may_yet_bring_part_of_the_leaders_gain(leader, schedule, ruling):
    # Half of its decay is left, which is worth an eighth of that gain: 2 - (5 - 1.571) / 8 = 1.571.
    history = flat(2, 600) + points([4, 2], "learning_rate")
    arguments = {"lr_scheduler_type": schedule}
    assert_ruling(outlook_of(history, leader, arguments=arguments), *ruling)


@pytest.mark.parametrize(("noises", "ruling"), [(2.9, YET_TO_DECAY), (3.1, TOO_SLOW)])
def test_a_higher_rate_may_also_cost_three_times_its_noise(noises, ruling):
    trend = trend_in(ZIGZAG)
    hope = -(trend.height + 0.8 * trend.steady_gain + trend.luck(0.95))
    history = ZIGZAG + points([1e-3], "learning_rate")
    assert_ruling(outlook_of(history, done(hope - noises * trend.noise)), *ruling)


def test_overfitting_stops_a_run_that_is_behind_and_is_mentioned_of_one_that_leads():
    run = report_of("run", flat(2, 100), OVERFITTED)
    assert_ruling(judged(run, done(1))["run"], "stop", "overfitting", "best, 2:", "reached 1")
    assert_ruling(judged(run, done(3))["run"], "leading", "overfitting")


def test_an_error_leaves_no_forecast_and_a_verdict_only_if_the_weights_are_ruined():
    ruin = flag(rule="nan-loss", spoils=True)
    found = judged(
        report_of("ruined", flat(0.1, 500), ruin),
        report_of("crashed", flat(0.1, 500), ruin, state="crashed"),
        report_of("hung", flat(0.1, 500), flag(), state="hung"),
        report_of("ended", flat(0.1, 1000), ruin, state="finished"),
    )
    assert list(found) == ["ruined"] and found["ruined"].forecast is None
    assert_ruling(found["ruined"], "stop", "nan-loss")


def test_a_sweep_in_which_no_run_has_a_score_or_all_are_ruined_still_has_verdicts():
    blank = judged(*(report_of(name, points([NAN])) for name in "ab"))
    ruined = judged(*(report_of(name, points([1]), flag(spoils=True)) for name in "ab"))
    assert (blank["a"].verdict, ruined["a"].verdict) == ("continue", "stop")


def test_the_values_of_a_ruined_run_do_not_lift_the_ceiling():
    history = points([0.5, 0.8, 0.97], "eval_f1")
    ruined = report_of("ruined", points([50], "eval_f1"), flag(spoils=True))
    assert outlook_of(history, ruined, metric="eval_f1").forecast.high < 1


def test_a_rivals_percentages_lift_the_ceiling():
    history = points([0.5, 0.8, 0.97], "eval_f1")
    assert outlook_of(history, done(50, metric="eval_f1"), metric="eval_f1").forecast.high > 1


def test_a_run_alone_has_a_forecast_and_no_verdict():
    assert outlook_of(flat(2, 500)) == ("eval_loss", pytest.approx((1.981, 2), abs=1e-3), None, "")


def repeats(*histories):
    return [report_of(f"a-seed{number}", history) for number, history in enumerate(histories, 1)]


def hoping_for(end):
    return falling_to(end + 1.2, 250, slope=0.5)


TOO_SLOW_TOGETHER = "stop", "it and its repeats", "fold0 and its repeats have reached"


@pytest.mark.parametrize(
    ("histories", "leaders", "first", "second"),
    [
        ([hoping_for(0.78)] * 2, (0.5, 1.1), CAN_WIN, CAN_WIN),
        ([hoping_for(0.82)] * 2, (0.5, 1.1), TOO_SLOW_TOGETHER, ("stop", "mean of 2.02", "of 0.8")),
        ([hoping_for(0.68), hoping_for(2)], (0.7, 0.9), CAN_WIN, ("continue", "repeat a-seed1")),
        ([hoping_for(2), hoping_for(0.68)], (0.7, 0.9), ("continue", "repeat a-seed2"), CAN_WIN),
        ([hoping_for(0.72), hoping_for(2)], (0.7, 0.9), TOO_SLOW_TOGETHER, TOO_SLOW_TOGETHER),
        ([hoping_for(1), flat(0.5, 25) + flat(3, 250)[1:]], (0.7, 0.9), CAN_WIN, CAN_WIN),
        ([hoping_for(2), flat(3, 250, every=125)], (0.7, 0.9), CAN_WIN, ("continue", "too early")),
        ([hoping_for(2), flat(3, 1000)], (0.7, 0.9), TOO_SLOW, None),
    ],
    ids=[
        *("their mean can win", "it cannot", "one can beat the leader's best", "the other can"),
        *("none can", "one has had its best", "one has no forecast yet", "one has finished"),
    ],
)
def test_repeats_go_on_if_their_mean_or_any_of_them_can_win(histories, leaders, first, second):
    folds = [done(value, f"fold{number}") for number, value in enumerate(leaders)]
    found = judged(*repeats(*histories), *folds)
    assert_ruling(found["a-seed1"], *first)
    if second:
        assert_ruling(found["a-seed2"], *second)


def test_repeats_are_held_against_a_single_run_by_their_mean_too():
    settled = flat(0.5, 25) + flat(3, 250)[1:]
    found = judged(*repeats(hoping_for(1), settled), done(0.8))
    assert_ruling(found["a-seed1"], *CAN_WIN)


def test_a_ruined_repeat_is_stopped_alone():
    ruined = report_of("a-seed2", flat(3, 500), flag(rule="nan-loss", spoils=True))
    found = judged(*repeats(flat(0.5, 500)), ruined, done(1))
    assert found["a-seed1"].verdict == "leading"
    assert_ruling(found["a-seed2"], "stop", "nan-loss")


def test_repeats_lead_together_and_set_a_bar_together():
    leaders = repeats(falling_to(1, 500, slope=0.2), falling_to(1.5, 500, slope=0.2))
    found = judged(*leaders, report_of("run", flat(3, 500)))
    assert_ruling(found["a-seed2"], "leading", "its repeats have the best mean eval_loss")
    assert_ruling(found["run"], "stop", "a-seed1 and its repeats are on course for a mean of 1.15")
