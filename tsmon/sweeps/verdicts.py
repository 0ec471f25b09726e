"""Which runs to stop: those that even a hopeful end would leave behind a sibling's cautious one.

Stopping the eventual winner is the error that matters, so every doubt means `continue`.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tsmon.model.outlook import Forecast, Outlook, Verdict
from tsmon.model.verdict import Report
from tsmon.query.leaderboard import direction_of
from tsmon.sweeps.contender import Contender, is_short_of_its_end
from tsmon.sweeps.course import LEAST_VALUES, Course
from tsmon.sweeps.forecast import Range, forecast, perfect_merit
from tsmon.sweeps.siblings import families

# A hopeful end takes this multiple of the expected gain, and luck that few runs have.
# `benchmarks/sweeps.py` shows what other paces save and lose.
HOPEFUL_PACE = 2.5
_HOPEFUL_CHANCE = 0.9
# Before this share of its steps, a run's order among its siblings is mostly that of their rates.
_EARLIEST = 0.15
# A rate above this share of its peak has most of the gain from its decay still ahead.
_UNDECAYED = 0.5
# Rates this near each other hold two runs back alike.
_SAME_RATE_FACTOR = 1.25
# A run has left the level that it began at once it has gained this share of its way to the leader.
_TAKEN_OFF = 0.15
# Until this share of its steps, one that has not may still do so.
_PATIENCE = 0.75


class _Ruling(NamedTuple):
    verdict: Verdict
    reason: str


class _Bar(NamedTuple):
    """The merit that a run has to beat."""

    merit: float
    holder: Contender

    def __str__(self) -> str:
        value = self.holder.spelt(self.merit)
        if self.merit == self.holder.best:
            return f"{self.holder.name} has reached {value}"
        return f"{self.holder.name} should reach {value} or better"


def outlooks(
    reports: Sequence[Report], metric: str, hopeful_pace: float = HOPEFUL_PACE
) -> dict[Path, Outlook]:
    """Of the runs that are short of their end. None by a metric that has no better direction."""
    direction = direction_of(reports, metric)
    found: dict[Path, Outlook] = {}
    for siblings in families(reports, metric) if direction else ():
        if any(map(is_short_of_its_end, siblings)):
            members = [Contender(report, metric, direction) for report in siblings]
            found |= _Family(members, hopeful_pace).outlooks()
    return found


class _Family:
    def __init__(self, members: Sequence[Contender], hopeful_pace: float) -> None:
        self._members = members
        self._hopeful_pace = hopeful_pace
        self._bests = {member: member.best for member in members if member.best is not None}
        self._top = max(self._bests.values(), default=None)
        first = members[0]
        self._perfect = perfect_merit(
            first.curves, first.metric, first.direction, self._bests.values()
        )
        self._ranges = {member: self._range(member) for member in members}
        self._bar = max(map(self._bar_of, self._bests), key=lambda bar: bar.merit, default=None)
        self._usual_noise = median([one.course.noise for one in members if one.course] or [0.0])

    def outlooks(self) -> dict[Path, Outlook]:
        return {
            member.report.run.path: self._outlook(member)
            for member in self._members
            if is_short_of_its_end(member.report)
        }

    def _range(self, member: Contender) -> Range | None:
        if member.course is None or member.best is None:
            return None
        if member.fault:
            return Range(member.best, member.best)
        return forecast(member.course, member.best, self._perfect)

    def _bar_of(self, member: Contender) -> _Bar:
        """A run that has died or broken sets it only as high as it got."""
        expected = self._ranges[member]
        if expected and member.will_go_on:
            return _Bar(expected.low, member)
        return _Bar(self._bests[member], member)

    def _outlook(self, member: Contender) -> Outlook:
        expected = self._ranges[member]
        values = Forecast(*sorted(member.direction * end for end in expected)) if expected else None
        verdict, reason = self._ruling(member)
        return Outlook(member.metric, verdict, reason, values, len(self._members) > 1)

    def _ruling(self, member: Contender) -> _Ruling:
        is_alone = len(self._members) == 1
        if self._leads(member):
            return _leading(member)
        if member.fault:
            return self._broken(member, member.fault.rule)
        if is_alone:
            return _go_on("It has no sibling to be compared with.")
        if member.best is None or self._bar is None:
            return _go_on(f"It has no finite {member.metric} yet.")
        if member.course is None:
            return _go_on(_why_no_course(member))
        return self._behind(member, member.course, member.best, self._bar)

    def _leads(self, member: Contender) -> bool:
        """Of one at least. Runs that are all level, as at chance, have no leader."""
        is_top = member.best is not None and member.best == self._top
        return is_top and min(self._bests.values()) != self._top

    def _broken(self, member: Contender, rule: str) -> _Ruling:
        if member.best is None or self._bar is None or self._bar.merit <= member.best:
            return _stop(f"It is broken ({rule}) and will get no better.")
        return _stop(f"It is broken ({rule}) at {member.spelt(member.best)}, and {self._bar}.")

    def _behind(self, member: Contender, course: Course, best: float, bar: _Bar) -> _Ruling:
        # A few values can lie on a line by chance, which their siblings' noise gives away.
        course = course._replace(noise=max(course.noise, self._usual_noise))
        hope = max(best, course.reach(self._hopeful_pace, _HOPEFUL_CHANCE))
        if member is bar.holder or hope >= bar.merit:
            return _go_on("It can still win.")
        if member.is_warming_up:
            return _go_on("It is behind, but its learning rate is still warming up.")
        if member.is_overfitted:
            return _stop(f"It is overfitting since its best, {member.spelt(best)}, and {bar}.")
        if excuse := _excuse(member, course, best, bar):
            return _go_on(f"It is behind, but {excuse}.")
        return _stop(f"Even a hopeful end is {member.spelt(hope)}, and {bar}.")


def _leading(member: Contender) -> _Ruling:
    reason = f"It has the best {member.metric} so far"
    if member.fault:
        reason += f", though it has since broken ({member.fault.rule})"
    elif member.is_overfitted:
        reason += ", though it has been overfitting since"
    return _Ruling(Verdict.LEADING, f"{reason}.")


def _why_no_course(member: Contender) -> str:
    if not member.curves.max_steps:
        return "Its last step is unknown, so its end cannot be forecast."
    return f"It is too early to tell: a forecast takes {LEAST_VALUES} values of {member.metric}."


def _excuse(member: Contender, course: Course, best: float, bar: _Bar) -> str | None:
    """Why a run's course so far may say little of its end."""
    if member.progress < _EARLIEST:
        return "it has only just begun"
    if member.progress < _PATIENCE and not _has_taken_off(member, best, bar):
        return f"its {member.metric} is still near where it began, and may yet take off"
    has_higher_rate = member.rate > _SAME_RATE_FACTOR * bar.holder.rate
    if has_higher_rate and course.undecayed > _UNDECAYED and not member.has_constant_rate:
        return "its learning rate has yet to decay"
    then = bar.holder.best_by(member.progress)
    if then is not None and then <= best + course.noise:
        return f"{bar.holder.name} was no further at this point"
    return None


def _has_taken_off(member: Contender, best: float, bar: _Bar) -> bool:
    """Chance level is not logged, but a run begins at it."""
    first = member.direction * float(member.values.values[0]) if member.values else best
    return best - first >= _TAKEN_OFF * (bar.merit - first)


def _go_on(reason: str) -> _Ruling:
    return _Ruling(Verdict.CONTINUE, reason)


def _stop(reason: str) -> _Ruling:
    return _Ruling(Verdict.STOP, reason)
