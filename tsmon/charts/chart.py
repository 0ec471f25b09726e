"""What a chart shows, and which charts a run gets."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tsmon.model.curves import Best, Curves
from tsmon.model.history import History, Series
from tsmon.model.metrics import Role
from tsmon.model.run import Timeline
from tsmon.model.verdict import Report, Severity

_EVAL_MARKERS = "●◆■○"
_RUN_MARKERS = "123456789abcdefghijklmnopqrstuvwxyz"
_STYLES = 8


class Trace(NamedTuple):
    label: str
    series: Series
    history: History
    timeline: Timeline | None
    style: str
    marker: str = ""
    """Drawn on the line, so that it can be told from the others without colour."""
    best: Best | None = None


class Chart(NamedTuple):
    """Hashable by the identity of its series, so equal charts need painting only once."""

    name: str
    traces: tuple[Trace, ...]
    extent: tuple[int, int]
    """The first and last step of the run, which all of its charts share."""
    onsets: tuple[tuple[int, Severity], ...] = ()
    overlay: bool = False

    def along(self, axis: str) -> "Chart":
        """With only what that x axis needs. The clock moves at each progress bar, which is no reason to paint."""
        return (
            self
            if axis == "time"
            else self._replace(traces=tuple(t._replace(timeline=None) for t in self.traces))
        )


def run_identity(index: int) -> tuple[str, str]:
    """The marker and the style of the nth of several overlaid runs."""
    return _RUN_MARKERS[index % len(_RUN_MARKERS)], f"series{index % _STYLES}"


def headline(curves: Curves, pinned: Iterable[str] = ()) -> list[str]:
    """The charts of the overview, the most wanted first."""
    every = curves.families
    lead = {name: first for first, names in every.items() for name in names}
    kl = curves.select(Role.KL, is_eval=False)[:1]
    main = (
        [curves.reward, *kl]
        if curves.reinforcement
        else [curves.loss or next(iter(curves.eval_losses), None)]
    )
    score = curves.get("rewards/margins") or next(iter(curves.eval_scores), None)
    usual = [
        series.name for series in (*main, curves.grad_norm, score, curves.learning_rate) if series
    ]
    rest = [name for name in every if curves.meaning(name).role not in (Role.COUNTER, Role.TIMING)]
    wanted = [*usual[:1], *pinned, *usual[1:], *rest] or list(every)
    return list(dict.fromkeys(lead[name] for name in wanted if name in lead))


def of_run(report: Report, names: Sequence[str]) -> Chart:
    run, curves = report.run, report.run.curves
    traces: list[Trace] = []
    for index, name in enumerate(names):
        if series := curves.get(name):
            means = curves.meaning(name)
            label = (
                name
                if not index or not means.is_eval
                else means.eval_set or name[: name.index(means.base) - 1]
            )
            place = (
                index + curves.meaning(names[0]).is_eval
            )  # The first colour is the training curve's.
            marker = _EVAL_MARKERS[(place - 1) % len(_EVAL_MARKERS)] if means.is_eval else ""
            style = f"series{place % _STYLES}"
            best = curves.best_of(name) if means.is_eval else None
            traces.append(Trace(label, series, curves.history, run.timeline, style, marker, best))
    # The root cause is marked on every chart, and anything else on its own metric's.
    roots = (finding for finding in report.findings if finding.metric and not finding.caused_by)
    marked = (
        finding for finding in roots if finding.metric in names or finding in report.flags[:1]
    )
    onsets = tuple((finding.first_step, finding.severity) for finding in marked)
    return Chart(names[0], tuple(traces), _extent([curves.history]), onsets)


def of_runs(reports: Iterable[tuple[int, Report]], metric: str) -> Chart:
    """One metric of several runs, each given with the index that decides its colour."""
    traces = []
    for index, report in reports:
        run = report.run
        if series := run.curves.get(metric):
            marker, style = run_identity(index)
            traces.append(Trace(run.name, series, run.curves.history, run.timeline, style, marker))
    return Chart(metric, tuple(traces), _extent([trace.history for trace in traces]), overlay=True)


def _extent(histories: Sequence[History]) -> tuple[int, int]:
    if not histories:
        return 0, 1
    first, last = min(int(h.steps[0]) for h in histories), max(h.highest_step for h in histories)
    first = 0 if first <= last // 4 or first >= last else first
    return first, max(last, first + 1)
