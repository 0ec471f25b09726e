"""Which runs to stop: those that even a hopeful end would leave behind a sibling's likely one.

Stopping the eventual winner is the error that matters, so every doubt means `continue`.
"""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from tsmon.model.outlook import Forecast, Outlook, Verdict
from tsmon.model.report import Report
from tsmon.model.run_id import RunId
from tsmon.query.leaderboard import direction_of
from tsmon.sweeps.forecast import Range, errors, forecast, perfect_signed_value, unlucky_end
from tsmon.sweeps.siblings import families
from tsmon.sweeps.sweep_run import SweepRun, is_short_of_its_end
from tsmon.sweeps.trend import LEAST_VALUES, Trend

# A hopeful end keeps this share of the latest gain a step, and has luck that few runs have.
# `benchmarks/sweeps.py` shows what other paces save and lose.
HOPEFUL_PACE = 0.8
_HOPEFUL_CHANCE = 0.98
# A score can stand still and then jump, by this share of its errors for each unit of the way left.
_JUMP = 0.1
# A high rate holds a run back until it decays: by up to this share of all that the leader has
# gained, and this many times the noise that the rate causes.
_DECAY_SHARE = 0.25
_DECAY_NOISES = 3
# Rates this near each other hold two runs back alike.
_SAME_RATE_FACTOR = 1.25
# Siblings share most of their surprises, so a leader that is as far along is credited with this
# share of the gain along its line. A younger one gets only the low end of its forecast.
_LEADERS_PACE = 0.75
_SAME_PROGRESS = 0.05
# Before this share of its steps, a run's order among its siblings is mostly that of their rates.
_EARLIEST = 0.2
# A run has left the level that it began at once it has gained this share of its way to the leader,
# and this many times its noise.
_TAKEN_OFF = 0.15
_TAKEN_OFF_NOISES = 3
# That must lie a while back, since a run that has just taken off is still gathering speed.
_A_WHILE_AGO = 0.75
# Until this share of its steps, one that has not may still do so. A loss moves before a score.
_PATIENCE_WITH_A_SCORE = 0.75
_PATIENCE_WITH_A_LOSS = 0.5


class _Ruling(NamedTuple):
    verdict: Verdict
    reason: str


class _Bar(NamedTuple):
    """The merit that a run has to beat."""

    signed_value: float
    holder: SweepRun

    def __str__(self) -> str:
        value = self.holder.format_value(self.signed_value)
        if self.signed_value == self.holder.best:
            return f"{self.holder.name} has reached {value}"
        return f"{self.holder.name} is on course for {value}"


def outlooks(
    reports: Sequence[Report], metric: str, hopeful_pace: float = HOPEFUL_PACE
) -> dict[RunId, Outlook]:
    """Of the runs that are short of their end. None by a metric that has no better direction."""
    direction = direction_of(reports, metric)
    found: dict[RunId, Outlook] = {}
    for siblings in families(reports, metric) if direction else ():
        if any(map(is_short_of_its_end, siblings)):
            members = [SweepRun(report, metric, direction) for report in siblings]
            found |= _Family(members, hopeful_pace).outlooks()
    return found


class _Family:
    def __init__(self, members: Sequence[SweepRun], hopeful_pace: float) -> None:
        self._members = members
        self._hopeful_pace = hopeful_pace
        self._bests = {member: member.best for member in members if member.best is not None}
        self._top = max(self._bests.values(), default=None)
        self._bottom = min(self._bests.values(), default=None)
        first = members[0]
        self._perfect = perfect_signed_value(
            first.curves, first.metric, first.direction, self._bests.values()
        )
        self._ranges = {member: self._range(member) for member in members}
        self._cautious_bar = _highest(map(self._cautious_bar_of, self._bests))
        self._likely_bar = _highest(map(self._likely_bar_of, self._bests))
        self._usual_noise = median([one.trend.noise for one in members if one.trend] or [0.0])

    def outlooks(self) -> dict[RunId, Outlook]:
        return {
            member.report.run.id: self._outlook(member)
            for member in self._members
            if is_short_of_its_end(member.report)
        }

    def _range(self, member: SweepRun) -> Range | None:
        if member.trend is None or member.best is None:
            return None
        if member.fault:
            return Range(member.best, member.best)
        return forecast(member.trend, member.best, self._perfect)

    def _cautious_bar_of(self, member: SweepRun) -> _Bar:
        """A run that has died or broken sets it only as high as it got."""
        expected = self._ranges[member]
        return _Bar(expected.low if expected and member.will_go_on else self._bests[member], member)

    def _likely_bar_of(self, member: SweepRun) -> _Bar:
        signed_value = self._bests[member]
        if member.trend and member.will_go_on:
            signed_value = unlucky_end(member.trend, _LEADERS_PACE, signed_value, self._perfect)
        return _Bar(signed_value, member)

    def _bar_for(self, member: SweepRun) -> _Bar | None:
        likely = self._likely_bar
        if likely and likely.holder.progress >= member.progress - _SAME_PROGRESS:
            return likely
        return self._cautious_bar

    def _outlook(self, member: SweepRun) -> Outlook:
        expected = self._ranges[member]
        values = Forecast(*sorted(member.direction * end for end in expected)) if expected else None
        verdict, reason = self._ruling(member)
        return Outlook(member.metric, verdict, reason, values, len(self._members) > 1)

    def _ruling(self, member: SweepRun) -> _Ruling:
        bar = self._bar_for(member)
        if self._leads(member):
            return _leading(member)
        if member.fault:
            return _broken(member, member.fault.rule, bar)
        if len(self._members) == 1:
            return _go_on("It has no sibling to be compared with.")
        if member.best is None or bar is None:
            return _go_on(f"It has no finite {member.metric} yet.")
        if member.trend is None:
            return _go_on(_why_no_trend(member))
        return self._behind(member, member.trend, member.best, bar)

    def _leads(self, member: SweepRun) -> bool:
        """Runs that are all level, as at chance, have no leader."""
        return member.best is not None and member.best == self._top != self._bottom

    def _behind(self, member: SweepRun, trend: Trend, best: float, bar: _Bar) -> _Ruling:
        # A few values can lie on a line by chance, which their siblings' noise gives away.
        trend = trend._replace(noise=max(trend.noise, self._usual_noise))
        hope = self._hopeful_end(member, trend, best)
        if hope >= bar.signed_value or not self._trails(member, bar.holder):
            return _go_on("It can still win.")
        if member.is_warming_up:
            return _go_on("It is behind, but its learning rate is still warming up.")
        if member.is_overfitted:
            return _stop(
                f"It has been overfitting since its best, {member.format_value(best)}: {bar}."
            )
        if hope + _gain_from_decay(member, trend, bar.holder) >= bar.signed_value:
            return _go_on("It is behind, but its learning rate has yet to decay.")
        if excuse := _excuse(member, trend, best, bar):
            return _go_on(f"It is behind, but {excuse}.")
        return _stop(f"At {member.format_value(best)} it gains too slowly to win: {bar}.")

    def _trails(self, member: SweepRun, leader: SweepRun) -> bool:
        """Both now and by the good end of its forecast, so that what is shown agrees."""
        own, leaders = self._ranges[member], self._ranges[leader]
        leaders_high = leaders.high if leaders else self._bests[leader]
        is_behind = self._bests[member] < self._bests[leader]
        return is_behind and own is not None and own.high < leaders_high

    def _hopeful_end(self, member: SweepRun, trend: Trend, best: float) -> float:
        hope = trend.level + self._hopeful_pace * trend.steady_gain
        if not member.is_by_loss:
            hope += _JUMP * errors(best, self._perfect) * trend.way_left
        return hope + trend.luck(_HOPEFUL_CHANCE)


def _highest(bars: Iterable[_Bar]) -> _Bar | None:
    return max(bars, key=lambda bar: bar.signed_value, default=None)


def _broken(member: SweepRun, rule: str, bar: _Bar | None) -> _Ruling:
    if member.best is None or bar is None or bar.signed_value <= member.best:
        return _stop(f"It is broken ({rule}) and will get no better.")
    return _stop(f"It broke ({rule}) with a best of {member.format_value(member.best)}: {bar}.")


def _leading(member: SweepRun) -> _Ruling:
    reason = f"It has the best {member.metric} so far"
    if member.fault:
        reason += f", though it has since broken ({member.fault.rule})"
    elif member.is_overfitted:
        reason += ", though it has been overfitting since"
    return _Ruling(Verdict.LEADING, f"{reason}.")


def _why_no_trend(member: SweepRun) -> str:
    if not member.curves.max_steps:
        return "Its last step is unknown, so its end cannot be forecast."
    return f"It is too early to tell: a forecast takes {LEAST_VALUES} values of {member.metric}."


def _gain_from_decay(member: SweepRun, trend: Trend, leader: SweepRun) -> float:
    """What a run may gain from the decay of its rate, beyond what the leader will from its own."""
    has_higher_rate = member.rate > _SAME_RATE_FACTOR * leader.rate
    if member.has_constant_rate or not has_higher_rate:
        return 0.0
    leaders_gain = (leader.best or 0.0) - leader.first if leader.values else 0.0
    return trend.undecayed * (_DECAY_SHARE * leaders_gain + _DECAY_NOISES * trend.noise)


def _excuse(member: SweepRun, trend: Trend, best: float, bar: _Bar) -> str | None:
    """Why a run's course so far may say little of its end."""
    if member.progress < _EARLIEST:
        return "it has only just begun"
    patience = _PATIENCE_WITH_A_LOSS if member.is_by_loss else _PATIENCE_WITH_A_SCORE
    if member.progress < patience and not _has_taken_off(member, trend, bar):
        return f"its {member.metric} has barely left the level that it began at"
    then = bar.holder.best_by(member.progress)
    if then is not None and then <= best + trend.noise:
        return f"{bar.holder.name} was no further at this point"
    return None


def _has_taken_off(member: SweepRun, trend: Trend, bar: _Bar) -> bool:
    """Chance level is not logged, but a run begins at it."""
    earlier = member.best_by(_A_WHILE_AGO * member.progress)
    if earlier is None:
        return False
    needed = max(_TAKEN_OFF * (bar.signed_value - member.first), _TAKEN_OFF_NOISES * trend.noise)
    return earlier - member.first >= needed


def _go_on(reason: str) -> _Ruling:
    return _Ruling(Verdict.CONTINUE, reason)


def _stop(reason: str) -> _Ruling:
    return _Ruling(Verdict.STOP, reason)
