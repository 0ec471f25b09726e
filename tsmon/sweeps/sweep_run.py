"""What a verdict needs to know of one run. Values are merits: signed so that higher is better."""

from dataclasses import dataclass
from functools import cached_property

from tsmon.health import learning_rate
from tsmon.model.curves import Curves
from tsmon.model.history import Series
from tsmon.model.metrics import Role
from tsmon.model.report import ENDED, Finding, Report, State
from tsmon.sweeps.trend import Trend, trained_values, trend_of
from tsmon.text.numbers import number

_CONSTANT_SCHEDULES = ("constant", "constant_with_warmup")
# A warm-up's last log is its highest. Between two, a schedule that has peaked may still round up.
_RISING_FACTOR = 1 + 1e-6


def is_short_of_its_end(report: Report) -> bool:
    """Alive or not. One that early stopping has ended has reached its end."""
    run = report.run
    if run.finished or report.status.state is State.UNREADABLE:
        return False
    return not run.max_steps or run.step < run.max_steps


@dataclass(frozen=True, eq=False)
class SweepRun:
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
        return number(self.direction * signed_value)

    @cached_property
    def best(self) -> float | None:
        best = self.curves.best_of(self.metric) if self.metric in self.curves.history else None
        return self.direction * best.value if best else None

    @cached_property
    def values(self) -> Series | None:
        return trained_values(self.curves, self.metric)

    @cached_property
    def trend(self) -> Trend | None:
        if self.best is None or not is_short_of_its_end(self.report):
            return None
        return trend_of(self.curves, self.metric, self.direction)

    @cached_property
    def progress(self) -> float:
        """The share of its steps that its latest value stands for. 0 if unknown."""
        end = self.curves.max_steps
        return int(self.values.steps[-1]) / end if self.values and end else 0.0

    @property
    def first(self) -> float:
        """The merit of its first value. 0 if it has none."""
        return self.direction * float(self.values.values[0]) if self.values else 0.0

    def best_by(self, progress: float) -> float | None:
        """Its best merit when it had done that share of its steps. None if it has yet to."""
        if not self.values or progress >= self.progress:
            return None
        by_then = self.values.steps <= progress * (self.curves.max_steps or 0)
        signed_values = self.direction * self.values.values[by_then]
        return float(signed_values.max()) if len(signed_values) else None

    @property
    def will_go_on(self) -> bool:
        return self.fault is None and self.report.status.state not in (*ENDED, State.HUNG)

    @cached_property
    def fault(self) -> Finding | None:
        """What has ruined its weights, so that it will get no better."""
        errors = (finding for finding in self.report.flags if finding.severity == "error")
        return next((finding for finding in errors if finding.spoils), None)

    @property
    def is_overfitted(self) -> bool:
        """By this very metric: a score often goes on rising after the eval loss has turned."""
        return any(
            finding.traits.is_past_its_best and finding.metric == self.metric
            for finding in self.report.flags
        )

    @property
    def is_by_loss(self) -> bool:
        return self.curves.meaning(self.metric).role is Role.LOSS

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
        """Or was, at its latest value."""
        step = int(self.values.steps[-1]) if self.values else self.report.run.step
        if step <= (learning_rate.warmup_steps(self.curves) or -1):
            return True
        rates = self.curves.learning_rate
        if rates is None:
            return False
        logged = rates.finite.values[rates.finite.steps <= step]
        return len(logged) > 1 and bool(logged[-1] > _RISING_FACTOR * logged[-2])
