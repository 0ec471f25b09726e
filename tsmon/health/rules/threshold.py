from collections.abc import Iterator, Sequence

from tsmon.health.rule import Detection, threshold_rule
from tsmon.health.stats import after_last
from tsmon.model.curves import Argument
from tsmon.model.expression import Comparison, Threshold
from tsmon.model.report import Report
from tsmon.query import limits
from tsmon.query.fields import CLOCK_FIELDS
from tsmon.text.numbers import number

PAGE = """
A limit that you set is crossed.

Fires on: An expression of `--flag-if`, or of `flag_if` in the settings, while it holds. It is
written like a filter, as in `kl>2` or `running step>500 eval_wer>0.4`. A metric's name means its
latest value.

Stays quiet on: A run that lacks one of the names.

What to do: That depends on why you set the limit.
"""

_ADVICE = "You set this limit, with `--flag-if` or in the settings file."
# Enough to show that a value is beyond its limit.
_DIGITS = 6


@threshold_rule("threshold", "warning", PAGE)
def threshold(report: Report, given: Sequence[Threshold], now: float) -> Iterator[Detection]:
    """Flag each of the user's `--flag-if` conditions that holds."""
    for limit in dict.fromkeys(given):
        if limits.holds(limit, report, now):
            yield _detection(limit, report, now)


def _detection(limit: Threshold, report: Report, now: float) -> Detection:
    """Return the detection for a `--flag-if` condition that holds, with its fields' values."""
    # The clock's values would change the finding, and so the screen, at every tick.
    shown = {test.field: test for test in limit.comparisons if test.field not in CLOCK_FIELDS}
    values = [
        f"{name} is {_format_value(limits.value(test, report, now))}"
        for name, test in shown.items()
    ]
    message = f"'{limit.text}' is true"
    if values:
        message += f": {', '.join(values)}"
    metric, onset = _onset(limit, report)
    last_step = max(onset, report.run.step)
    return Detection(metric, onset, last_step, f"{message}.", _ADVICE, subject=limit.text)


def _format_value(value: Argument | None) -> str:
    return number(value, _DIGITS) if isinstance(value, float) else str(value)


def _onset(limit: Threshold, report: Report) -> tuple[str | None, int]:
    """Return the metric that was the last to cross its bound, and the step at which it did."""
    crossings = []
    for test, negated in limit.conditions:
        if not isinstance(test, Comparison) or not test.is_numeric:
            continue
        if series := limits.series_of(test, report):
            first = after_last(test.of_numbers(series.values) == negated)
            crossings.append((int(series.steps[first]), series.name))
    if not crossings:
        return None, report.run.step
    step, metric = max(crossings)
    return metric, step
