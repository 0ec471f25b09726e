"""One run as its sweep sees it, by the sweep's metric.

Its values are signed: those of a metric where lower is better are negated, so higher always wins.
"""

from dataclasses import dataclass
from functools import cached_property

from tsmon.health import learning_rate
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.model.level import level
from tsmon.model.metrics import Role
from tsmon.model.report import ENDED, Finding, Report, State
from tsmon.sweeps.trend import Trend, trained_values, trend_of
from tsmon.text.numbers import number

_CONSTANT_SCHEDULES = ("constant", "constant_with_warmup")
# A warm-up's last log is its highest. Between two, a schedule that has peaked may still round up.
_RISING_FACTOR = 1 + 1e-6


def is_short_of_its_end(report: Report) -> bool:
    """Return whether a run has steps left, alive or not. Early stopping leaves none."""
    run = report.run
    if run.finished or report.status.state is State.UNREADABLE:
        return False
    return not run.max_steps or run.step < run.max_steps


@dataclass(frozen=True, eq=False)
class SweepRun:
    """A run's report, with what a ranking and a verdict ask of it."""

    report: Report
    metric: str
    direction: int

    @property
    def name(self) -> str:
        return self.report.run.name

    @property
    def curves(self) -> Curves:
        return self.report.run.curves

    def format_value(self, signed_value: float) -> str:
        """Return a signed value as the user knows it."""
        return number(self.direction * signed_value)

    @cached_property
    def score(self) -> float | None:
        """The signed value that ranks it: its best evaluation, or its level. None without one."""
        best = self.curves.best_of(self.metric) if self.metric in self.curves.history else None
        return self.direction * best.value if best else None

    @cached_property
    def values(self) -> Series | None:
        """The metric's finite values after step 0, as logged and so not signed."""
        return trained_values(self.curves, self.metric)

    @cached_property
    def trend(self) -> Trend | None:
        """Where its metric is heading. None if it has ended, or there is too little to go on."""
        if self.score is None or not is_short_of_its_end(self.report):
            return None
        return trend_of(self.curves, self.metric, self.direction)

    @cached_property
    def progress(self) -> float:
        """The share of its steps that its latest value stands for. 0 if unknown."""
        end = self.curves.max_steps
        return int(self.values.steps[-1]) / end if self.values and end else 0.0

    @property
    def first(self) -> float:
        """Its first signed value. 0 if it has none."""
        return self.direction * float(self.values.values[0]) if self.values else 0.0

    def score_at(self, progress: float) -> float | None:
        """Return its score when it had done that share of its steps, or None if it has yet to."""
        if not self.values or progress >= self.progress:
            return None
        by_then = self.values.where(self.values.steps <= progress * (self.curves.max_steps or 0))
        if not by_then:
            return None
        if self.is_by_level:
            return self.direction * level(by_then)
        return float((self.direction * by_then.values).max())

    @cached_property
    def has_error(self) -> bool:
        """Whether an error is active, which keeps it from winning and from setting any bar."""
        return any(found.active and found.severity == "error" for found in self.report.findings)

    @cached_property
    def has_gone_wrong(self) -> bool:
        """Whether a flag says that its training has failed, and not just passed its best."""
        return any(flag.spoils and not flag.traits.is_past_its_best for flag in self.report.flags)

    @cached_property
    def fault(self) -> Finding | None:
        """The active error that has ruined its weights, so that it will get no better."""
        errors = (finding for finding in self.report.flags if finding.severity == "error")
        return next((finding for finding in errors if finding.spoils), None)

    @property
    def will_go_on(self) -> bool:
        """Whether it may still be training."""
        return self.report.status.state not in ENDED

    @property
    def is_overfitted(self) -> bool:
        """Whether this very metric has turned. A score often rises on after the eval loss has."""
        return any(
            finding.traits.is_past_its_best and finding.metric == self.metric
            for finding in self.report.flags
        )

    @property
    def is_by_loss(self) -> bool:
        return self.curves.meaning(self.metric).role is Role.LOSS

    @property
    def is_by_level(self) -> bool:
        return self.curves.is_judged_by_level(self.metric)

    @property
    def rate(self) -> float:
        """The latest learning rate, or 0 if none is logged."""
        rates = self.curves.learning_rate
        return rates.finite.last if rates and rates.finite else 0.0

    @property
    def has_constant_rate(self) -> bool:
        return self.curves.arguments.get("lr_scheduler_type") in _CONSTANT_SCHEDULES

    @property
    def is_warming_up(self) -> bool:
        """Whether the learning rate was still warming up at the metric's latest value."""
        step = int(self.values.steps[-1]) if self.values else self.report.run.step
        if step <= (learning_rate.warmup_steps(self.curves) or -1):
            return True
        rates = self.curves.learning_rate
        if rates is None:
            return False
        logged = rates.finite.values[rates.finite.steps <= step]
        return len(logged) > 1 and bool(logged[-1] > _RISING_FACTOR * logged[-2])
