"""Which runs to stop: those that even a hopeful end would leave behind a rival's likely one.

Stopping the eventual winner is the error that matters, so every doubt means `continue`.
Values are signed, as in `SweepRun`.
"""

import math
from statistics import median
from typing import NamedTuple

from tsmon.model.outlook import Forecast, Outlook, Verdict
from tsmon.model.report import State
from tsmon.model.run_id import RunId
from tsmon.sweeps.forecast import ceiling_of, floor_of, forecast, room_to_gain, unlucky_end
from tsmon.sweeps.sweep import Setting, Sweep, mean_of
from tsmon.sweeps.sweep_run import SweepRun, is_short_of_its_end
from tsmon.sweeps.trend import LEAST_VALUES, Trend

# A hopeful end keeps this share of the latest gain a step, and has luck that few runs have.
# `benchmarks/sweeps.py` shows what other paces save and lose.
HOPEFUL_PACE = 0.8
_HOPEFUL_CHANCE = 0.95
# A score can stand still and then jump, by this share of its room for each unit of the way left.
_JUMP = 0.03
# A high rate holds a run back until it decays: by up to this share of all that the leader has
# gained, and this many times the noise that the rate causes.
_DECAY_SHARE = 0.25
_DECAY_NOISES = 3
# Rates this near each other hold two runs back alike.
_SAME_RATE_FACTOR = 1.25
# Rivals share most of their surprises, so a leader that is as far along is credited with this
# share of the gain along its line. A younger one gets only the low end of its forecast.
_LEADERS_PACE = 0.75
_AS_FAR_ALONG = 0.05
# Before this share of its steps, a run's order among its rivals is mostly that of their rates.
_EARLIEST = 0.2
# A run has left the value that it began at once it has gained this share of its way to the leader,
# and this many times its noise.
_TAKEN_OFF = 0.15
_TAKEN_OFF_NOISES = 3
# That must lie a while back, since a run that has just taken off is still gathering speed.
_A_WHILE_AGO = 0.75
# Until this share of its steps, one that has not may still do so.
_PATIENCE = 0.5
# A score is stuck if it has made under this share of the gain that the leader had in half the time.
_STUCK_GAIN = 0.02
# The leader's gain must be at least this share of the stuck score, or both may be nearly done.
_CLEAR_GAIN = 0.25


class _Ruling(NamedTuple):
    verdict: Verdict
    reason: str


class _Bar(NamedTuple):
    """The score that a run has to beat, and the setting that is expected to reach it."""

    score: float
    setting: Setting

    @property
    def holder(self) -> SweepRun:
        return self.setting.best_run

    def __str__(self) -> str:
        """Return the clause that says which run has set this score to beat."""
        value = self.holder.format_value(self.score)
        is_reached = self.score == self.setting.mean
        if len(self.setting.scores) > 1:
            verb = "have reached" if is_reached else "are on course for"
            return f"{self.holder.name} and its repeats {verb} a mean of {value}"
        return f"{self.holder.name} {'has reached' if is_reached else 'is on course for'} {value}"


def outlooks(sweep: Sweep, hopeful_pace: float = HOPEFUL_PACE) -> dict[RunId, Outlook]:
    """Return the outlook of each run that is short of its end, if there is anything to say."""
    if not any(is_short_of_its_end(run.report) for run in sweep.runs):
        return {}
    judge = _Judge(sweep, hopeful_pace)
    found = {}
    for setting in sweep.settings:
        rulings = judge.rulings(setting) if len(sweep.settings) > 1 else {}
        for run in setting.runs:
            expected = judge.forecasts.get(run)
            if expected:
                expected = Forecast(*sorted(run.direction * end for end in expected))
            if expected or run in rulings:
                found[run.report.run.id] = Outlook(run.metric, expected, *rulings.get(run, ()))
    return found


class _Judge:
    """Works out the forecasts and the verdicts of one sweep."""

    def __init__(self, sweep: Sweep, hopeful_pace: float) -> None:
        """Forecast each run that has a trend and no error, and find the scores to beat."""
        self._sweep = sweep
        self._hopeful_pace = hopeful_pace
        self._ceiling = ceiling_of([run for run in sweep.runs if not run.fault] or sweep.runs)
        self.forecasts: dict[SweepRun, Forecast] = {}
        self._hopeful_means: dict[Setting, float] = {}
        noises = []
        for run in sweep.runs:
            if run.trend and run.score is not None and not run.has_error:
                low, high = forecast(run.trend, run.score, self._ceiling)
                self.forecasts[run] = Forecast(max(low, floor_of(run)), high)
                noises.append(run.trend.noise)
        self._usual_noise = median(noises or [0.0])
        self._cautious_bar = self._highest_bar(is_cautious=True)
        self._likely_bar = self._highest_bar(is_cautious=False)

    def rulings(self, setting: Setting) -> dict[SweepRun, _Ruling]:
        """Return the verdicts of a setting's unfinished runs.

        Repeats stop together or not at all, since dropping the worst would falsify their mean.
        """
        unfinished = [run for run in setting.runs if is_short_of_its_end(run.report)]
        sound = [run for run in unfinished if not run.has_error]
        found = {run: self._ruling(run, setting) for run in sound}
        going_on = next((run for run in sound if found[run].verdict is not Verdict.STOP), None)
        for run in sound:
            if going_on and found[run].verdict is Verdict.STOP:
                found[run] = _go_on(
                    f"It is behind, but its repeat {going_on.name} should continue, and their "
                    "mean needs both."
                )
        for run in unfinished:
            if run.fault and run.report.status.state is not State.CRASHED:
                found[run] = _stop(f"It is broken ({run.fault.rule}) and will get no better.")
        return found

    def _highest_bar(self, *, is_cautious: bool) -> _Bar | None:
        """Return the score to beat: the best mean that any setting is credited with."""
        bars = []
        for setting in self._sweep.scored_settings:
            ends = [self._credited(run, setting, is_cautious=is_cautious) for run in setting.scores]
            bars.append(_Bar(mean_of(ends), setting))
        return max(bars, key=lambda bar: bar.score, default=None)

    def _credited(self, run: SweepRun, setting: Setting, *, is_cautious: bool) -> float:
        """Return the score that a run is credited with. One that has ended keeps what it got."""
        score = setting.scores[run]
        if run.trend is None or not run.will_go_on:
            return score
        if is_cautious:
            return self.forecasts[run].low
        return unlucky_end(run.trend, _LEADERS_PACE, score, self._ceiling)

    def _bar_for(self, run: SweepRun) -> _Bar | None:
        """Return the score to beat: the likely one if its holder is as far along, else less."""
        likely = self._likely_bar
        if likely and likely.holder.progress >= run.progress - _AS_FAR_ALONG:
            return likely
        return self._cautious_bar

    def _ruling(self, run: SweepRun, setting: Setting) -> _Ruling:
        """Return a run's verdict with its reason: it leads, should go on, or should stop."""
        bar = self._bar_for(run)
        if run.score is None or bar is None:
            return _go_on(f"It has no finite {run.metric} yet.")
        if self._sweep.places and setting.mean == self._sweep.scored_settings[0].mean:
            return _leading(run, setting)
        if run.trend is None:
            return _go_on(_why_no_trend(run))
        if bar.setting is setting:
            return _go_on("It can still win.")
        return self._ruling_from_behind(run, setting, run.trend, bar)

    def _ruling_from_behind(
        self, run: SweepRun, setting: Setting, trend: Trend, bar: _Bar
    ) -> _Ruling:
        """Return `stop` for a run that is behind, unless it may yet catch up."""
        trend, score = self._with_usual_noise(trend), run.score or 0.0
        hope = self._hope_among_repeats(run, setting, bar.setting)
        if hope >= bar.score or not self._trails(run, setting, bar.setting):
            return _go_on("It can still win.")
        if run.is_warming_up:
            return _go_on("It is behind, but its learning rate is still warming up.")
        value = run.format_value(score)
        if run.is_overfitted:
            return _stop(f"It has been overfitting since its best, {value}: {bar}.")
        if _is_stuck(run, score, bar.holder):
            return _stop(
                f"Its {run.metric} is stuck at {value} while the other runs improve: {bar}."
            )
        if hope + _gain_from_decay(run, trend, bar.holder) >= bar.score:
            return _go_on("It is behind, but its learning rate has yet to decay.")
        if excuse := _excuse(run, trend, score, bar):
            return _go_on(f"It is behind, but {excuse}.")
        if len(setting.scores) > 1:
            mean = run.format_value(setting.mean)
            return _stop(
                f"At a mean of {mean}, it and its repeats improve too slowly to win: {bar}."
            )
        return _stop(f"At {value} it improves too slowly to win: {bar}.")

    def _trails(self, run: SweepRun, setting: Setting, leader: Setting) -> bool:
        """Return whether a run is behind both in its score and in its forecast, as shown."""
        expected = self.forecasts.get(leader.best_run)
        leaders_high = expected.high if expected else leader.scores[leader.best_run]
        return setting.mean < leader.mean and self.forecasts[run].high < leaders_high

    def _hope_among_repeats(self, run: SweepRun, setting: Setting, leader: Setting) -> float:
        """Return the hopeful end to hold against the leader's mean.

        A repeat can win in two ways: its setting's mean can beat the leader's, or it can itself
        beat the best of the leader's repeats.
        """
        if len(setting.runs) == 1:
            return self._hopeful_end(run)
        if setting not in self._hopeful_means:
            ends = [max(score, self._hopeful_end(rerun)) for rerun, score in setting.scores.items()]
            self._hopeful_means[setting] = mean_of(ends)
        leaders_luck = leader.scores[leader.best_run] - leader.mean
        return max(self._hopeful_means[setting], self._hopeful_end(run) - leaders_luck)

    def _hopeful_end(self, run: SweepRun) -> float:
        """Return the score that a run would end with if it kept its pace and had rare luck."""
        score = run.score or 0.0
        if run.trend is None:
            return math.inf if is_short_of_its_end(run.report) else score
        trend = self._with_usual_noise(run.trend)
        hope = trend.height + self._hopeful_pace * trend.steady_gain + trend.luck(_HOPEFUL_CHANCE)
        if not run.is_by_loss:
            hope += _JUMP * room_to_gain(score, self._ceiling) * trend.way_left
        return hope

    def _with_usual_noise(self, trend: Trend) -> Trend:
        """Return a trend with at least its rivals' noise: a few values can line up by chance."""
        return trend._replace(noise=max(trend.noise, self._usual_noise))


def _leading(run: SweepRun, setting: Setting) -> _Ruling:
    """Return the verdict `leading`, with a reason that mentions repeats or overfitting."""
    reason = f"It has the best {run.metric} so far"
    if len(setting.runs) > 1:
        reason = f"It and its repeats have the best mean {run.metric} so far"
    elif run.is_overfitted:
        reason += ", though it has been overfitting since"
    return _Ruling(Verdict.LEADING, f"{reason}.")


def _why_no_trend(run: SweepRun) -> str:
    if not run.curves.max_steps:
        return "Its last step is unknown, so its end cannot be forecast."
    return f"It is too early to tell: a forecast needs {LEAST_VALUES} values of {run.metric}."


def _gain_from_decay(run: SweepRun, trend: Trend, leader: SweepRun) -> float:
    """Return what a run may gain from the decay of its rate, beyond what the leader will."""
    has_higher_rate = run.rate > _SAME_RATE_FACTOR * leader.rate
    if run.has_constant_rate or not has_higher_rate:
        return 0.0
    leaders_gain = (leader.score or 0.0) - leader.first if leader.values else 0.0
    return trend.undecayed * (_DECAY_SHARE * max(leaders_gain, 0.0) + _DECAY_NOISES * trend.noise)


def _is_stuck(run: SweepRun, score: float, leader: SweepRun) -> bool:
    """Return whether a score is still where it began, long after the leader's left that value."""
    leaders_score = leader.score_at(run.progress / 2)
    if run.is_by_loss or run.progress < _EARLIEST or leaders_score is None:
        return False
    leaders_gain = leaders_score - run.first
    is_far_behind = leaders_gain > _CLEAR_GAIN * abs(run.first)
    return is_far_behind and score - run.first < _STUCK_GAIN * leaders_gain


def _excuse(run: SweepRun, trend: Trend, score: float, bar: _Bar) -> str | None:
    """Return why a run's curve so far may say little of its end, if it may."""
    if run.progress < _EARLIEST:
        return "it has only just begun"
    if run.progress < _PATIENCE and not _has_taken_off(run, trend, bar):
        return f"its {run.metric} has barely moved from its first value"
    leaders_score = bar.holder.score_at(run.progress)
    if leaders_score is not None and leaders_score <= score + trend.noise:
        return f"{bar.holder.name} was no better at this point"
    return None


def _has_taken_off(run: SweepRun, trend: Trend, bar: _Bar) -> bool:
    """Return whether a run had clearly left its first value a while ago. That stands for chance."""
    earlier = run.score_at(_A_WHILE_AGO * run.progress)
    if earlier is None:
        return False
    needed = max(_TAKEN_OFF * (bar.score - run.first), _TAKEN_OFF_NOISES * trend.noise)
    return earlier - run.first >= needed


def _go_on(reason: str) -> _Ruling:
    return _Ruling(Verdict.CONTINUE, reason)


def _stop(reason: str) -> _Ruling:
    return _Ruling(Verdict.STOP, reason)
